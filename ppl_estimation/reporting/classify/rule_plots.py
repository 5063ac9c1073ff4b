"""The figures that compare the four rules."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from ...aliases import Array
from ...workflows.classify.record import ClassifyResult, Curve, Estimate, GibbsSpread, Score
from .. import figures
from ..numbers import count
from ..page import Figure
from .predicted import NAMES

_COLOURS = dict(zip(("bayes", "ml", "map", "gibbs"), figures.PALETTE, strict=False))
_MARKERS = dict(zip(NAMES, "s^oD", strict=True))
_MOST_BARS = 40
"""As many bars as stay distinct in one panel."""


def _scores(result: ClassifyResult) -> dict[str, Score]:
    return {rule: score for rule, score in result.rules.items() if score}


def _style(rule: str) -> dict[str, Any]:
    return {"color": _COLOURS[rule], "marker": _MARKERS[rule], "markersize": 4.5}


def _reach(estimates: list[Estimate]) -> Array:
    return np.array([(each.mean - each.lower, each.upper - each.mean) for each in estimates]).T


def _percent(axis: Axis) -> None:
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))


@figures.drawing()
def comparison(result: ClassifyResult) -> Figure:
    """Draw each rule's error and log-loss, with their intervals."""
    scores = _scores(result)
    figure, (left, right) = figures.panels(2, height=1.6)
    for place, (rule, score) in enumerate(scores.items()):
        for panel, value in (left, score.error), (right, score.log_loss):
            panel.errorbar(value.mean, place, xerr=_reach([value]), **_style(rule))
    for panel, name in (left, "Error"), (right, "Log-loss"):
        panel.set_yticks(range(len(scores)), [NAMES[rule] for rule in scores])
        panel.set(xlabel=name, ylim=(len(scores) - 0.5, -0.5))
        panel.set_xlim(left=0)
    _percent(left.xaxis)
    return figures.finish(
        figure,
        alt="The cross-validated error and log-loss of each rule, with intervals.",
        caption="Lower is better. The intervals are for each rule alone. Since the rules meet the "
        "same rows, the last column of the table compares them more sharply.",
    )


@figures.drawing()
def calibration(result: ClassifyResult) -> Figure:
    """Draw how often each rule was right, against how sure it was."""
    scores = _scores(result)
    figure, axes = figures.panels(len(scores), height=2.4)
    for panel, (rule, score) in zip(axes, scores.items(), strict=True):
        right = [each.right for each in score.calibration]
        stated = [each.stated for each in score.calibration]
        panel.plot([0, 1], [0, 1], color=figures.DATA)
        panel.errorbar(stated, [r.mean for r in right], _reach(right), ls="", **_style(rule))
        panel.set(xlim=(0, 1.04), ylim=(0, 1.04), xlabel="Stated probability", title=NAMES[rule])
        _percent(panel.xaxis)
        _percent(panel.yaxis)
    axes[0].set_ylabel("Share that was right")
    return figures.finish(
        figure,
        alt="For each rule, the share of right answers against the probability that it stated.",
        caption="Held-out rows, grouped by the probability of the predicted class, with 95% "
        "intervals. Points below the diagonal are overconfident. A long bar means few rows.",
    )


@figures.drawing()
def gibbs_errors(gibbs: GibbsSpread) -> Figure:
    """Draw the errors of single draws, beside the Bayes rule's and twice that."""
    figure, (panel,) = figures.panels(1, height=2.6)
    figure.set_figwidth(figures.WIDTH)
    # Each bar holds the same number of possible counts of mistakes.
    mistakes = np.rint(gibbs.errors * gibbs.held_out_rows)
    step = np.ptp(mistakes) // _MOST_BARS + 1
    edges = np.arange(mistakes.min() - 0.5, mistakes.max() + step, step) / gibbs.held_out_rows
    bars = panel.hist(gibbs.errors, edges, color=figures.DATA, edgecolor="white")[2]
    keys = {
        "Single draws": bars[0],
        "Their mean": panel.axvline(gibbs.mean_error, color=_COLOURS["gibbs"], linewidth=2),
        "Bayes rule": panel.axvline(gibbs.bayes_error, color=_COLOURS["bayes"], linewidth=2),
        "Twice that": panel.axvline(2 * gibbs.bayes_error, color=figures.EXACT, linestyle="--"),
    }
    panel.set(xlabel="Held-out error", ylabel="Draws")
    _percent(panel.xaxis)
    figures.legend(figure, keys)
    return figures.finish(
        figure,
        alt="A histogram of the Gibbs errors, with lines at the Bayes rule's error and twice that.",
        caption=f"{count(len(gibbs.errors), 'draw')} from the posterior given "
        f"{count(gibbs.training_rows, 'row')}, each tried on the other {gibbs.held_out_rows:,}.",
    )


@figures.drawing()
def curves(curve: Curve, unit: str, caption: str) -> Figure:
    """Draw each rule's error and log-loss against the number of rows or of features."""
    figure, (left, right) = figures.panels(2, height=3.0)
    keys = {}
    for rule, name in NAMES.items():
        for panel, means, errors in (
            (left, curve.error[rule], curve.error_se[rule]),
            (right, curve.log_loss[rule], curve.log_loss_se[rule]),
        ):
            if np.isfinite(means).any():
                (keys[name],) = panel.plot(curve.sizes, means, **_style(rule))
                band = (means - errors).clip(min=0), means + errors
                panel.fill_between(curve.sizes, *band, color=_COLOURS[rule], alpha=0.15, lw=0)
    for panel, name in (left, "Error"), (right, "Log-loss"):
        panel.set(xscale="log" if curve.sizes[-1] > 8 * curve.sizes[0] else "linear")
        panel.minorticks_off()
        panel.set_xticks(curve.sizes, [f"{size:,}" for size in curve.sizes])
        panel.set(xlabel=unit, ylabel=f"Held-out {name.lower()}")
        panel.set_ylim(bottom=0)
    _percent(left.yaxis)
    # With barely enough rows, ML's log-loss can be thousands of times the others'.
    ceiling = 3 * np.fmax.reduce(curve.log_loss["bayes"])
    if 0 < ceiling < right.get_ylim()[1]:
        right.set_ylim(top=ceiling)
    if keys:
        figures.legend(figure, keys)
    gaps = " A point is left out where the rule could not be fitted to every split."
    return figures.finish(
        figure,
        alt=f"The held-out error and log-loss of each rule against the {unit.lower()}.",
        caption=f"{caption} Means over {curve.repeats} random splits, shaded to one standard "
        f"error.{gaps if np.isnan(curve.error['ml']).any() else ''}",
    )
