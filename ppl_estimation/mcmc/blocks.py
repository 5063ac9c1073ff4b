"""Block updates of a hyperparameter together with the coordinates that it holds in place.

A scale in a funnel cannot move unless its group effects shrink with it, nor an indicator unless
its coefficient does, nor a change point unless the means on either side do. For each of a grid of
the hyperparameter's values, Newton's method gives Laplace's approximation to those coordinates, and
a ``Jump`` carries them from one to another. Only the density is used, so any model is served.

References
----------
Knorr-Held and Rue (2002). On block updating in Markov random field models for disease mapping.
Scandinavian Journal of Statistics 29, 597–614.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from ..aliases import Array, Index, Mask
from .gradients import curvature
from .jumps import Jump, Laplace
from .metric import spread_of
from .pilot import Pilot

# These limits are a judgement of effort: the fits take no longer than the test that uses them.
_PROBED_DRAWS, _MOST_CANDIDATES, _MOST_SCALES = 16, 24, 6
_MOST_PARTNERS, _MOST_VALUES, _NEWTON_STEPS = 250, 400, 8
_BUDGET, _CALL = 1.5e9, 2e5
"""Arithmetic operations for all the fits, and what one call of the density counts as."""
_FEW = 40
"""With no more coordinates, all move together, which also serves partners of partners."""
_FUNNEL = 4.0
"""Curvature that grows by this factor halves the longest stable leapfrog step."""
_REACH = np.array([-4.0, 4.0])
"""How far a hyperparameter is probed, in sd: beyond all but one in 15,000 of Gaussian draws."""
_BINS = np.arange(-14, 14.1, 0.5)
"""A scale's grid, in the draws' sd. A neck's exponential tail can go on far beyond the draws."""
_NEGLIGIBLE = 12.0
"""A bin this far below the heaviest, in log mass, would not hold one draw in 100,000."""


@dataclass(frozen=True)
class BlockUpdates:
    """The kernels, by their hyperparameter's coordinate.

    Attributes
    ----------
    scales : the continuous coordinates on which the curvature along others depends much
    unfitted : the integers that may hold other coordinates in place, and have no kernel
    """

    jumps: dict[int, Jump]
    scales: list[int]
    unfitted: Mask


def block_updates(pilot: Pilot) -> BlockUpdates:
    """Find the scales and integers that hold other coordinates in place, and fit their kernels."""
    density = pilot.density
    jumps: dict[int, Jump] = {}
    unfitted = density.discrete & bool(len(pilot.free))
    if pilot.gradient is None:
        return BlockUpdates(jumps, [], unfitted)
    scales = _scales(pilot)
    movable = ~density.discrete
    movable[list(scales)] = False
    left = _BUDGET
    changes = np.mean(np.diff(pilot.chains, axis=1) != 0, axis=(0, 1))
    integers = [at for at in np.argsort(changes, kind="stable").tolist() if density.discrete[at]]
    for column in [*scales, *integers]:
        if left < 0:
            break
        if density.discrete[column]:
            edges = _integer_bins(pilot, column)
            partners = _shifted_by(pilot, column, edges)
            left -= 3 * _CALL
        else:
            edges, partners = _scale_bins(pilot, column), scales[column]
        if (partners & movable).any():
            columns = np.flatnonzero(movable if movable.sum() <= _FEW else partners & movable)
            gradient_cost = density.cost * (1 if pilot.has_gradient else 2 * len(pilot.free))
            work: float = len(edges) * len(columns) * (2 * gradient_cost + len(columns) ** 2)
            work = _NEWTON_STEPS * (work + 2 * _CALL) / 2
            if len(columns) > _MOST_PARTNERS or work > _BUDGET:
                continue
            left -= work
            if jump := _jump_along(pilot, column, edges, columns):
                jumps[column] = jump
        unfitted[column] = False
    return BlockUpdates(jumps, list(scales), unfitted)


def _probed(pilot: Pilot) -> Array:
    return pilot.points[:: len(pilot.points) // _PROBED_DRAWS + 1].copy()


def _gradients_at(pilot: Pilot, draws: Array, column: int, values: Array) -> Array:
    """Return the gradient (value, draw, size) at a few draws, with one coordinate set anew."""
    assert pilot.gradient is not None
    points = np.repeat(draws[None], len(values), axis=0)
    points[..., column] = values[:, None]
    flat = points.reshape(-1, points.shape[-1])
    gradients = np.full(flat.shape, np.nan)
    inside = pilot.density.log_density(flat) > -np.inf
    gradients[inside] = pilot.gradient(flat[inside])
    gradients[:, pilot.density.discrete] = gradients[:, column] = 0
    return gradients.reshape(points.shape)


def _scales(pilot: Pilot) -> dict[int, Mask]:
    """Find the coordinates on which the curvature along others depends much, and those others.

    Small variables are tried, and those coordinates that go most with the gradient's size.
    """
    assert pilot.gradients is not None
    sizes = np.concatenate(
        [np.full(n := p.stop - p.start, n) for p in pilot.density.slices.values()]
    )
    steepness = np.log(np.nan_to_num(np.abs(pilot.gradients[:, pilot.free_part])) + 1e-300).mean(1)
    standard = ((pilot.points - pilot.points.mean(axis=0)) / pilot.spread).clip(-4, 4)
    association = np.abs((steepness - steepness.mean()) @ standard)[pilot.free]
    candidates = pilot.free[np.lexsort([-association, sizes[pilot.free]])[:_MOST_CANDIDATES]]
    candidates = np.union1d(candidates, pilot.free[np.argsort(-association)[:_MOST_SCALES]])
    draws = _probed(pilot)
    scales: dict[int, Mask] = {}
    while len(candidates) and len(scales) < _MOST_SCALES:
        probes = [_probe_scale(pilot, draws, column) for column in candidates.tolist()]
        strengths = np.array([np.delete(growth, list(scales)).sum() for growth, _ in probes])
        if not strengths[best := strengths.argmax()]:
            break
        column = int(candidates[best])
        scales[column] = probes[best][1]
        # While a scale varies, its group effects seem to be scales of it and of each other.
        draws[:, column] = np.median(draws[:, column])
        candidates = candidates[(strengths > 0) & (candidates != column)]
    return scales


def _probe_scale(pilot: Pilot, draws: Array, column: int) -> tuple[Array, Mask]:
    """Return the log growth of curvature where that is large, and where the gradient changes."""
    low, middle, high = np.quantile(pilot.points[:, column], [0, 0.5, 1])
    values = np.array([middle, low, high, *(middle + pilot.spread[column] * _REACH)])
    gradients = _gradients_at(pilot, draws, column, values)
    spreads = np.subtract(*np.quantile(gradients, [0.75, 0.25], axis=1))
    growth = np.nan_to_num(spreads[1:] / spreads[0], nan=1, posinf=1).max(axis=0)
    changes = np.nan_to_num(np.abs(gradients[1:] - gradients[0]) / spreads[0]).max(axis=(0, 1))
    return np.where(growth > _FUNNEL, np.log(growth), 0), changes > 0.1


def _shifted_by(pilot: Pilot, column: int, edges: Array) -> Mask:
    """Mark the coordinates whose conditional mode an integer moves by about an sd, or more."""
    assert pilot.gradients is not None
    values = np.ceil(edges[np.unique(np.linspace(0, len(edges) - 2, 6).astype(int))])
    gradients = _gradients_at(pilot, _probed(pilot), column, values)
    changes = np.fmax.reduce(gradients) - np.fmin.reduce(gradients)
    usual = spread_of(np.nan_to_num(pilot.gradients[:: len(pilot.gradients) // 100 + 1]))
    return np.nan_to_num(changes).mean(axis=0) > usual / 2


def _inside(pilot: Pilot, column: int, values: Array) -> Mask:
    points = np.tile(pilot.chain_centres[0], (len(values), 1))
    points[:, column] = values
    return pilot.density.log_density(points) > -np.inf


def _integer_bins(pilot: Pilot, column: int) -> Array:
    """Divide an integer's support into equal runs of values, and return the edges between."""
    centre = pilot.chain_centres[0, column]
    # An unbounded count is followed no farther than its draws make plausible.
    reach = np.unique(np.geomspace(1, 2**16, 200).round())
    ends = []
    for steps in (-reach, reach):
        inside = _inside(pilot, column, centre + steps)
        if inside.all():
            ends.append(centre + np.sign(steps[0]) * np.ceil(20 + 10 * pilot.spread[column]))
        else:
            ends.append(centre + (steps[inside][-1] if inside.any() else 0))
    stride = np.ceil((ends[1] - ends[0] + 1) / _MOST_VALUES)
    return np.arange(ends[0], ends[1] + stride + 1, stride) - 0.5


def _scale_bins(pilot: Pilot, column: int) -> Array:
    """Return the edges of a grid. Towards an edge of the support, it is geometric."""
    centre = pilot.chain_centres[0, column]
    edges = centre + pilot.spread[column] * _BINS
    inside = np.flatnonzero(_inside(pilot, column, edges))
    parts = [edges[inside]]
    for last, beyond in ((inside[0], inside[0] - 1), (inside[-1], inside[-1] + 1)):
        if 0 <= beyond < len(edges):
            near, far = edges[last], edges[beyond]
            for _ in range(4):
                line = np.linspace(near, far, 32)
                at = max(int(_inside(pilot, column, line).sum()) - 1, 0)
                near, far = line[at], line[min(at + 1, len(line) - 1)]
            parts = [each[(each - centre) * (near - centre) <= 0] for each in parts]
            parts.append(far + (centre - far) * 0.75 ** np.arange(1, 25))
    return np.unique(np.concatenate(parts))


def _jump_along(pilot: Pilot, column: int, edges: Array, columns: Index) -> Jump | None:
    """Fit ``columns`` in each bin of a hyperparameter, and return the kernel between the bins."""
    is_integer = pilot.density.discrete[column]
    points = np.tile(pilot.chain_centres[0], (len(edges) - 1, 1))
    middles = (edges[:-1] + edges[1:]) / 2
    points[:, column] = np.floor(middles) if is_integer else middles
    values, roots = _newton(pilot, points, columns)
    regions = [
        Laplace(point, value, columns, root)
        if is_integer
        else Laplace(point, value, np.append(columns, column), linalg.block_diag(root, width))
        for point, value, root, width in zip(points, values, roots, np.diff(edges), strict=True)
    ]
    log_weights = np.array([each.log_weight for each in regions])
    is_drawn = np.histogram(pilot.points[:, column], edges)[0] > 0
    matters = is_drawn | is_integer | (log_weights > log_weights.max() - _NEGLIGIBLE)
    kept = np.flatnonzero(matters & np.isfinite(log_weights))
    if len(kept) < 2:
        return None
    index = np.full(len(edges) + 1, -1)
    index[kept + 1] = np.arange(len(kept))
    return Jump([regions[at] for at in kept], partial(_bin_of, column, edges, index))


def _bin_of(column: int, edges: Array, index: Index, points: Array) -> Index:
    return index[np.searchsorted(edges, points[:, column])]


def _newton(pilot: Pilot, points: Array, columns: Index) -> tuple[Array, Array]:
    """Maximise over some coordinates, in place. Return the maxima and the covariances' roots."""
    assert pilot.gradient is not None
    density, scale = pilot.density, pilot.spread[columns]
    values, roots = density.log_density(points), np.tile(np.eye(len(columns)), (len(points), 1, 1))
    active = np.flatnonzero(values > -np.inf)
    lengths = np.array([1, 0.3, 0.03, 1e-3])
    for _ in range(_NEWTON_STEPS):
        gradient, hessian = curvature(pilot.gradient, points[active], columns, np.diag(scale))
        is_finite = np.isfinite(hessian).all(axis=(1, 2)) & np.isfinite(gradient).all(axis=1)
        active, gradient = active[is_finite], gradient[is_finite]
        eigenvalues, vectors = np.linalg.eigh(hessian[is_finite])
        # Where the density is convex or flat, the floor keeps the approximation proper.
        precision = np.where(eigenvalues > 1e-12, eigenvalues, np.maximum(-eigenvalues, 1))
        roots[active] = vectors / np.sqrt(precision)[:, None] @ vectors.mT
        white = np.einsum("nij,nj->ni", roots[active], gradient)
        tried = np.repeat(points[None, active], len(lengths), axis=0)
        steps = np.einsum("nij,nj->ni", roots[active], white) * scale
        tried[..., columns] += lengths[:, None, None] * steps
        found = density.log_density(tried.reshape(-1, points.shape[1])).reshape(len(lengths), -1)
        best, rows = found.argmax(axis=0), np.arange(len(active))
        gains = found[best, rows] - values[active]
        points[active[gains > 0]] = tried[best, rows][gains > 0]
        values[active] += gains.clip(0)
        if not len(active := active[gains > 0.1]):
            break
    return values, scale[:, None] * roots
