"""ArviZ's plots, drawn into panels that we lay out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..aliases import Array
from ..criticism.curves import Curve
from .figures import PALETTE


def _collection(axes: Sequence[Axes], data: Any, **aesthetics: Any) -> Any:
    import xarray as xr
    from arviz_plots import PlotCollection

    panels = np.empty(len(axes), dtype=object)
    panels[:] = axes
    layout = xr.Dataset(
        {"figure": np.array(axes[0].figure, dtype=object), "plot": ("panel", panels)},
        coords={"panel": range(len(axes))},
    )
    return PlotCollection(data, xr.DataTree(layout), backend="matplotlib", **aesthetics)


def draw_densities(
    axes: Sequence[Axes], curves: Sequence[Curve], colour: Any, alpha: float = 0.35
) -> None:
    """Draw one sampled density, as a filled curve, in each of the axes."""
    import xarray as xr
    from arviz_plots import visuals

    points = np.array([[curve.x, np.zeros_like(curve.y), curve.y] for curve in curves])
    data = xr.Dataset(
        {"density": (("panel", "kwarg", "point"), points)},
        coords={"panel": range(len(axes)), "kwarg": ["x", "y_bottom", "y_top"]},
    )
    collection = _collection(axes, data, aes={})
    collection.map(visuals.fill_between_y, "sampled", color=colour, alpha=alpha, linewidth=0)


def draw_traces(axes: Sequence[Axes], draws: Sequence[Array]) -> None:
    """Draw the chains (chain, draw) of one scalar in each of the axes, thinned to 250 points."""
    import xarray as xr
    from arviz_plots import plot_trace

    chains, length = draws[0].shape
    kept = np.arange(0, length, max(length // 250, 1))
    data = xr.Dataset(
        {"trace": (("panel", "chain", "draw"), np.array(draws)[..., kept])},
        coords={"panel": range(len(axes)), "chain": range(chains), "draw": kept},
    )
    colours = [PALETTE[chain % len(PALETTE)] for chain in range(chains)]
    plot_trace(
        xr.DataTree.from_dict({"posterior": data}),
        plot_collection=_collection(axes, data, aes={"color": ["chain"]}, color=colours),
        visuals={"title": False, "divergence": False, "trace": {"width": 0.5, "alpha": 0.7}},
    )
