"""A closed form that is only a function, made into a posterior by running a reference on it."""

from collections.abc import Mapping

import numpy as np

from ...aliases import Array, Distribution, Seed, Values
from ...errors import InputError
from ...targets.exact import ExactPosterior, Scores
from ...targets.log_density import FunctionDensity, LogDensity
from ...targets.variables import Variables
from ..density.reference import reference_from
from ..exact.adapters import Estimated


class SampledForm(ExactPosterior):
    """Its density is the user's own, up to a constant. Its marginals have sampling error."""

    log_evidence = None

    def __init__(
        self, given: LogDensity, variables: Variables, starts: Values, seed: int | None
    ) -> None:
        whole = [name for name in variables if (starts[name] == starts[name].round()).all()]
        self._density = density = FunctionDensity(given, variables, whole)
        self.reference, points = reference_from(density, density.unconstrain(starts), seed)
        if not len(points):
            raise InputError("closed_form is -inf wherever the model's posterior was sampled")
        self._draws: Mapping[str, Array] = density.constrain(points)

    @property
    def variables(self) -> Variables:
        return self._density.variables

    def marginal(self, name: str) -> Distribution:
        self.variables.require(name)
        worth = 1e-9 if self.reference.doubts else self.reference.moments.centre_error.max() ** -2
        return Estimated(lambda: self._draws[name], self.variables[name], worth)

    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        count = len(next(iter(self._draws.values())))
        rows = np.random.default_rng(seed).choice(count, size, replace=size > count)
        return {name: each[rows] for name, each in self._draws.items()}

    def log_density(self, values: Values) -> Array:
        return self._density.of_values(values)

    def scores(self, values: Values) -> Scores:
        raise InputError("a LogDensity has no normal scores")
