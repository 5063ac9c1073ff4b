"""The figures that show the classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...aliases import Array
from ...workflows.classify.record import Counts, Marginal, Projected, Regions, Shares
from .. import figures
from ..page import Figure

_COLOURS = (*figures.PALETTE, "#882255", "#332288", "#44aa99", "#a6611a")
_MARKERS = "os^Dv<>pPXh*"


def _keys(classes: Sequence[str]) -> dict[str, Any]:
    """Give legend entries. Long names are cut, unless that would make two of them the same."""
    short = [figures.shortened(name) for name in classes]
    names = short if len(set(short)) == len(short) else classes
    return {
        name: Line2D([], [], color=colour, marker=marker, linestyle="")
        for name, colour, marker in zip(names, _COLOURS, _MARKERS, strict=False)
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
        own, style = codes == code, {"color": _COLOURS[code], "marker": _MARKERS[code], "lw": 0}
        alpha = np.broadcast_to(alphas, own.shape)[own]
        panel.scatter(*points[own].T, s=size, alpha=alpha, rasterized=True, **style)


@figures.drawing()
def densities(marginals: Sequence[Marginal], classes: Sequence[str], of_all: bool) -> Figure:
    """Draw each class's predictive density over its histogram, column by column."""
    figure, axes = figures.panels(len(marginals), columns=2 if len(marginals) == 4 else 3)
    for panel, marginal in zip(axes, marginals, strict=True):
        for heights, density, colour in zip(
            marginal.heights, marginal.densities, _COLOURS, strict=False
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
            panel.hlines(places + offset, lower[at], upper[at], color=_COLOURS[at])
            panel.plot(means[at], places + offset, _MARKERS[at], color=_COLOURS[at], markersize=4)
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
    for lead, colour in zip(regions.bayes, _COLOURS, strict=False):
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
