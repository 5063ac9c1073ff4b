"""The look of every figure, ArviZ's plots in our panels, and the passage into a page."""

import io
import logging
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import numpy as np
from matplotlib import rcsetup, ticker
from matplotlib.axes import Axes

from ..aliases import Array
from ..criticism.curves import Curve
from ..progress import log_level
from .page import Figure

# The Okabe-Ito colours, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#555555")
SAMPLED, PLUG_IN = PALETTE[:2]
EXACT, DATA = "#1f2328", "#b9c0c8"
WIDTH = 10.0
"""The width of the page, in inches."""

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.formatter.limits": (-4, 6),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9.5,
    "legend.frameon": False,
    # Text stays text: "$x_1$" is no formula, and the reader's own fonts draw any script.
    "svg.fonttype": "none",
    "text.parse_math": False,
    # The same figure gives the same bytes.
    "svg.hashsalt": "ppl-estimation",
}


@contextmanager
def drawing() -> Iterator[None]:
    """Apply the report's style, and leave the user's own untouched. Also works as a decorator."""
    quiet = log_level("matplotlib.font_manager", logging.ERROR)
    with quiet, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does")
        yield


def panels(
    count: int, columns: int = 4, height: float = 2.3
) -> tuple[matplotlib.figure.Figure, list[Any]]:
    """Make a figure with ``count`` axes in rows, each row ``height`` inches tall."""
    columns = min(columns, count)
    rows = int(np.ceil(count / columns))
    size = (WIDTH, height * rows + 0.35)
    figure = matplotlib.figure.Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _inches(panel: Any) -> float:
    return panel.figure.get_figwidth() * panel.get_position().width


def title(panel: Axes, text: str) -> None:
    """Give a panel a title, wrapped to the panel's width."""
    parts, width = text.split("\n", 1), int(17.5 * _inches(panel))
    # A long name of an interaction is broken between its factors.
    parts = [each.replace(":", ": ") if len(each) > width else each for each in parts]
    lines = [
        line for part in parts for line in textwrap.wrap(part, width, max_lines=4 - len(parts))
    ]
    # A fixed height spares matplotlib from measuring the axis again for every title.
    panel.set_title("\n".join(lines), y=1)


def as_density(panel: Axes, text: str) -> None:
    """Title a panel of densities, and remove the scale of heights, which says nothing."""
    title(panel, text)
    panel.set_ylim(bottom=0)
    panel.yaxis.set_visible(False)
    panel.spines["left"].set_visible(False)
    panel.locator_params(axis="x", nbins=3 if _inches(panel) < 2 else 6)


def shortened(name: str, most: int = 32) -> str:
    """Cut a name to the length of an axis."""
    return name if len(name) <= most else f"{name[: most - 12]}…{name[-11:]}"


def log_axes(panel: Axes) -> None:
    """Make both axes logarithmic, with a few labelled ticks however narrow their range."""
    panel.set(xscale="log", yscale="log")
    panel.minorticks_off()
    for axis in (panel.xaxis, panel.yaxis):
        low, high = axis.get_view_interval()
        steps = (1.0,) if high > 100 * low else (1.0, 3.0) if high > 20 * low else (1.0, 2.0, 5.0)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=5))


def legend(
    figure: matplotlib.figure.Figure, entries: dict[str, Any], columns: int = 5, **style: Any
) -> None:
    """Put one legend above the panels. Any label is shown, even one that starts with ``_``."""
    style.setdefault("loc", "outside upper center")
    box = figure.legend(
        list(entries.values()),
        [" "] * len(entries),
        ncols=min(len(entries), columns),
        **style,
    )
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def finish(figure: matplotlib.figure.Figure, *, alt: str, caption: str) -> Figure:
    """Turn a figure into a block. Call it inside ``drawing``.

    Give dense artists, such as a scatter of thousands of rows, ``rasterized=True``.
    """
    for panel in figure.axes:
        plain_log_labels(panel)
    return Figure(as_svg(figure), alt, caption)


def plain_log_labels(panel: Axes) -> None:
    """Replace the labels of a log axis, which are formulas, since the style turns those off."""
    for axis in (panel.xaxis, panel.yaxis):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(ticker.NullFormatter())


def as_svg(figure: matplotlib.figure.Figure) -> str:
    """Draw a figure."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    # XML cannot hold control characters, and a column's name might.
    svg = buffer.getvalue().translate(dict.fromkeys(set(range(32)) - {9, 10, 13}, " "))
    return svg[svg.index("<svg") :]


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
