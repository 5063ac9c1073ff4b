"""What calibration needs of a model: to simulate data, to fit them, and their likelihood."""

from typing import Any, Protocol

import numpy as np
from scipy import special

from ...aliases import Array, Values
from ...conjugate.dirichlet_categorical import DirichletCategorical
from ...conjugate.family import Conjugate
from ...conjugate.gamma_poisson import GammaPoisson
from ...conjugate.operations import aligned_rows, sufficient_statistics
from ...conjugate.regression import ConjugateRegression
from ...errors import InputError
from ...pymc_backend.conjugate.sampling import sample_arrays
from ...pymc_backend.model import read_model
from ...targets.model import REFIT_CHAINS, Chains, Simulator
from ...targets.variables import Variables
from ...validation import as_count, as_finite

_DEFAULT_ROWS = 20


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
    if isinstance(model, DirichletCategorical | GammaPoisson):
        return _OfDiscreteFamily(model, rows)
    if isinstance(model, Conjugate):
        return _OfFamily(model, rows)
    experiment = read_model(model)
    if rows is not None:
        raise InputError("rows is for the conjugate families; a pm.Model has its own shapes")
    return experiment


class _OfFamily:
    def __init__(self, prior: Conjugate, rows: Any) -> None:
        if not prior.is_proper:
            raise InputError("calibration draws from the prior, so the prior must be proper")
        self._prior, self.variables = prior, prior.variables
        self._design = None
        if isinstance(prior, ConjugateRegression):
            if np.ndim(rows) == 0:
                raise InputError("to calibrate a regression, give its matrix X as rows")
            self._design = as_finite(aligned_rows(prior, rows, "rows")[0], "rows")
            rows = len(self._design)
        self._rows = as_count(_DEFAULT_ROWS if rows is None else rows, "rows")

    def _moments(self, values: Values) -> tuple[Array, Array]:
        """Return the rows' means (draw, 1 or n, d), and a root (draw, d, d) of their covariance."""
        if self._design is not None:
            mean = (values["coef"] @ self._design.T)[..., None]
        else:
            mean = values["mu"].reshape(-1, 1, self._prior.dim)
        known = vars(self._prior) | dict(values)
        name = next(key for key in ("noise_sd", "noise_cov", "sigma2", "cov") if key in known)
        cov = np.square(known[name]) if name == "noise_sd" else known[name]
        return mean, np.linalg.cholesky(np.reshape(cov, (-1, mean.shape[-1], mean.shape[-1])))

    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        rng = np.random.default_rng(seed)

        def simulate() -> tuple[Values, Any]:
            truth = self._prior.sample(1, rng)
            (mean,), (root,) = self._moments(truth)
            rows = mean + rng.standard_normal((self._rows, len(root))) @ root.T
            x = rows if np.ndim(truth.get("mu", 0)) == 2 else rows[:, 0]
            return truth, x if self._design is None else (self._design, x)

        return simulate

    def fit(self, data: Any, draws: int, seed: int) -> Chains:
        return sample_arrays(self._prior, data, draws=draws, chains=REFIT_CHAINS, seed=seed)

    def log_likelihood(self, values: Values, data: Any) -> Array:
        rows = np.reshape(data if self._design is None else data[1], (self._rows, -1))
        mean, root = self._moments(values)
        white = (rows - mean) @ np.linalg.inv(root).mT
        log_scale = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return -np.sum(white**2, axis=(1, 2)) / 2 - self._rows * log_scale


class _OfDiscreteFamily(_OfFamily):
    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        rng = np.random.default_rng(seed)

        def simulate() -> tuple[Values, Any]:
            truth = self._prior.sample(1, rng)
            if isinstance(self._prior, DirichletCategorical):
                labels = np.array(self._prior.categories, dtype=object)
                return truth, rng.choice(labels, self._rows, p=truth["p"][0])
            return truth, rng.poisson(truth["rate"][0], self._rows)

        return simulate

    def log_likelihood(self, values: Values, data: Any) -> Array:
        summary = sufficient_statistics(self._prior, data)
        if "p" in values:
            return special.xlogy(summary.counts, values["p"]).sum(axis=-1)
        return special.xlogy(summary.events, values["rate"]) - summary.n * values["rate"]
