"""What calibration needs of a model: to simulate data, to fit them, and their likelihood."""

from typing import Any, Protocol

import numpy as np

from ...aliases import Array, Values
from ...conjugate.family import Conjugate
from ...conjugate.likelihood import Observations
from ...conjugate.operations import likelihood_of
from ...errors import InputError
from ...targets.model import REFIT_CHAINS, Chains, Simulator
from ...targets.variables import Variables
from ..subject import as_model


class Experiment(Protocol):
    """A generative model. It is small until it is used, so that it can be sent to a worker."""

    @property
    def variables(self) -> Variables:
        """The parameters."""

    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        """Start a stream of simulations."""

    def fit(self, data: Any, draws: int, seed: int) -> Chains:
        """Return the built-in sampler's draws and statistics."""

    def log_likelihood(self, values: Values, data: Any) -> Array:
        """Return the log-likelihood at each draw, up to a constant."""


def as_experiment(model: Any, rows: Any) -> Experiment:
    """Check the arguments of ``calibrate`` that say what to simulate."""
    if isinstance(model, Conjugate):
        return _OfFamily(model, rows)
    experiment = as_model(model)
    if rows is not None:
        raise InputError("rows is for the conjugate families; a pm.Model has its own shapes")
    return experiment


class _OfFamily:
    def __init__(self, prior: Conjugate, rows: Any) -> None:
        if not prior.is_proper:
            raise InputError("calibration draws from the prior, so the prior must be proper")
        self._prior, self.variables = prior, prior.variables
        self._likelihood = likelihood_of(prior)
        self._design = self._likelihood.design(rows)

    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        rng = np.random.default_rng(seed)

        def simulate() -> tuple[Values, Any]:
            truth = self._prior.sample(1, rng)
            (outcomes,) = self._likelihood.simulate(truth, self._design, rng)
            return truth, self._likelihood.as_data(Observations(self._design, outcomes))

        return simulate

    def fit(self, data: Any, draws: int, seed: int) -> Chains:
        from ...pymc_backend.conjugate.sampling import sample_arrays

        return sample_arrays(self._prior, data, draws=draws, chains=REFIT_CHAINS, seed=seed)

    def log_likelihood(self, values: Values, data: Any) -> Array:
        rows = self._likelihood.from_data(data)
        # Labels and counts repeat, so each distinct row is evaluated once.
        _, first, counts = np.unique(np.hstack(rows), axis=0, return_index=True, return_counts=True)
        distinct = Observations(rows.design[first], rows.outcomes[first])
        return np.sum(self._likelihood.log_density(values, distinct) * counts, axis=1)
