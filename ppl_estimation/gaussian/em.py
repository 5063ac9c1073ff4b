"""The one EM loop. A model supplies only its E-step.

One Gaussian, a mixture and a hidden Markov model all have k Gaussians and a table of
probabilities for choosing among them, so they share the M-step, the stopping rule and the test
for collapse. The loop expects columns that are centred and have a spread near 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..aliases import Array
from .densities import whiten
from .linalg import RANK_TOLERANCE, standardise
from .shapes import Shape
from .stats import GaussianStats, unchecked_stats

Status = Literal["converged", "out_of_iterations", "degenerate"]

_LEAST_PROBABILITY = 1e-100
"""EM can never leave a probability of exactly zero, and scaled recursions would divide by it."""

_LEAST_ROWS = 1e-6
"""A Gaussian with less weight than this has lost all its rows."""

_RESOLUTION = 1e-12
"""A standard deviation below this share of the values' size is that of a single point."""


class Parameters(NamedTuple):
    """Means (k, d), covariances (k, d, d) and a table (r, k) whose rows each sum to 1."""

    means: Array
    covs: Array
    probabilities: Array


class Expectation(NamedTuple):
    """What an E-step gives: weighted statistics for each Gaussian, and expected counts (r, k)."""

    log_likelihood: float
    groups: Sequence[GaussianStats]
    counts: Array


@dataclass(frozen=True)
class Prior:
    """A conjugate prior for standardised columns, whose mode the M-step finds.

    Each precision matrix is Wishart with d + 2 degrees of freedom and inverse scale
    ``variance`` · I. Each mean is N(0, cov / ``kappa``), and each row of probabilities is
    Dirichlet(2). The mode is taken in the precision, so the prior weighs two rows at any d.
    """

    variance: float
    kappa: float = 0.01
    rows: float = 2.0

    def added_to(self, group: GaussianStats) -> GaussianStats:
        """Return statistics whose ML estimate is the posterior mode."""
        zeros = np.zeros_like(group.scatter)
        merged = group + unchecked_stats(self.kappa, zeros[0], zeros)
        scatter = merged.scatter + self.variance * np.eye(group.dim)
        return unchecked_stats(group.n + self.rows, merged.mean, scatter)

    def log_density(self, parameters: Parameters) -> float:
        """Return the log density, up to a constant."""
        means, covs, probabilities = parameters
        white, half_log_dets = whiten(covs)
        squares = self.variance * np.sum(white**2)
        squares += self.kappa * np.sum((white @ means[..., None]) ** 2)
        return float(np.log(probabilities).sum() - self.rows * half_log_dets.sum() - squares / 2)


class Run(NamedTuple):
    """Where EM stopped, and why.

    ``parameters`` are never collapsed: a degenerate run holds the last ones before that.
    ``expectation`` is the E-step at those parameters. ``history`` has the objective at the start
    and after each iteration: the log-likelihood, plus the log prior if there is one.

    Pickled mixtures and hidden Markov models record this class by its name.
    """

    parameters: Parameters
    expectation: Expectation
    history: list[float]
    status: Status


def run_em(
    expect: Callable[[Parameters], Expectation],
    start: Parameters | Run,
    shape: Shape,
    prior: Prior | None = None,
    *,
    max_iter: int,
    tol: float,
) -> Run:
    """Alternate E- and M-steps, from fresh parameters or from where an earlier run stopped.

    It has converged when one iteration gains less than ``tol`` for each row, which does not
    depend on units. With ``tol=0`` it runs for all ``max_iter`` iterations.
    """

    def objective(parameters: Parameters, expectation: Expectation) -> float:
        return expectation.log_likelihood + (prior.log_density(parameters) if prior else 0.0)

    if isinstance(start, Run):
        parameters, expectation, history = start.parameters, start.expectation, [*start.history]
    else:
        parameters, expectation = start, expect(start)
        history = [objective(parameters, expectation)]

    last_gain = np.inf
    while len(history) <= max_iter:
        emptied = not prior and min(group.n for group in expectation.groups) < _LEAST_ROWS
        if emptied or has_collapsed(proposal := maximise(expectation, shape, prior)):
            return Run(parameters, expectation, history, "degenerate")
        gain = _gain(parameters, proposal, expectation)
        parameters, expectation = proposal, expect(proposal)
        history.append(objective(parameters, expectation))
        # Nearly collinear columns can leave more rounding error in each step than tol allows.
        only_rounding = last_gain <= gain < np.sqrt(tol) and history[-1] <= history[-2]
        if gain < tol or only_rounding:
            return Run(parameters, expectation, history, "converged")
        last_gain = gain
    return Run(parameters, expectation, history, "out_of_iterations")


def maximise(expectation: Expectation, shape: Shape, prior: Prior | None = None) -> Parameters:
    """Do the M-step. A row of the table that has no counts becomes uniform."""
    _, groups, counts = expectation
    if prior:
        groups, counts = [prior.added_to(group) for group in groups], counts + 1
    counts = counts + np.finfo(float).tiny
    probabilities = np.maximum(counts / counts.sum(axis=1, keepdims=True), _LEAST_PROBABILITY)
    means = np.array([group.mean for group in groups])
    return Parameters(means, shape.covariances(groups), probabilities)


def has_collapsed(parameters: Parameters) -> bool:
    """Tell whether a Gaussian has shrunk to a point or a plane, where likelihood has no bound."""
    variances = np.diagonal(parameters.covs, axis1=1, axis2=2)
    if not np.all(variances > (_RESOLUTION * (1 + np.abs(parameters.means))) ** 2):
        return True
    return bool(np.linalg.eigvalsh(standardise(parameters.covs)[0]).min() <= RANK_TOLERANCE)


def _gain(old: Parameters, new: Parameters, expectation: Expectation) -> float:
    """Return what the M-step gains for each row, to second order.

    It comes from the step and not from a difference of log-likelihoods, whose rounding would
    hide the last half of the parameters' digits.
    """
    white, _ = whiten(new.covs)
    of_means = np.sum((white @ (new.means - old.means)[..., None]) ** 2, axis=(1, 2))
    of_covs = np.sum((white @ (new.covs - old.covs) @ white.mT) ** 2, axis=(1, 2))
    of_table = np.sum((np.sqrt(new.probabilities) - np.sqrt(old.probabilities)) ** 2, axis=1)
    rows = np.array([group.n for group in expectation.groups])
    total = rows @ (of_means / 2 + of_covs / 4) + 2 * expectation.counts.sum(axis=1) @ of_table
    return float(total / rows.sum())
