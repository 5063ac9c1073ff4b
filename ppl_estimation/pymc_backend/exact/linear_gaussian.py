"""The variables that are jointly Gaussian once the others, the scales, are held fixed.

Their precision matrices are diagonal outside a dense core. In a hierarchy the groups are
independent given a few shared parameters. Those are the core and the groups are leaves, so a
factorisation takes time in proportion to the number of groups.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from scipy.linalg import lapack

from ...aliases import Array, Index, Mask, Values
from ..graph.evaluator import Evaluator, batches, measure
from ..graph.nodes import Tensor, rebuild
from .analysis.degree import degree
from .analysis.snapshot import FreeVariable, Snapshot
from .limits import EPSILON, LARGEST_ROUNDING

Moments = Callable[[Values, int], tuple[Array, Array]]
"""Maps a batch of scales and its length to means and variances, which are NaN where unknown."""


class Gaussians:
    """Centred Gaussians, factorised through the Schur complement of the leaves.

    Every array starts with the batch axis.

    Parameters
    ----------
    core, leaves : ndarray of int
        The indices of the two kinds of coordinate.
    rows : ndarray, shape (batch, core, all)
        The precision's rows for the core.
    diagonal : ndarray, shape (batch, leaves)
        The precision's diagonal for the leaves.

    Attributes
    ----------
    inflation : ndarray, shape (batch, all)
        Each variance over what it would be with all else fixed: infinite if it does not exist.
    """

    def __init__(self, core: Index, leaves: Index, rows: Array, diagonal: Array) -> None:
        self._core, self._leaves = core, leaves
        self._leaf_sd = diagonal**-0.5
        self._slopes = -rows[:, :, leaves] / diagonal[:, None]
        within = rows[:, :, core]
        core_diagonal = np.diagonal(within, axis1=1, axis2=2)
        reduced = within + self._slopes @ rows[:, :, leaves].mT
        self._whitener, self._root, singular = _factorise(reduced, core_diagonal)

        self.variances = self._join(
            (self._root**2).sum(axis=2),
            self._leaf_sd**2 + ((self._root.mT @ self._slopes) ** 2).sum(axis=1),
        )
        inflation = self.variances * self._join(core_diagonal, diagonal)
        self.inflation = np.where(inflation > 0, inflation, np.inf)
        self.rounding = np.where(singular, np.inf, EPSILON * self.inflation.sum(axis=1))
        sds = self._join(np.diagonal(self._root, axis1=1, axis2=2), self._leaf_sd)
        self.log_volume = np.log(np.sqrt(2 * np.pi) * sds).sum(axis=1)

    def _join(self, core: Array, leaves: Array) -> Array:
        joined = np.empty((*core.shape[:-1], len(self._core) + len(self._leaves)))
        joined[..., self._core], joined[..., self._leaves] = core, leaves
        return joined

    def colour(self, scores: Array) -> Array:
        """Turn independent scores of shape (batch, draws, all) into deviations from the mean."""
        core = scores[..., self._core] @ self._root.mT
        leaves = core @ self._slopes + scores[..., self._leaves] * self._leaf_sd[:, None]
        return self._join(core, leaves)

    def whiten(self, deviations: Array) -> Array:
        """Invert :meth:`colour`."""
        core = deviations[..., self._core]
        leaves = (deviations[..., self._leaves] - core @ self._slopes) / self._leaf_sd[:, None]
        return self._join(core @ self._whitener.mT, leaves)

    def solve(self, vectors: Array) -> Array:
        """Multiply one vector for each Gaussian by its covariance."""
        leaves = vectors[:, None, self._leaves]
        core = (vectors[:, None, self._core] + leaves @ self._slopes.mT) @ self._root
        return self.colour(self._join(core, leaves * self._leaf_sd[:, None]))[:, 0]


def _factorise(precisions: Array, diagonals: Array) -> tuple[Array, Array, Mask]:
    """Return lower-triangular W with WᵀW = precision, its inverse, and which ones are singular.

    A singular matrix is nudged, so that its factor still shows which directions are to blame.
    """
    whiteners, roots = np.empty_like(precisions), np.empty_like(precisions)
    singular = np.zeros(len(precisions), dtype=bool)
    for i, backwards in enumerate(precisions[:, ::-1, ::-1]):
        upper, singular[i] = lapack.dpotrf(backwards)
        if singular[i]:
            nudge = np.diag(1e-12 * np.abs(diagonals[i, ::-1]) + 1e-300)
            upper = lapack.dpotrf(backwards + nudge)[0]
        whiteners[i], roots[i] = upper[::-1, ::-1], lapack.dtrtri(upper)[0][::-1, ::-1]
    return whiteners, roots, singular


def split_core(linked: Mask) -> tuple[Index, Index]:
    """Choose many leaves, no two of them linked. Returns the core, never empty, and the leaves."""
    is_leaf = np.zeros(len(linked), dtype=bool)
    for index in np.argsort(linked.sum(axis=1), kind="stable")[:-1]:
        is_leaf[index] = not (linked[index] & is_leaf).any()
    return np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)


def gaussian_parameters(model: Snapshot) -> list[FreeVariable]:
    """Choose the largest variables in which the log density is proved to be quadratic."""
    chosen: list[FreeVariable] = []
    for candidate in sorted(model.parameters, key=lambda each: -each.freedom):
        inputs = [each.input for each in (*chosen, candidate)]
        if candidate.is_unbounded and degree([model.total], inputs) <= 2:
            chosen.append(candidate)
    return [each for each in model.parameters if each in chosen]


def conditional_work(model: Snapshot, size: int, coupled: int) -> int:
    """Return how many numbers it takes to find the Gaussian for one value of the scales."""
    return (coupled + 4) * (model.work + size)


class Conditional(NamedTuple):
    """The Gaussians for a batch of scales, and the log of their unnormalised integrals."""

    rows: slice
    gaussians: Gaussians
    means: Array
    log_mass: Array
    rounding: Array

    @property
    def known(self) -> Mask:
        return self.rounding < LARGEST_ROUNDING


class LinearGaussian:
    """The Gaussian variables, as one vector whose precision comes from the density's graph."""

    def __init__(self, model: Snapshot, parameters: Sequence[FreeVariable]) -> None:
        self.parameters, self._model = list(parameters), model
        self.scales = [each for each in model.parameters if each not in parameters]
        self._given = [*(each.input for each in self.scales), *model.held]
        ends = np.cumsum([each.freedom for each in parameters]).tolist()
        self.slices = {
            p.name: slice(e - p.freedom, e) for p, e in zip(parameters, ends, strict=True)
        }
        self.size = ends[-1]
        self._core: Index = np.arange(self.size)
        self._leaves: Index = np.arange(0)

        inputs = [each.input for each in parameters]
        gradients = pt.grad(model.total, inputs, disconnected_inputs="ignore")
        directions = [each.type() for each in inputs]
        along = pt.add(0.0, *((g * v).sum() for g, v in zip(gradients, directions, strict=True)))
        products = pt.grad(-along, inputs, disconnected_inputs="ignore")
        products = rebuild(products, {each: pt.zeros(each.type.shape) for each in inputs})
        self._gradient = self._function(inputs, (None, None), [model.total, *gradients])
        self._products = self._function(directions, (1, None), products)

    def _function(
        self, inputs: list[Tensor], batch: tuple[int | None, ...], outputs: list[Tensor]
    ) -> Callable[[Values, Array, int], Array]:
        """Return a map from scales and vectors (batch, several, size) to the outputs, joined."""
        scales = {each: () if each in self._model.held else (None, 1) for each in self._given}
        function = Evaluator(scales | dict.fromkeys(inputs, batch), outputs, may_compile=False)

        def call(given: Values, vectors: Array, count: int) -> Array:
            fixed = [
                given[e.name][:, None] if lead else given[e.name][0] for e, lead in scales.items()
            ]
            results = function(*fixed, *self.split(vectors).values())
            joined = np.concatenate([e.reshape(*e.shape[:2], -1) for e in results], axis=-1)
            return np.broadcast_to(joined, (count, *joined.shape[1:]))

        return call

    def split(self, vectors: Array) -> dict[str, Array]:
        """Cut vectors into the variables' inputs."""
        lead = vectors.shape[:-1]
        return {
            each.name: vectors[..., self.slices[each.name]].reshape(lead + each.input.type.shape)
            for each in self.parameters
        }

    def join(self, inputs: Values) -> Array:
        """Invert :meth:`split`."""
        return np.hstack([inputs[each.name].reshape(-1, each.freedom) for each in self.parameters])

    @property
    def coupled(self) -> int:
        return len(self._core)

    @property
    def work(self) -> int:
        return conditional_work(self._model, self.size, self.coupled)

    def sparse(self, given: Values, count: int) -> Self:
        """Return a copy that knows the precision's zeros, from a few values of the scales."""
        linked = (self._multiply(given, count, np.eye(self.size)) != 0).any(axis=0)
        core, leaves = split_core(linked | linked.T)
        block = copy(self)
        if len(leaves) > 2:
            block._core, block._leaves = core, leaves
        return block

    def _multiply(self, given: Values, count: int, directions: Array) -> Array:
        parts = batches(len(directions), max(1, count * self._model.work // 16))
        return np.hstack([self._products(given, directions[None, each], count) for each in parts])

    def _factorise(self, given: Values, count: int) -> Gaussians:
        core, leaves = self._core, self._leaves
        if leaves.size:
            directions = np.zeros((len(core) + 2, self.size))
            directions[np.arange(len(core)), core] = 1
            weights = np.random.default_rng(0).uniform(1, 2, len(leaves))
            directions[-2, leaves], directions[-1, leaves] = 1, weights
            products = self._multiply(given, count, directions)
            diagonal, again = products[:, -2, leaves], products[:, -1, leaves] / weights
            # The two differ if these scales link leaves that the earlier ones did not.
            if not (np.abs(again - diagonal) > 1e-11 * np.abs(diagonal)).any():
                return Gaussians(core, leaves, products[:, :-2], diagonal)
        rows = self._multiply(given, count, np.eye(self.size))
        return Gaussians(np.arange(self.size), leaves[:0], rows, np.empty((count, 0)))

    def given(self, scales: Values, count: int, work: int = 0) -> Iterator[Conditional]:
        """Yield the conditional distributions in batches, leaving room for further ``work``."""
        for rows in batches(count, max(self.work // 4, work)):
            given, size = (
                {e.name: scales[e.name][rows] for e in self._given},
                rows.stop - rows.start,
            )
            gaussians, means = self._factorise(given, size), np.zeros((size, self.size))
            # One Newton step would do, but for rounding when the mean is far from zero.
            for attempt in range(5):
                result = self._gradient(given, means[:, None], size)[:, 0]
                logp, gradient = result[:, 0], result[:, 1:]
                step = gaussians.solve(gradient)
                gain, means = (gradient * step).sum(axis=1) / 2, means + step
                rounding = gaussians.rounding * (1 + gain)
                if attempt == 0:
                    impossible = ~(logp > -np.inf)
                elif not ((gain > 1) & (gaussians.rounding < LARGEST_ROUNDING)).any():
                    break
            log_mass = logp + gain + gaussians.log_volume
            log_mass = np.where(rounding < LARGEST_ROUNDING, log_mass, np.nan)
            yield Conditional(
                rows, gaussians, means, np.where(impossible, -np.inf, log_mass), rounding
            )

    def log_mass(self, scales: Values) -> Array:
        """Return the log density of the scales, with the Gaussian variables integrated out."""
        count = len(scales[self.scales[0].name])
        return np.concatenate([np.empty(0), *(each.log_mass for each in self.given(scales, count))])

    def moments(self, scales: Values, count: int) -> tuple[Array, Array]:
        """Return the conditional means and variances of the vector."""
        means, variances = np.empty((2, count, self.size))
        for each in self.given(scales, count):
            means[each.rows] = np.where(each.known[:, None], each.means, np.nan)
            variances[each.rows] = each.gaussians.variances
        return means, variances

    def moments_of(self, affine: Tensor) -> Moments:
        """Return the like of :meth:`moments` for an expression that is affine in the vector."""
        function = self._function([each.input for each in self.parameters], (None, None), [affine])
        size = measure(self._model.inputs, [affine])
        (shape,), work = size.shapes, size.cost
        units = np.eye(self.size + 1, self.size, -1)[None]

        def moments(scales: Values, count: int) -> tuple[Array, Array]:
            means, variances = np.empty((2, count, int(np.prod(shape))))
            for each in self.given(scales, count, work * self.size // 4):
                given = {name: values[each.rows] for name, values in scales.items()}
                vectors = each.means[:, None] + each.gaussians.colour(
                    units.repeat(len(each.means), 0)
                )
                results = function(given, vectors, len(vectors))
                means[each.rows] = np.where(each.known[:, None], results[:, 0], np.nan)
                variances[each.rows] = ((results[:, 1:] - results[:, :1]) ** 2).sum(axis=1)
            return means, variances

        return moments
