"""The figures of ``classify``: those that compare the four rules, and those of the classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from ...aliases import Array
from ...workflows.classify.record import (
    AveragedCurve,
    ClassifyResult,
    Counts,
    Estimate,
    GibbsSpread,
    Marginal,
    Projected,
    Regions,
    RuleScore,
    Shares,
)
from .. import figures
from ..page import Figure, count
from .predicted import NAMES

_RULE_COLOURS = dict(zip(("bayes", "ml", "map", "gibbs"), figures.PALETTE, strict=False))
_RULE_MARKERS = dict(zip(NAMES, "s^oD", strict=True))
_MOST_BARS = 40
"""As many bars as stay distinct in one panel."""

_CLASS_COLOURS = (*figures.PALETTE, "#882255", "#332288", "#44aa99", "#a6611a")
_CLASS_MARKERS = "os^Dv<>pPXh*"


def _scores(result: ClassifyResult) -> dict[str, RuleScore]:
    return {rule: score for rule, score in result.rules.items() if score}


def _style(rule: str) -> dict[str, Any]:
    return {"color": _RULE_COLOURS[rule], "marker": _RULE_MARKERS[rule], "markersize": 4.5}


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
        "Their mean": panel.axvline(gibbs.mean_error, color=_RULE_COLOURS["gibbs"], linewidth=2),
        "Bayes rule": panel.axvline(gibbs.bayes_error, color=_RULE_COLOURS["bayes"], linewidth=2),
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
def curves(curve: AveragedCurve, unit: str, caption: str) -> Figure:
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
                panel.fill_between(curve.sizes, *band, color=_RULE_COLOURS[rule], alpha=0.15, lw=0)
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


def _keys(classes: Sequence[str]) -> dict[str, Any]:
    """Give legend entries. Long names are cut, unless that would make two of them the same."""
    short = [figures.shortened(name) for name in classes]
    names = short if len(set(short)) == len(short) else classes
    return {
        name: Line2D([], [], color=colour, marker=marker, linestyle="")
        for name, colour, marker in zip(names, _CLASS_COLOURS, _CLASS_MARKERS, strict=False)
    }


def _legend(figure: Any, keys: dict[str, Any]) -> None:
    figures.legend(figure, keys, columns=max(120 // (max(map(len, keys)) + 8), 1))


def _scatter(panel: Any, points: Array, codes: Counts, alphas: Array | float = 0.85) -> None:
    """Draw rows by class. With one axis, each class has a strip of its own."""
    if points.shape[1] == 1:
        # Multiples of the golden ratio spread evenly over the strip.
        heights = (codes + 0.2 + 0.6 * (np.arange(len(codes)) * 0.618034 % 1)) / (codes.max() + 1)
        points = np.column_stack([points, heights])
        panel.set(yticks=[], ylim=(0, 1))
        panel.spines["left"].set_visible(False)
    size = 16 if len(points) < 600 else 7
    for code in np.unique(codes):
        own, style = (
            codes == code,
            {"color": _CLASS_COLOURS[code], "marker": _CLASS_MARKERS[code], "lw": 0},
        )
        alpha = np.broadcast_to(alphas, own.shape)[own]
        panel.scatter(*points[own].T, s=size, alpha=alpha, rasterized=True, **style)


@figures.drawing()
def densities(marginals: Sequence[Marginal], classes: Sequence[str], of_all: bool) -> Figure:
    """Draw each class's predictive density over its histogram, column by column."""
    figure, axes = figures.panels(len(marginals), columns=2 if len(marginals) == 4 else 3)
    for panel, marginal in zip(axes, marginals, strict=True):
        for heights, density, colour in zip(
            marginal.heights, marginal.densities, _CLASS_COLOURS, strict=False
        ):
            panel.stairs(heights, marginal.edges, fill=True, color=colour, alpha=0.2)
            panel.plot(marginal.grid, density, color=colour)
        figures.as_density(panel, marginal.column)
    _legend(figure, _keys(classes))
    which = "" if of_all else " These are the columns that best separate the classes."
    return figures.finish(
        figure,
        alt="Each class's predictive density over its histogram, for each column.",
        caption="The Bayes rule's density for a new row of each class, over the class's "
        f"histogram. Where the two differ, the class is not Gaussian.{which}",
    )


@figures.drawing()
def levels(columns: Sequence[Shares], classes: Sequence[str], of_all: bool) -> Figure:
    """Draw each class's chance of each level, column by column."""
    most = max(len(column.levels) for column in columns)
    height = min(1.1 + 0.09 * most * (len(classes) + 1), 5.0)
    figure, axes = figures.panels(
        len(columns), columns=2 if len(columns) == 4 else 3, height=height
    )
    offsets = ((np.arange(len(classes)) + 0.5) / len(classes) - 0.5) * 0.6
    for panel, (name, names, means, lower, upper, _) in zip(axes, columns, strict=True):
        places = np.arange(len(names))
        for at, offset in enumerate(offsets):
            panel.hlines(places + offset, lower[at], upper[at], color=_CLASS_COLOURS[at])
            panel.plot(
                means[at],
                places + offset,
                _CLASS_MARKERS[at],
                color=_CLASS_COLOURS[at],
                markersize=4,
            )
        panel.set_yticks(places, [figures.shortened(level) for level in names])
        panel.set(title=figures.shortened(name), ylim=(len(names) - 0.5, -0.5))
        panel.set_xlim(left=0)
        panel.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5]))
        panel.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    _legend(figure, _keys(classes))
    which = "" if of_all else " These are the columns that best separate the classes."
    cut = "" if all(each.of_all for each in columns) else " Rarer levels are not drawn."
    return figures.finish(
        figure,
        alt="Each class's chance of each level, for each categorical column.",
        caption="The chance that a new row of each class has each level, with its 90% interval. "
        f"A level says most where the classes are far apart.{which}{cut}",
    )


def _boundary(panel: Axes, regions: Regions, leads: Array, **style: Any) -> None:
    # The last class's border is made of the others'.
    for lead in leads[:-1]:
        if lead.min() < 0 < lead.max():
            panel.contour(regions.x, regions.y, lead, [0], linestyles="solid", **style)


@figures.drawing()
def decision_regions(regions: Regions, classes: Sequence[str]) -> Figure:
    """Draw the Bayes rule's regions, and fan the boundaries of single draws around its own."""
    flat = len(regions.columns) == 1
    figure, (panel,) = figures.panels(1, height=2.6 if flat else 5.2)
    figure.set_figwidth(figures.WIDTH)
    for lead, colour in zip(regions.bayes, _CLASS_COLOURS, strict=False):
        if lead.max() > 0:
            panel.contourf(regions.x, regions.y, lead, [0, np.inf], colors=[colour], alpha=0.12)
    for leads in regions.draws:
        _boundary(panel, regions, leads, colors="#57606a", linewidths=0.5, alpha=0.35)
    _boundary(panel, regions, regions.bayes, colors=figures.EXACT, linewidths=1.8)
    _scatter(panel, regions.rows, regions.codes)
    panel.set(xlim=regions.x[[0, -1]], ylim=regions.y[[0, -1]])
    for axis, name in zip((panel.xaxis, panel.yaxis), regions.columns, strict=False):
        axis.set_label_text(figures.shortened(name))
    # A label never ends in a space, so no class can take these keys.
    lines = {
        "Bayes boundary ": Line2D([], [], color=figures.EXACT, linewidth=1.8),
        "Gibbs draws ": Line2D([], [], color="#57606a", linewidth=0.5),
    }
    _legend(figure, _keys(classes) | lines)
    return figures.finish(
        figure,
        alt="The rows over the Bayes rule's regions, with the boundaries of single Gibbs draws.",
        caption=f"The Bayes rule, fitted to {'this column' if flat else 'these two columns'} "
        f"alone, and the boundaries of {len(regions.draws)} single draws from its posterior. "
        "They fan out where the data say little.",
    )


@figures.drawing()
def projections(both: tuple[Projected, Projected], classes: Sequence[str]) -> Figure:
    """Draw the rows on the principal components and on Fisher's directions."""
    figure, axes = figures.panels(2, height=3.8)
    names = ("PCA: most variance", "Component"), ("Fisher: best separation", "Direction")
    for panel, (scores, shares, codes, held_out), (title, noun) in zip(
        axes, both, names, strict=True
    ):
        _scatter(panel, scores, codes, np.where(held_out, 0.85, 0.25))
        for number, (axis, share) in enumerate(
            zip((panel.xaxis, panel.yaxis), shares, strict=False)
        ):
            axis.set_label_text(f"{noun} {number + 1} ({share:.0%})")
        panel.set_title(title)
    _legend(figure, _keys(classes))
    return figures.finish(
        figure,
        alt="The rows on the first principal components, and on Fisher's first directions.",
        caption="PCA of the standardised columns ignores the classes, and Fisher's directions "
        "use them. Both were fitted to the faint half of the complete rows, so the solid half "
        "shows how new rows fall. Shares are of the variance and of the separation.",
    )
