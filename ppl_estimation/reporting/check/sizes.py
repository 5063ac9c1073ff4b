"""Which scalars are off and by how much, and the draws over a sample of the posterior."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import figures, tiles
from ..arviz_layers import draw_densities
from ..figures import DATA, EXACT, PLUG_IN, SAMPLED
from ..numbers import MISSING, number
from ..page import Figure, TextTable

if TYPE_CHECKING:
    from ...checking.sizes import Scalar

_MOST_IN_FOREST = 20


def worst_first(scalars: Sequence["Scalar"]) -> list["Scalar"]:
    """Put first those that the verdict blames, and among equals those with the larger errors."""

    def badness(scalar: "Scalar") -> tuple[bool, float]:
        errors = [abs(each.size) for each in (scalar.centre, scalar.spread) if each]
        return scalar.is_blamed, max(errors, default=0)

    return sorted(scalars, key=badness, reverse=True)


@figures.drawing()
def errors_figure(scalars: Sequence["Scalar"], tolerance: float | None) -> Figure:
    """Draw the error of each centre and of each spread, with two standard errors either side."""
    measured = [each for each in scalars if each.centre and each.centre.se]
    shown = worst_first(measured)[:_MOST_IN_FOREST]
    centres, spreads = tiles.tiles(2, height=0.65 + 0.21 * len(shown))
    names = [figures.shortened(each.name, 24) for each in shown]
    for panel, kind in ((centres, "centre"), (spreads, "spread")):
        sizes, errors = np.array([getattr(each, kind) for each in shown]).T
        for row, each in enumerate(shown):
            colour = PLUG_IN if each.is_blamed else SAMPLED
            panel.errorbar(sizes[row], row, xerr=2 * errors[row], fmt="o", color=colour, ms=4)
        panel.axvline(0, color=EXACT, linewidth=0.8)
        if tolerance:
            panel.axvspan(-tolerance, tolerance, color=DATA, alpha=0.35, linewidth=0)
        reach = 1.1 * max(np.max(np.abs(sizes) + 2 * errors), tolerance or 0, 0.25)
        panel.set_xlim(max(-reach, -1.05) if kind == "spread" else -reach, reach)
        panel.set_yticks(range(len(shown)), names)
        panel.set_ylim(len(shown) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=5)
    centres.set(xlabel="Error of the centre, in posterior sd")
    spreads.set(xlabel="Error of the spread")
    spreads.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    caption = "Right draws would be near 0. Each bar spans two standard errors either way."
    caption += " Orange marks a scalar that the verdict blames." * shown[0].is_blamed
    caption += " The grey band is the tolerance." * bool(tolerance)
    if len(shown) < len(measured):
        caption += (
            f" Shown are the worst {len(shown)} of {len(measured):,}, so some stray by chance."
        )
    return tiles.finish([centres, spreads], alt=f"Errors of {', '.join(names)}.", caption=caption)


@figures.drawing()
def overlay_figure(scalars: Sequence["Scalar"], source: str) -> Figure:
    """Draw the density of the draws under that of the sample which stands for the posterior."""
    shown = [each for each in scalars if each.curves]
    shown.sort(key=lambda each: not each.is_blamed)
    axes = tiles.tiles(len(shown), height=1.7 if len(shown) > 2 else 2.6)
    smooth = {
        panel: each.curves[0]
        for panel, each in zip(axes, shown, strict=True)
        if each.curves and not each.is_whole
    }
    if smooth:
        draw_densities(list(smooth), list(smooth.values()), SAMPLED)
    entries: dict[str, Any] = {"The draws": Patch(color=SAMPLED, alpha=0.35)}
    for panel, each in zip(axes, shown, strict=True):
        assert each.curves
        given, true = each.curves
        if each.is_whole:
            panel.bar(*given, color=SAMPLED, alpha=0.35, linewidth=0)
        if true:
            panel.plot(*true, "." if each.is_whole else "-", color=EXACT, linewidth=1.2)
            entries[source] = Line2D([], [], color=EXACT)
        figures.as_density(panel, each.name)
        panel.locator_params(axis="x", integer=each.is_whole)
    caption = "The draws should fill the line." if len(entries) > 1 else "The draws' densities."
    if len(shown) < len(scalars):
        caption += f" Shown are {len(shown)} of {len(scalars):,} parameters."
    alt = f"Density of the draws of {', '.join(each.name for each in shown)}."
    return tiles.finish(axes, alt=alt, caption=caption, legend=entries)


def scalars_table(scalars: Sequence["Scalar"], most: int, narrow: bool = False) -> TextTable:
    """Tabulate the draws and their errors. If some are left out, it is those least at fault."""
    is_cut = len(scalars) > most
    kept = sorted(scalars, key=lambda each: not each.is_blamed)[:most] if is_cut else scalars
    header = ["Parameter", "mean", "sd"] + ["2.5%", "97.5%"] * (not narrow)
    if is_compared := any(each.reference for each in kept):
        header += ["Reference mean", "Reference sd"] * (not narrow)
        header += ["Centre off (sd)", "Spread off"]
    rows = []
    for each in kept:
        values = [*each.sampled[:2]] if narrow else [*each.sampled, *(each.reference or ())[:2]]
        scale = (each.reference or each.sampled).scale
        rows.append([each.name, *(number(value, scale, 2) for value in values)])
        if each.centre and each.spread and each.centre.se:
            rows[-1] += [f"{each.centre.size:+z,.2f}", f"{each.spread.size:+z,.0%}"]
        elif is_compared:
            rows[-1] += [MISSING, MISSING]
    caption = "The draws" + ", against the reference" * is_compared
    return TextTable(caption + f" ({most} of {len(scalars):,} parameters)" * is_cut, header, rows)
