"""The figures of ``estimate``: sharpening, predictive densities and the fit of the model."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...workflows.estimate.model_fit import Quantiles
from ...workflows.estimate.predictive import Band, OfColumn, OfPair
from ...workflows.estimate.sharpening import Sharpening
from .. import figures
from ..arviz_layers import draw_densities
from ..figures import DATA, EXACT, PLUG_IN, SAMPLED
from ..page import Figure

_EXACT: dict[str, Any] = {"color": EXACT, "linewidth": 1.2}
_PLUG_IN: dict[str, Any] = {"color": PLUG_IN, "linewidth": 1.2, "linestyle": "--"}
_MOST_VECTOR_POINTS = 400


def _points(panel: Axes, x: Any, y: Any, colour: str = "#8c959f") -> None:
    dense = len(x) > _MOST_VECTOR_POINTS
    panel.plot(x, y, ".", color=colour, markersize=2 if dense else 4, rasterized=dense, zorder=1.5)


@figures.drawing()
def sharpening_figure(found: Sharpening) -> Figure:
    """Draw each posterior at several sizes, and below it the fall of its sd."""
    count = len(found.names)
    figure, axes = figures.panels(
        2 * count, columns=max(count, 2), height=1.9 if count > 1 else 2.8
    )
    densities, falls = axes[:count], axes[count:]
    colours = mpl.colormaps["viridis"](np.linspace(0.8, 0, len(found.stages)))
    for stage, colour in zip(found.stages, colours, strict=True):
        if stage.sampled:
            draw_densities(densities, stage.sampled, colour, alpha=0.25)
        for index, curve in enumerate(stage.exact):
            densities[index].plot(*curve, color=colour, linewidth=1.2)
            if stage.sampled_sd is not None:
                falls[index].plot(stage.n, stage.sampled_sd[index], "o", color=colour, zorder=3)
    for index, (name, panel) in enumerate(zip(found.names, falls, strict=True)):
        figures.as_density(densities[index], name)
        panel.plot(found.n, found.sd[:, index], marker=".", markersize=3, **_EXACT)
        if found.reference is not None:
            panel.plot(found.n, found.reference[:, index], **_PLUG_IN)
        panel.set(xlabel="Rows, n", ylabel="Posterior sd" * (not index))
        figures.log_axes(panel)
    entries = {
        f"n = {stage.n:,}": Line2D([], [], color=colour, marker="o" if stage.sampled else "")
        for stage, colour in zip(found.stages, colours, strict=True)
    }
    entries |= {"Exact sd": Line2D([], [], **_EXACT), "σ/√n": Line2D([], [], **_PLUG_IN)}
    figures.legend(figure, entries, columns=7)
    sampled = ", with the draws shaded and their sd as dots" if found.stages[-1].sampled else ""
    return figures.finish(
        figure,
        alt=f"Posterior of {', '.join(found.names)} at several numbers of rows, and its sd "
        "against the number of rows on logarithmic axes.",
        caption=f"The exact posterior after the first n rows{sampled}.",
    )


def _predictive_legend(figure: Any, data: Any, sampled: Any, plug_in: bool) -> None:
    entries = {"Data": data, "Exact": Line2D([], [], **_EXACT)}
    entries |= {"Sampled": sampled} if sampled else {}
    entries |= {"ML plug-in": Line2D([], [], **_PLUG_IN)} if plug_in else {}
    figures.legend(figure, entries)


_WIDE_BLUE: dict[str, Any] = {"color": SAMPLED, "linewidth": 4.5, "alpha": 0.35}


@figures.drawing()
def columns_figure(columns: Sequence[OfColumn], caption: str) -> Figure:
    """Draw each column's predictive densities over its histogram."""
    figure, axes = figures.panels(len(columns), height=1.8 if len(columns) > 2 else 2.8)
    for panel, column in zip(axes, columns, strict=True):
        if column.histogram:
            edges, heights = column.histogram
            panel.stairs(heights, edges, fill=True, color=DATA)
        if column.sampled:
            panel.plot(*column.sampled, **_WIDE_BLUE)
        panel.plot(*column.exact, **_EXACT)
        if column.plug_in:
            panel.plot(*column.plug_in, **_PLUG_IN)
        figures.as_density(panel, column.name)
    sampled = columns[0].sampled and Line2D([], [], **_WIDE_BLUE)
    _predictive_legend(figure, Patch(color=DATA), sampled, bool(columns[0].plug_in))
    names = ", ".join(column.name for column in columns)
    alt = f"Predictive densities of {names} over histograms of the data."
    return figures.finish(figure, alt=alt, caption=caption)


@figures.drawing()
def pairs_figure(pairs: Sequence[OfPair]) -> Figure:
    """Draw the predictive contours of pairs of columns over their rows."""
    figure, axes = figures.panels(len(pairs), columns=3, height=2.5 if len(pairs) > 1 else 3.6)
    for panel, pair in zip(axes, pairs, strict=True):
        _points(panel, *pair.rows.T)
        for rings, style in ((pair.exact, _EXACT), (pair.plug_in, _PLUG_IN)):
            for ring in rings:
                panel.plot(*ring, **style)
        limits = {"xlim": panel.get_xlim(), "ylim": panel.get_ylim()}
        if pair.sampled:
            panel.contour(
                *pair.sampled, pair.levels, colors=SAMPLED, linewidths=4.5, alpha=0.35, zorder=1.8
            )
        x, y = map(figures.shortened, pair.names)
        panel.set(xlabel=x, ylabel=y, **limits)
        panel.locator_params(nbins=4)
    sampled = pairs[0].sampled and Line2D([], [], **_WIDE_BLUE)
    dot = Line2D([], [], color="#8c959f", marker=".", linestyle="")
    _predictive_legend(figure, dot, sampled, bool(pairs[0].plug_in))
    names = "; ".join(" and ".join(pair.names) for pair in pairs)
    return figures.finish(
        figure,
        alt=f"Predictive contours over the rows, for {names}.",
        caption="Contours that hold 50% and 95% of new rows, for pairs of the first columns.",
    )


@figures.drawing()
def band_figure(band: Band, target: str) -> Figure:
    """Draw how far each row lies from its fitted value, within its predictive interval."""
    figure, (panel,) = figures.panels(1, height=2.8)
    _points(panel, band.fitted, band.observed - band.fitted)
    for bounds, style in ((band.exact, _EXACT), (band.plug_in or (), _PLUG_IN)):
        for bound in bounds:
            panel.plot(band.fitted, bound - band.fitted, **style)
    panel.set(xlabel=f"Fitted {figures.shortened(target)}", ylabel="Observed − fitted")
    dot = Line2D([], [], color="#8c959f", marker=".", linestyle="")
    _predictive_legend(figure, dot, None, bool(band.plug_in))
    return figures.finish(
        figure,
        alt=f"Residuals of {target} against the fitted value, between predictive limits.",
        caption="The 95% predictive interval at each row's own predictors.",
    )


@figures.drawing()
def quantiles_figure(groups: Sequence[tuple[str | None, Quantiles]]) -> Figure:
    """Draw each group's sorted residuals against those of a Gaussian."""
    figure, axes = figures.panels(len(groups), columns=3, height=2.5 if len(groups) > 1 else 3.0)
    what = "Mahalanobis distance" if groups[0][1].are_distances else "Residual, in sd"
    for panel, (label, found) in zip(axes, groups, strict=True):
        dense = len(found.expected) > _MOST_VECTOR_POINTS
        panel.fill_between(
            found.expected, found.lower, found.upper, color="#e6eaef", rasterized=dense
        )
        panel.plot(found.expected[[0, -1]], found.expected[[0, -1]], **_EXACT)
        _points(panel, found.expected, found.observed, SAMPLED)
        far = found.is_outlier
        panel.plot(found.expected[far], found.observed[far], "o", color=PLUG_IN)
        panel.set(xlabel="Expected of a Gaussian", ylabel=what)
        panel.locator_params(nbins=5)
        figures.title(panel, label or "")
    outliers = sum(int(found.is_outlier.sum()) for _, found in groups)
    return figures.finish(
        figure,
        alt=f"Quantile plot of the rows against a Gaussian, with {outliers} outlier(s) marked.",
        caption="Gaussian rows follow the line, and each stays in the grey band 99 times in 100."
        + " Outliers are the large orange dots." * bool(outliers),
    )
