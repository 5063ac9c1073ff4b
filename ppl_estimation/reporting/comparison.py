"""Exact against sampled, as a table and as figures."""

from collections.abc import Sequence
from typing import Any, Protocol

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..aliases import Array
from ..criticism.comparison import Parameter
from ..verdict.record import Verdict
from . import figures, tiles
from .arviz_layers import draw_densities, draw_traces
from .numbers import MISSING, number
from .page import Block, Figure, TextTable

_MOST_TRACES = 3


def comparison_table(parameters: Sequence[Parameter], caption: str | None = None) -> TextTable:
    """Tabulate each scalar, with digits that follow its posterior sd."""
    sampled = any(parameter.sampled for parameter in parameters)
    header = ["Parameter"]
    for statistic in ("mean", "sd", "2.5%", "97.5%"):
        header += [f"{kind} {statistic}" for kind in ("Exact", "Sampled")[: 1 + sampled]]
    rows = []
    for parameter in parameters:
        row, scale = [parameter.name], parameter.exact.scale
        for index, exact in enumerate(parameter.exact):
            row.append(number(exact, scale))
            if sampled:
                value = parameter.sampled and parameter.sampled[index]
                error = parameter.mcse and parameter.mcse[index]
                row.append(
                    number(value, scale) + (f" ±\xa0{number(error, error, 1)}" if error else "")
                )
        rows.append(row)
    text = "Exact against sampled, ± one Monte Carlo error." if sampled else "The exact posterior."
    if any(parameter.exact.sd is None for parameter in parameters):
        text += f" {MISSING} marks a moment that does not exist."
    return TextTable(f"{caption}. {text}" if caption else text, header, rows)


def short_table(parameters: Sequence[Parameter], caption: str, most: int = 20) -> TextTable:
    """Tabulate the first few scalars narrowly enough for a terminal."""
    sampled = any(parameter.sampled for parameter in parameters)
    header = ["", "mean", "sd", "2.5%", "97.5%"] + ["MCMC mean", "MCMC sd"] * sampled
    rows = [
        [each.name]
        + [number(value, each.exact.scale) for value in (*each.exact, *(each.sampled or ())[:2])]
        for each in parameters[:most]
    ]
    if len(parameters) > most:
        caption += f" (the first {most} of {len(parameters):,} parameters)"
    return TextTable(caption, header, rows)


@figures.drawing()
def density_figure(parameters: Sequence[Parameter]) -> Figure:
    """Draw the draws over the exact density, for each scalar whose density was computed."""
    shown = [(each, each.exact_density) for each in parameters if each.exact_density]
    axes = tiles.tiles(len(shown), height=1.7 if len(shown) > 2 else 2.4)
    legend: dict[str, Any] = {}
    sampled = {
        panel: each.sampled_density
        for panel, (each, _) in zip(axes, shown, strict=True)
        if each.sampled_density
    }
    if sampled:
        draw_densities(list(sampled), list(sampled.values()), figures.SAMPLED)
        legend["Exact"] = Line2D([], [], color=figures.EXACT)
        legend["MCMC draws"] = Patch(color=figures.SAMPLED, alpha=0.35)
    for panel, (parameter, curve) in zip(axes, shown, strict=True):
        panel.plot(*curve, color=figures.EXACT, linewidth=1.2)
        figures.as_density(panel, parameter.name)
    caption = "The draws should fill the exact density." if sampled else "The exact densities."
    if len(shown) < len(parameters):
        caption += f" Shown are {len(shown)} of {len(parameters):,} parameters."
    names = ", ".join(parameter.name for parameter, _ in shown)
    alt = f"Exact posterior density of {names}" + (", over that of the draws." if sampled else ".")
    return tiles.finish(axes, alt=alt, caption=caption, legend=legend)


class Traced(Protocol):
    """A scalar whose chains can be drawn."""

    @property
    def name(self) -> str: ...
    @property
    def draws(self) -> Array | None: ...
    @property
    def ess(self) -> float | None: ...


def diagnostics_blocks(verdict: Verdict, parameters: Sequence[Traced]) -> list[Block]:
    """Describe the run, and draw the chains of the scalars that mixed least well."""
    found = verdict.diagnostics
    if "chains" not in found:
        return []
    header = ["Chains", "Draws a chain", "Minimum ESS", "Largest R-hat", "Divergences"]
    header += ["False-alarm rate", "Corrected p-value", "Detectable error (sd)"]
    row = [
        f"{found['chains']:,}",
        f"{found['draws']:,}",
        number(found["ess"], 1, digits=1),
        number(found["r_hat"], 0.1),
        MISSING if found["divergences"] is None else f"{found['divergences']:,}",
        f"{verdict.alpha:.2g}",
        MISSING if found["p_value"] is None else f"{found['p_value']:.2g}",
        number(verdict.detectable_error, verdict.detectable_error, digits=2),
    ]
    if "pareto_k" in found:
        header, row = [*header, "Pareto k̂"], [*row, f"{found['pareto_k']:.2f}"]
    blocks: list[Block] = [TextTable("The run behind the verdict.", header, [row], text_columns=0)]
    if sampled := [parameter for parameter in parameters if parameter.draws is not None]:
        blocks.append(_trace_figure(sorted(sampled, key=lambda each: each.ess or 0)[:_MOST_TRACES]))
    return blocks


@figures.drawing()
def _trace_figure(parameters: Sequence[Traced]) -> Figure:
    axes = tiles.tiles(len(parameters), columns=_MOST_TRACES, height=1.8)
    draw_traces(axes, [each.draws for each in parameters if each.draws is not None])
    for panel, parameter in zip(axes, parameters, strict=True):
        figures.title(panel, parameter.name)
        panel.set(xlabel="Draw", ylabel="")
        panel.locator_params(nbins=3)
    return tiles.finish(
        axes,
        alt=f"Trace of each chain for {', '.join(each.name for each in parameters)}.",
        caption="The chains, thinned, of the parameters with the fewest effective draws.",
    )
