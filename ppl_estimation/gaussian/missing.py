"""EM for one Gaussian on rows with missing cells, from their statistics alone."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..errors import InputError
from ..validation import column_name
from .densities import whiten
from .em import Expectation, Parameters, Prior, Run, Status, run_em
from .linalg import symmetrise
from .patterns import PatternStats
from .shapes import Shape
from .stats import GaussianStats, unchecked_stats

MAX_ITER = 10_000
"""EM converges linearly: this settles ten digits even if 99.7% of the information is missing."""
TOL = 1e-20
"""The gain is the square of a step, so this settles about ten digits of each parameter."""

_RIDGE, _RIDGE_ITERATIONS = 1e-8, 200
"""What is added to each standardised variance to let EM go on past a collapse, and for how long."""


class Completion(NamedTuple):
    """The expected statistics of the complete table, and how EM reached them."""

    stats: GaussianStats
    history: Array
    status: Status


class _Padded(NamedTuple):
    """The statistics of p patterns as stacked arrays, with zeros for the missing cells."""

    present: Array
    counts: Array
    means: Array
    scatters: Array

    def expect(self, parameters: Parameters) -> Expectation:
        """Do the E-step. Filling in is linear, so it maps each pattern's mean and scatter."""
        (mean,), (cov,), _ = parameters
        identity, missing = np.eye(len(mean)), 1 - self.present
        # A missing column stands in as an independent one of variance 1, which changes nothing.
        white, half_log_dets = whiten(cov * _outer(self.present) + identity * missing[:, None])
        white *= self.present[:, None]
        gaps = ((self.means - mean) * self.present)[..., None]
        moments = self.scatters + self.counts[:, None, None] * gaps * gaps.mT
        constants = 2 * half_log_dets + self.present.sum(axis=1) * np.log(2 * np.pi)
        log_likelihood = -(self.counts @ constants + np.sum(white @ moments * white)) / 2

        explained = missing[..., None] * (cov @ white.mT)
        fill = explained @ white + identity * self.present[:, None]
        unexplained = cov * _outer(missing) - explained @ explained.mT
        filled, n = (fill @ gaps)[..., 0], self.counts.sum()
        shift = self.counts @ filled / n
        scatter = np.sum(fill @ self.scatters @ fill.mT, axis=0)
        scatter += np.tensordot(self.counts, unexplained + _outer(filled - shift), axes=1)
        group = unchecked_stats(n, mean + shift, symmetrise(scatter))
        return Expectation(float(log_likelihood), [group], np.array([[n]]))


def complete(
    stats: PatternStats, shape: Shape, max_iter: int = MAX_ITER, tol: float = TOL
) -> Completion:
    """Run EM. Its cost depends on the number of patterns, and not on the number of rows.

    A constant column is filled with its one value and takes no part in EM. The statistics of a
    degenerate fit are singular.
    """
    table = pad(stats)
    weights = table.counts[:, None] * table.present
    counts = weights.sum(axis=0)
    for index in np.flatnonzero(counts == 0).tolist():
        raise InputError(f"{column_name(stats.columns, index)} has no values; leave it out")
    # Measured from a value of its own, a constant column has a spread of exactly zero.
    centre = table.means[weights.argmax(axis=0), np.arange(stats.dim)]
    centre += np.sum(weights * (table.means - centre), axis=0) / counts
    gaps = (table.means - centre) * table.present
    scale = np.sqrt((np.einsum("pii->i", table.scatters) + np.sum(weights * gaps**2, 0)) / counts)

    varying = np.flatnonzero(scale)
    if not varying.size:
        constant = unchecked_stats(stats.n, centre, np.zeros((stats.dim,) * 2), stats.columns)
        return Completion(constant, np.empty(0), "degenerate")
    to_standard = np.eye(stats.dim)[:, varying] / scale[varying]
    standard = _Padded(
        table.present[:, varying],
        table.counts,
        gaps @ to_standard,
        to_standard.T @ table.scatters @ to_standard,
    )
    start = Parameters(np.zeros((1, varying.size)), np.eye(varying.size)[None], np.ones((1, 1)))
    run = run_em(standard.expect, start, shape, max_iter=max_iter, tol=tol)

    (fitted,) = run.expectation.groups
    if run.status == "degenerate":
        fitted = _past_collapse(standard, run, shape)
    fitted = fitted.project(np.diag(scale)[varying])
    return Completion(
        unchecked_stats(stats.n, centre + fitted.mean, fitted.scatter, stats.columns),
        np.array(run.history) - counts[varying] @ np.log(scale[varying]),
        run.status if scale.all() else "degenerate",
    )


def _past_collapse(table: _Padded, run: Run, shape: Shape) -> GaussianStats:
    """Let the other directions converge after one has collapsed, and then flatten that one.

    A column that is the sum of two others collapses at once, before any cell is properly filled.
    """
    ridge = Prior(_RIDGE * table.counts.sum(), kappa=0, rows=0)
    run = run_em(table.expect, run.parameters, shape, ridge, max_iter=_RIDGE_ITERATIONS, tol=TOL)
    (stats,) = run.expectation.groups
    values, vectors = np.linalg.eigh(stats.scatter)
    values[values <= max(values[0], 100 * ridge.variance)] = 0
    return unchecked_stats(stats.n, stats.mean, symmetrise(vectors * values @ vectors.T))


def pad(stats: PatternStats) -> _Padded:
    """Stack the statistics of the patterns."""
    size, dim = len(stats.parts), stats.dim
    table = _Padded(*map(np.zeros, [(size, dim), (size,), (size, dim), (size, dim, dim)]))
    for index, (pattern, part) in enumerate(stats.parts.items()):
        at = np.array(pattern)
        table.present[index, at] = 1
        table.counts[index] = part.n
        table.means[index, at] = part.mean
        table.scatters[index, at[:, None], at] = part.scatter
    return table


def _outer(vectors: Array) -> Array:
    return vectors[:, :, None] * vectors[:, None, :]
