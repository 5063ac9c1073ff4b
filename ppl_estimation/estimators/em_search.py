"""EM with restarts, a MAP fit where ML collapses, and the choice of k by the BIC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.cluster import KMeans

from ..aliases import Index
from ..gaussian.em import Expectation, Parameters, Prior, Run, maximise, run_em
from ..gaussian.shapes import Shape
from ..gaussian.stats import summarise_rows
from .em_table import StandardTable

RULES = ("auto", "ml", "map")

_SCREENING_TOL = 1e-5
"""Every start is run to this gain for each row. Only the best goes on to the user's ``tol``."""

_START_ROWS = 5000
"""Starts are made from at most this many rows."""

_PATIENCE = 3
"""The search for k ends after this many in a row have failed to lower the BIC."""


class LatentModel(Protocol):
    """What sets a mixture and a hidden Markov model apart."""

    @property
    def table(self) -> StandardTable:
        """The rows."""

    def table_rows(self, k: int) -> int:
        """Count the rows of the table of probabilities."""

    def expect(self, parameters: Parameters) -> Expectation:
        """Do the E-step."""


class Candidate(NamedTuple):
    """The best fit that was found with ``k`` Gaussians. A degenerate one has a BIC of NaN."""

    k: int
    run: Run
    rule: str
    log_likelihood: float
    bic: float


def count_parameters(shape: Shape, k: int, dim: int, table_rows: int) -> int:
    """Count the free parameters of a model with ``k`` Gaussians."""
    return k * dim + shape.n_parameters(k, dim) + table_rows * (k - 1)


@dataclass(frozen=True)
class Search:
    """A model with its settings. The fit for one k does not depend on which others are tried."""

    model: LatentModel
    shape: Shape
    rule: str
    n_init: int
    max_iter: int
    tol: float
    seed: int

    def up_to(self, most: int) -> list[Candidate]:
        """Fit 1, 2, 3, ... Gaussians for as long as that might lower the BIC."""
        candidates: list[Candidate] = []
        for k in range(1, min(most, self.model.table.n) + 1):
            candidates.append(self.fit(k))
            if k - best_of(candidates).k >= _PATIENCE:
                break
        return candidates

    def fit(self, k: int) -> Candidate:
        """Fit ``k`` Gaussians from every start, and keep the best."""
        table = self.model.table
        dim = table.rows.shape[1]
        # Each of k Gaussians is expected to fill a k-th of the data's volume.
        prior = Prior(variance=k ** (-2 / dim))
        starts = list(self._starts(k, prior))
        if self.rule == "map":
            run, rule = self._best(starts, prior)[0], "map"
        else:
            (run, any_collapsed), rule = self._best(starts, None), "ml"
            if any_collapsed and self.rule == "auto":
                run, rule = self._rescue(run, self._best(starts, prior)[0])
        log_likelihood = float(run.expectation.log_likelihood + table.log_jacobian)
        size = count_parameters(self.shape, k, dim, self.model.table_rows(k))
        bic = np.nan if run.status == "degenerate" else size * np.log(table.n) - 2 * log_likelihood
        return Candidate(k, run, rule, log_likelihood, float(bic))

    def _best(self, starts: Sequence[Parameters], prior: Prior | None) -> tuple[Run, bool]:
        """Return the best run that did not collapse, if there is one, and whether any did."""
        runs = [self._run(start, prior, max(self.tol, _SCREENING_TOL)) for start in starts]
        runs.sort(key=lambda run: -run.history[-1])
        for index, run in enumerate(runs):
            if run.status == "converged" and self.tol < _SCREENING_TOL:
                runs[index] = run = self._run(run, prior, self.tol)
            if run.status != "degenerate":
                return run, any(each.status == "degenerate" for each in runs)
        return runs[0], True

    def _rescue(self, by_ml: Run, by_map: Run) -> tuple[Run, str]:
        """Take the MAP fit only if it beats every ML fit, and would collapse without its prior."""
        if _merit(by_ml) >= _merit(by_map):
            return by_ml, "ml"
        released = self._run(by_map.parameters, None, self.tol)
        return (by_map, "map") if released.status == "degenerate" else (released, "ml")

    def _run(self, start: Parameters | Run, prior: Prior | None, tol: float) -> Run:
        return run_em(self.model.expect, start, self.shape, prior, max_iter=self.max_iter, tol=tol)

    def _starts(self, k: int, prior: Prior) -> Iterator[Parameters]:
        """Yield the Gaussians of rough k-means partitions, alternately spread out and random."""
        rng, rows = np.random.default_rng([self.seed, k]), self.model.table.rows
        rows = rows[~np.isnan(rows).all(axis=1)]
        for attempt in range(self.n_init if k > 1 else 1):
            some = rows[rng.choice(len(rows), min(len(rows), max(_START_ROWS, k)), replace=False)]
            some = np.nan_to_num(some)
            # The jitter breaks ties the same way in any units, which rounding would not.
            labels: Index = KMeans(
                k,
                init="random" if attempt % 2 else "k-means++",
                n_init=1,
                max_iter=1 if attempt % 2 else 10,
                random_state=rng.integers(2**31),
            ).fit_predict(some + rng.normal(scale=1e-3, size=some.shape))
            groups = [summarise_rows(some[labels == label]) for label in range(k)]
            counts = np.tile([group.n for group in groups], (self.model.table_rows(k), 1))
            yield maximise(Expectation(np.nan, groups, counts), self.shape, prior)


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """Return the fit with the lowest BIC. A degenerate one is returned only if all are."""
    return min(candidates, key=lambda each: np.inf if np.isnan(each.bic) else each.bic)


def _merit(run: Run) -> float:
    return -np.inf if run.status == "degenerate" else run.expectation.log_likelihood
