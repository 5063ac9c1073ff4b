"""The figures of ``check``: where the draws or the closed form are wrong, and predictions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import figures, tiles
from ..figures import DATA, EXACT, PLUG_IN, SAMPLED
from ..page import Figure

if TYPE_CHECKING:
    from ...checking.learning import Prediction
    from ...checking.mismatch import MarginalPair, RankHistogram, Scatter

_EXACT: dict[str, Any] = {"color": EXACT, "linewidth": 1.2}
_CLAIMED: dict[str, Any] = {"color": PLUG_IN, "linewidth": 1.6, "linestyle": "--"}


@figures.drawing()
def rank_figure(found: "RankHistogram") -> Figure:
    """Draw the share of draws in each slice of a marginal, and both scatter plots of a pair."""
    slices, *panels = tiles.tiles(3 if found.scatter else 1, height=3.0)
    name, bins = figures.shortened(found.name), len(found.shares)
    slices.stairs(found.shares, np.linspace(0, 1, bins + 1), fill=True, color=SAMPLED, alpha=0.5)
    slices.axhline(1 / bins, **_EXACT)
    slices.set(xlabel=f"Exact percentile of {name}", ylabel="Share of the draws", xlim=(0, 1))
    slices.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    slices.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=1))
    figures.title(slices, "Right draws would be level")
    caption = (
        f"The exact posterior of {found.name} is cut into {bins} equally likely slices. Right "
        "draws fill each to the line."
    )
    if found.scatter:
        _draw_scatter(panels, found.scatter, name, found.is_scale)
        caption += (
            f" Beside it are {found.scatter.exact.shape[1]:,} exact draws and as many of the "
            "sampler's, on the same axes. The two should look alike."
        )
        if found.scatter.divergent.any():
            caption += " Orange marks a divergence."
    alt = f"Share of the draws of {found.name} in each slice of its exact posterior."
    return tiles.finish([slices, *panels], alt=alt, caption=caption)


def _draw_scatter(panels: Sequence[Any], scatter: "Scatter", name: str, is_scale: bool) -> None:
    exact, sampled = panels
    dots = {"marker": ".", "linestyle": "", "markeredgewidth": 0, "rasterized": True}
    exact.plot(*scatter.exact, color=EXACT, alpha=0.3, markersize=4, **dots)
    sampled.plot(*scatter.sampled, color=SAMPLED, alpha=0.3, markersize=4, **dots)
    sampled.plot(*scatter.sampled[:, scatter.divergent], color=PLUG_IN, markersize=6, **dots)
    for panel in panels:
        panel.update_datalim(np.hstack([scatter.exact, scatter.sampled]).T)
    for panel, title in zip(panels, ("Exact draws", "The sampler's draws"), strict=True):
        panel.set(xscale="log" if is_scale else "linear", xlabel=name)
        panel.set(ylabel=figures.shortened(scatter.partner))
        panel.autoscale_view()
        figures.title(panel, title)
        if not is_scale:
            panel.locator_params(axis="x", nbins=4)


@figures.drawing()
def pairs_figure(pairs: Sequence["MarginalPair"]) -> Figure:
    """Draw the closed form's marginal densities over the model's."""
    axes = tiles.tiles(len(pairs), height=2.4)
    for panel, (claimed, true) in zip(axes, pairs, strict=True):
        for parameter, style in ((true, _EXACT), (claimed, _CLAIMED)):
            if parameter and parameter.density:
                panel.plot(*parameter.density, **style)
        figures.as_density(panel, claimed.name)
    entries = {"The model": Line2D([], [], **_EXACT), "The closed form": Line2D([], [], **_CLAIMED)}
    names = ", ".join(pair.claimed.name for pair in pairs)
    return tiles.finish(
        axes,
        legend=entries,
        alt=f"The closed form's density of {names}, over the model's.",
        caption="The two should be one curve. An error too small to see still shows in the table.",
    )


@figures.drawing()
def predictions_figure(predictions: Sequence["Prediction"]) -> Figure:
    """Draw each predictive density, with the observations along its foot."""
    axes = tiles.tiles(len(predictions), height=2.4)
    for panel, each in zip(axes, predictions, strict=True):
        assert each.density
        x, y = each.density
        panel.set_ylim(0, 1.05 * np.max(y, initial=0, where=np.isfinite(y)) or 1)
        if each.discrete:
            panel.vlines(x, 0, y, **_EXACT)
            panel.plot(x, y, ".", color=EXACT)
            panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        else:
            panel.fill_between(x, y, color=DATA, alpha=0.4, linewidth=0)
            panel.plot(x, y, **_EXACT)
        marks = np.unique(np.quantile(each.observed, np.linspace(0, 1, 300), method="nearest"))
        panel.plot(marks, 0 * marks, "|", color=PLUG_IN, markersize=14, markeredgewidth=1.5)
        figures.as_density(panel, each.name if each.row is None else f"{each.name}, like row 0")
    mark = Line2D([], [], color=PLUG_IN, marker="|", linestyle="", markeredgewidth=1.5)
    entries = {"Exact": Patch(facecolor=DATA, edgecolor=EXACT), "Data": mark}
    names = ", ".join(each.name for each in predictions)
    return tiles.finish(
        axes,
        legend=entries,
        alt=f"Predictive density of {names}, over the data.",
        caption="The distribution of a new observation, averaged over the exact posterior.",
    )
