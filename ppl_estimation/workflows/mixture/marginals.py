"""The numbers behind the figures of the ``mixture`` command."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ...aliases import Array, Columns
from .record import Component, MixtureMarginal


def marginals(
    rows: Array, columns: Columns, components: Sequence[Component], one: Component
) -> dict[int, MixtureMarginal]:
    """Describe each column that varies, starting with the one the components differ in most."""
    weights = np.array([component.weight for component in components])
    means = np.array([component.mean for component in components])
    sds = np.array([component.sd for component in components])
    varying = np.flatnonzero(one.sd)
    narrowing = weights @ np.log(sds[:, varying] / one.sd[varying])
    found = {}
    for at in varying[np.argsort(narrowing.round(6), kind="stable")]:
        values = rows[~np.isnan(rows[:, at]), at]
        low, high = _window(values)
        counts, edges = np.histogram(values, _edges(values, low, high))
        margin = (edges[-1] - edges[0]) / 12
        # Points around each mean keep a narrow component from falling between those of the grid.
        grid = np.union1d(
            np.linspace(low - margin, high + margin, 200),
            np.clip(means[:, at] + sds[:, at] * np.linspace(-3, 3, 25)[:, None], low, high),
        )
        parts = weights[:, None] * stats.norm.pdf(grid, means[:, at, None], sds[:, at, None])
        found[int(at)] = MixtureMarginal(
            column=columns[at],
            edges=edges,
            heights=counts / np.diff(edges) / len(values),
            outside=len(values) - int(counts.sum()),
            grid=grid,
            one_gaussian=stats.norm.pdf(grid, one.mean[at], one.sd[at]),
            parts=parts,
            mixture=parts.sum(axis=0),
        )
    return found


def _window(values: Array) -> tuple[float, float]:
    """Return the range of the values, without the few that would squeeze the rest to a line."""
    low, high = (
        np.quantile(values, 0.004, method="higher"),
        np.quantile(values, 0.996, method="lower"),
    )
    if len(values) >= 20 and high > low:
        values = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return values.min(), values.max()


def _edges(values: Array, low: float, high: float) -> Array:
    """Make bins that each span as many possible values, since rounded data would show a comb."""
    width = (high - low) / np.clip(1.5 * np.sqrt(len(values)), 8, 60)
    step = np.diff(np.unique(values)).min()
    width = step * max(np.round(width / step), 1) if step > width / 20 else width
    start = low - min(step, width) / 2
    return np.unique(start + width * np.arange(int((high - start) / width) + 2))
