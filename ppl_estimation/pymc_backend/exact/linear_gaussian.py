"""The variables that are jointly Gaussian once the others, the scales, are held fixed."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt

from ...aliases import Array, Index, Mask, Values
from ..graph.evaluator import Evaluator, batches, measure
from ..graph.nodes import Tensor, rebuild
from .gaussians import Gaussians, split_core
from .graph.degree import degree
from .graph.snapshot import Parameter, Snapshot
from .limits import LARGEST_ROUNDING

Moments = Callable[[Values, int], tuple[Array, Array]]
"""Maps a batch of scales and its length to means and variances, which are NaN where unknown."""


def gaussian_parameters(model: Snapshot) -> list[Parameter]:
    """Choose the largest variables in which the log density is proved to be quadratic."""
    chosen: list[Parameter] = []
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

    def __init__(self, model: Snapshot, parameters: Sequence[Parameter]) -> None:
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
        self._slope = self._function(inputs, (None, None), [model.total, *gradients])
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

    def find_leaves(self, given: Values, count: int) -> None:
        """Learn from a few values of the scales which entries of the precision are zero."""
        linked = (self._multiply(given, count, np.eye(self.size)) != 0).any(axis=0)
        core, leaves = split_core(linked | linked.T)
        if len(leaves) > 2:
            self._core, self._leaves = core, leaves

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
                result = self._slope(given, means[:, None], size)[:, 0]
                height, gradient = result[:, 0], result[:, 1:]
                step = gaussians.solve(gradient)
                gain, means = (gradient * step).sum(axis=1) / 2, means + step
                rounding = gaussians.rounding * (1 + gain)
                if attempt == 0:
                    impossible = ~(height > -np.inf)
                elif not ((gain > 1) & (gaussians.rounding < LARGEST_ROUNDING)).any():
                    break
            log_mass = height + gain + gaussians.log_volume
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
