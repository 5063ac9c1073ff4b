"""The report of a calibration."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from . import figures
from .page import Block, Callout, Figure, Page, Section, TextTable, count, first_few

if TYPE_CHECKING:
    from ..workflows.calibrate import CalibrateResult

_MOST_PANELS, _MOST_IN_TERMINAL, _MOST_LISTED = 12, 8, 10
"""As many as fit one figure, a short table, and one cell. ``result.json`` has them all."""


def calibrate_page(result: "CalibrateResult") -> Page:
    """Lay out the verdict, the ranks, any failures and the method."""
    sections = [Section("Verdict", [Callout.of(result.verdict)])]
    if result.quantities:
        sections.append(Section("Ranks", [_rank_figure(result), _rank_table(result)]))
    if failures := _failures(result):
        sections.append(Section("Failed replicates", failures))
    subtitle = count(result.verdict.diagnostics["replicates"], "simulated data set")
    if result.seed is not None:
        subtitle += f", seed {result.seed}"
    return Page(f"Calibration of {result.name}", subtitle, [*sections, _method(result)])


def calibrate_summary(result: "CalibrateResult") -> list[Block]:
    """Choose what the terminal shows."""
    table = [_rank_table(result, _MOST_IN_TERMINAL)] if result.quantities else []
    return [*table, *_failures(result), Callout.of(result.verdict)]


def _rank_table(result: "CalibrateResult", most: int | None = None) -> TextTable:
    rows = [
        [each.label, f"{each.shift:+z.2f}", f"{each.spread:+z.0%}", f"{min(each.p_values):.2g}"]
        for each in result.quantities[:most]
    ]
    which = f"The worst {len(rows)} of " if len(rows) < len(result.quantities) else ""
    return TextTable(
        f"{which}{count(len(result.quantities), 'quantity', 'quantities')}, worst first",
        ["Quantity", "Bias (sd)", "Error in spread", "Corrected p"],
        rows,
    )


@figures.drawing()
def _rank_figure(result: "CalibrateResult") -> Figure:
    shown = result.quantities[:_MOST_PANELS]
    figure, panels = figures.panels(len(shown), height=2.1)
    grid = np.pad(result.grid, 1, constant_values=(0, 1))
    for axes, quantity in zip(panels, shown, strict=True):
        passes = min(quantity.p_values) >= result.verdict.alpha
        limits = [np.pad(limit, 1) for limit in result.band]
        axes.fill_between(grid, *limits, color=figures.DATA, alpha=0.5, linewidth=0)
        axes.axhline(0, color=figures.EXACT, linewidth=0.7)
        colour = figures.SAMPLED if passes else figures.PLUG_IN
        axes.plot(grid, np.pad(quantity.excess, 1), color=colour, linewidth=1.8)
        axes.set(title=quantity.label + ("" if passes else " (fails)"), xlim=(0, 1))
        axes.set_xticks([0, 0.5, 1])
    figure.supxlabel("Rank of the true value among the draws", fontsize="medium")
    figure.supylabel("ECDF less uniform", fontsize="medium")
    which = f"The worst {len(shown)} quantities. " if len(shown) < len(result.quantities) else ""
    return figures.finish(
        figure,
        alt="The distribution function of each quantity's ranks, less that of uniform ranks",
        caption=(
            f"{which}A right sampler stays near zero, inside the grey band. A hump means draws "
            "that are too high, and a dip draws that are too low. A hump and then a dip means "
            "too narrow, and the reverse too wide. The centre and the spread have tests of their "
            "own, so a curve inside the band can still fail."
        ),
    )


def _failures(result: "CalibrateResult") -> list[Block]:
    by_reason = defaultdict(list)
    for index, reason in result.verdict.failures.items():
        by_reason[reason].append(str(index))
    rows = [
        [reason, first_few(at, _MOST_LISTED), f"{len(at):,}"]
        for reason, at in sorted(by_reason.items(), key=lambda item: -len(item[1]))
    ]
    caption = f"{count(len(result.verdict.failures), 'replicate')} failed"
    header = ["Reason", "Replicates", "Count"]
    return [TextTable(caption, header, rows, text_columns=2)] if rows else []


def _method(result: "CalibrateResult") -> Section:
    diagnostics = result.verdict.diagnostics
    blocks: list[Block] = [
        "Each replicate draws true values from the prior, simulates data from them, and samples "
        "the posterior of those data. If the sampler is right, the truth is just one more "
        "posterior draw, so its rank among the others is uniform. The log-likelihood is ranked "
        "too, because a sampler that returns the prior would otherwise pass.",
        f'A right sampler gets "disagree" at most {100 * result.verdict.alpha:g}% of the time, '
        "over all quantities and tests together. Calibration averages over the prior: it can "
        "miss a fault that shows only on data such as yours.",
    ]
    if diagnostics["median_draws_kept"] is not None:
        blocks.append(
            "The draws were thinned to no more than their effective sample size. The median "
            f"replicate kept {diagnostics['median_draws_kept']:g}, and the poorest "
            f"{diagnostics['fewest_draws_kept']}."
        )
    return Section("Method", blocks)
