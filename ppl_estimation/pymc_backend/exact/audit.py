"""The audit: a finished posterior is held against the log density that it came from.

Nothing here trusts the reasoning that led to the posterior. A failed audit is a refusal.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import graph_replace

from ...aliases import Array, Values
from ..graph.evaluator import REWRITTEN
from ..model.variables import unconstrained
from .analysis.saturation import saturates
from .analysis.snapshot import Snapshot
from .limits import LARGEST_ERROR, refusal
from .quadrature.grid import PanelAxis
from .quadrature.integration import PlacedGrid, Quadrature
from .solution import Product

_SPREADS = np.repeat([1.0, 4.0, 30.0], [8, 2, 2])
"""How far out the Gaussian variables are tried, as multiples of their own deviations."""
_POINTS = {1: 600, 2: 4_000, 3: 40_000}
"""The points of an audit, by the number of axes: a judgement between its reach and its time."""
_BEYOND = np.array([0.25, 0.5, 1, 2, 4, 8, 16, 32])
"""The edges of the panels that continue an axis, in e-folds."""
_CLIFFS, _NEGLIGIBLE = 6, 1e-10
"""The highest edges that are inspected, and a normalised density that no figure could show."""


def own_log_density(model: Any) -> Callable[[Values], Array]:
    """Return ``model.logp`` as a function of constrained values, by way of its transforms.

    This is the density that PyMC's samplers see. It must share nothing with a snapshot.
    """
    stand_ins = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
    values = stand_ins | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    forward = replace_rvs_by_values(unconstrained(model), rvs_to_values=values)
    replacements = {
        value: value.type.filter_variable(each.astype(value.dtype))
        for value, each in zip(model.value_vars, forward, strict=True)
    }
    density = graph_replace(model.logp(jacobian=False), replacements, strict=False)
    inputs = list(stand_ins.values())
    function = pm.compile(inputs, density, mode=REWRITTEN, on_unused_input="ignore")

    @np.errstate(all="ignore")
    def point_by_point(draws: Values) -> Array:
        columns = [np.asarray(draws[each.name], dtype=each.dtype) for each in inputs]
        return np.array([function(*point) for point in zip(*columns, strict=True)], dtype=float)

    return point_by_point


def precision_of(model: Any) -> float:
    """Return the relative rounding error of a model's own arithmetic."""
    return float(max(np.finfo(rv.dtype).eps for rv in model.free_RVs))


def audit_density(product: Product, witness: Callable[[Values], Array], precision: float) -> None:
    """Compare a posterior's density with another account of it, at draws and far out in the tails.

    This would expose a misread variable, a Gaussian that is none, or blocks that are dependent.
    ``precision`` is the relative rounding error of the witness.
    """
    inputs = product.sample(len(_SPREADS), np.random.default_rng(0), _SPREADS[:, None])
    ours, theirs = product.log_density(inputs), witness(inputs)
    size = np.abs(ours[0]) + product.model.work
    slack = (LARGEST_ERROR + 30 * product.error + precision * size) * _SPREADS**2
    # PyTensor takes the logs of small constants in single precision, which shifts every point.
    shift = np.clip(np.median((theirs - ours)[_SPREADS == 1]), -1e-6 * size, 1e-6 * size)
    if not (np.abs(theirs - ours - shift) <= slack).all():
        raise refusal(
            "the result failed its audit: its log density differs from the model's own by "
            f"{np.nan_to_num(np.abs(theirs - ours), nan=np.inf, posinf=np.inf).max():.2g}"
        )


def audit_quadrature(quadrature: Quadrature, model: Snapshot) -> None:
    """Look between a grid's nodes, beyond its ends and over its cliffs for what it missed."""
    layout = quadrature.layout
    names = " and ".join(layout.transform.parameters)
    if saturates(model, *_cliffs(layout)):
        raise refusal(
            f"the posterior of {names} is cut off where floating point gives out, as when a "
            "probability rounds to 1; write the model on a log or logit scale"
        )
    if not _missed(layout, quadrature.work) < 3 * LARGEST_ERROR:
        raise refusal(
            f"the result failed its audit: {names} may have probability that quadrature missed"
        )


def _missed(layout: PlacedGrid, work: int) -> float:
    """Estimate the integral of the grid's error by importance sampling, with panels alike."""
    grid, rng = layout.grid, np.random.default_rng(0)
    count = int(np.clip(3e7 / work, _POINTS[len(grid.axes)] / 5, _POINTS[len(grid.axes)]))
    points, volumes = np.empty((count, len(grid.axes))), np.ones(count)
    for index, edges in enumerate(map(_continued, grid.axes)):
        panels, lengths = rng.permutation(count) % (len(edges) - 1), np.diff(edges)
        points[:, index] = edges[panels] + lengths[panels] * rng.random(count)
        volumes *= lengths[panels] * len(lengths)
    errors = np.abs(np.exp(grid.function(points) - grid.log_total) - grid.interpolate(points))
    return float(np.nansum(errors * volumes) / count)


def _continued(axis: PanelAxis) -> Array:
    steps = _BEYOND * axis.e_fold
    return np.concatenate([axis.edges[0] - steps[::-1], axis.edges, axis.edges[-1] + steps])


def _cliffs(layout: PlacedGrid) -> tuple[Values, Values]:
    """Return points on either side of the highest places where the density drops to nothing."""
    grid, pairs = layout.grid, []
    flat = np.arange(grid.values.size).reshape(grid.shape)
    densities, is_zero = grid.values.ravel(), (np.isneginf(grid.log_values) & grid.known).ravel()
    for index in range(len(grid.axes) if is_zero.any() else 0):
        lines = np.moveaxis(flat, index, 0)
        for inside, outside in ((lines[:-1], lines[1:]), (lines[1:], lines[:-1])):
            at = is_zero[outside] & (densities[inside] > _NEGLIGIBLE)
            highest = np.argsort(-densities[inside[at]])[:_CLIFFS]
            pairs.append(np.stack([inside[at][highest], outside[at][highest]]))
    high, low = map(grid.points, np.hstack([np.empty((2, 0), dtype=int), *pairs]))
    if len(high):
        for _ in range(12):
            middle = (high + low) / 2
            is_over = np.isneginf(grid.function(middle))[:, None]
            high, low = np.where(is_over, high, middle), np.where(is_over, middle, low)
        is_sheer = grid.function(high) - grid.log_total > np.log(_NEGLIGIBLE)
        high, low = high[is_sheer], low[is_sheer]
    return layout.values(high), layout.values(low)
