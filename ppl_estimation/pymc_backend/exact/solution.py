"""The posterior of one block of scalars, and of a whole model as the product of its blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array, Values
from .analysis.snapshot import Snapshot
from .blocks import Places
from .linear_gaussian import Conditional, LinearGaussian
from .mixtures import Mixtures
from .quadrature.integration import Quadrature
from .quadrature.transforms import Scalar, repeated

_BLURRED = 0.01
"""A Gaussian with more rounding error than this cannot score a draw."""


class Solution(NamedTuple):
    """A posterior as a grid for some variables, and a Gaussian for the rest given those."""

    model: Snapshot
    held: Values
    method: str
    log_total: float
    error: float
    quadrature: Quadrature | None = None
    block: LinearGaussian | None = None
    fixed: Conditional | None = None
    mixtures: Mixtures | None = None

    def sample(self, size: int, rng: np.random.Generator, spread: Any = 1.0) -> dict[str, Array]:
        """Draw the inputs. The Gaussians' deviations are multiplied by ``spread``."""
        inputs = self.quadrature.sample(size, rng) if self.quadrature else {}
        if block := self.block:
            vectors = spread * rng.standard_normal((size, block.size))
            for rows, each, view in self._conditionals(inputs, vectors):
                drawn = each.means[:, None] + each.gaussians.colour(view)
                vectors[rows] = drawn.reshape(-1, block.size)
            inputs |= block.split(vectors)
        return inputs

    def scores(self, inputs: Values) -> dict[Scalar, Array]:
        """Return a normal score for each free scalar."""
        scores = self.quadrature.scores(inputs) if self.quadrature else {}
        if block := self.block:
            vectors, rng = block.join(inputs), np.random.default_rng(0)
            for rows, each, view in self._conditionals(inputs, vectors):
                whitened = each.gaussians.whiten(view - each.means[:, None])
                # Where floats cannot hold the Gaussian, only the scales can speak against a draw.
                blurred = ~(each.rounding < _BLURRED)
                whitened[blurred] = rng.standard_normal(whitened[blurred].shape)
                vectors[rows] = whitened.reshape(-1, block.size)
            for name, z in block.split(vectors).items():
                scores |= {(name, at): z[:, *at] for at in np.ndindex(z.shape[1:])}
        return scores

    def log_density(self, inputs: Values) -> Array:
        """Return the unnormalised log density as this solution has it."""
        if not self.block:
            return self.model.log_density(self._with_held(inputs))
        vectors = self.block.join(inputs)
        logs = np.empty(len(vectors))
        for rows, each, view in self._conditionals(inputs, vectors):
            squares = (each.gaussians.whiten(view - each.means[:, None]) ** 2).sum(axis=-1)
            logs[rows] = (
                (each.log_mass - each.gaussians.log_volume)[:, None] - squares / 2
            ).ravel()
        return logs

    def _with_held(self, inputs: Values) -> Values:
        return {**inputs, **repeated(self.held, len(next(iter(inputs.values()))))}

    def _conditionals(
        self, scales: Values, vectors: Array
    ) -> Iterator[tuple[slice, Conditional, Array]]:
        """Yield rows, their Gaussians, and their vectors as (Gaussian, draw, size)."""
        if self.fixed:
            yield slice(None), self.fixed, vectors[None]
        elif self.block:
            for each in self.block.given(self._with_held(scales), len(vectors)):
                yield each.rows, each, vectors[each.rows, None]


class Factor(NamedTuple):
    """The solution of one block, and where its entries are among the model's inputs."""

    solution: Solution
    places: Places

    def take(self, inputs: Values) -> dict[str, Array]:
        return {n: inputs[n].reshape(len(inputs[n]), -1)[:, at] for n, at in self.places.items()}


class Product:
    """A model's posterior, as independent factors."""

    def __init__(self, model: Snapshot, factors: list[Factor]) -> None:
        self.model, self.factors = model, factors
        solutions = [each.solution for each in factors]
        self.method = "; ".join(dict.fromkeys(each.method for each in solutions))
        self.log_total = sum(each.log_total for each in solutions)
        self.error = float(max(each.error for each in solutions))

    def without_gaussians(self, inputs: Values) -> dict[str, Array]:
        """Copy some inputs, with zero for each entry that is Gaussian given the rest."""
        result = {name: np.array(each, order="C") for name, each in inputs.items()}
        for solution, places in self.factors:
            for name in solution.block.slices if solution.block else ():
                result[name].reshape(len(result[name]), -1)[:, places[name]] = 0
        return result

    def sample(self, size: int, rng: np.random.Generator, spread: Any = 1.0) -> dict[str, Array]:
        inputs = {each.name: np.empty((size, *each.lower.shape)) for each in self.model.parameters}
        for solution, places in self.factors:
            drawn = solution.sample(size, rng, spread)
            for name, at in places.items():
                inputs[name].reshape(size, -1)[:, at] = drawn[name]
        return inputs

    def scores(self, inputs: Values) -> dict[tuple[str, int], Array]:
        """Return the normal scores, by variable and flat place."""
        return {
            (name, int(factor.places[name][at])): scores
            for factor in self.factors
            for (name, at), scores in factor.solution.scores(factor.take(inputs)).items()
        }

    def log_density(self, inputs: Values) -> Array:
        return np.sum([e.solution.log_density(e.take(inputs)) for e in self.factors], axis=0)
