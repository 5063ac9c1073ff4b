"""The categorical part of a classifier: a Dirichlet posterior for each class and column.

The prior of a column with L levels is worth t · L rows, shared out as the levels are in all classes
together. Its strength t is the average under the column's own evidence, so a column whose classes
look alike is shrunk until it has little say.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..aliases import Array, Index, Mask
from ..conjugate.dirichlet_categorical import DirichletCategorical
from ..names import find_levels
from .levels import LevelCounts, Texts

STRENGTHS = np.geomspace(0.5, 32, 7)
"""The values of t to average over: from Jeffreys's half a row for each level, by doubling."""

"""The grid of t, in rows for each level. It doubles from ½, the weight of Jeffreys's prior."""

POWERS = np.linspace(0.05, 1, 20)
"""The powers of a full row that are tried, from twenty parts that count as one to no discount."""
"""The grid of powers that temper the likelihood. At 1 the columns count as independent."""

_ML_ROWS = 1e-10
"""What ML adds to a class's counts, lest a row that every class rules out have no probabilities."""

Tables = Sequence[Array]
"""For each column, the log probability (k, levels) of each level in each class."""


@dataclass(frozen=True, eq=False)
class Category:
    """A column in use: its place among the categorical ones, its levels and counts (k, L)."""

    index: int
    levels: Sequence[str]
    counts: Array

    @classmethod
    def of(cls, index: int, column: LevelCounts, labels: Sequence[Any]) -> "Category":
        """Lay out the counts, with the levels in order."""
        levels, by_class = sorted(column.levels), column.counts or {}
        counts = [[by_class.get(label, {}).get(each, 0.0) for each in levels] for label in labels]
        return cls(index, levels, np.array(counts, dtype=float))

    @cached_property
    def _codes(self) -> dict[str | None, float]:
        return {None: np.nan} | {level: float(code) for code, level in enumerate(self.levels)}

    def encode(self, texts: Texts) -> tuple[Array, list[str]]:
        """Return each cell's level, with NaN if it is missing or new, and the new levels."""
        found = find_levels(self.levels, texts.levels)
        codes = np.append(np.where(found < 0, np.nan, found), np.nan)
        return codes[texts.codes], list(compress(texts.levels, found < 0))

    def codes(self, cells: NDArray[np.object_]) -> Array:
        """Encode cells that were counted."""
        return np.array([self._codes[cell] for cell in cells], dtype=float)

    @property
    def frequencies(self) -> Array:
        """The log of the ML estimate. A class with no values gets that of all together."""
        pooled = self.counts.sum(axis=0)
        counts = self.counts + _ML_ROWS * pooled / pooled.sum()
        return np.log(counts / counts.sum(axis=1, keepdims=True))

    @cached_property
    def prior_rows(self) -> float:
        """The number of rows that the prior is worth."""
        rows = STRENGTHS * len(self.levels)
        evidence = [
            _log_beta(alpha + self.counts).sum() - len(self.counts) * _log_beta(alpha)
            for alpha in np.outer(rows, self._centre)
        ]
        return float(np.exp(special.softmax(evidence) @ np.log(rows)))

    @property
    def _centre(self) -> Array:
        pooled = self.counts.sum(axis=0) + 1
        return pooled / pooled.sum()

    @cached_property
    def posteriors(self) -> list[DirichletCategorical]:
        """The posterior of each class."""
        prior = self.prior_rows * self._centre
        return [DirichletCategorical(prior + own, self.levels) for own in self.counts]

    @cached_property
    def predictive(self) -> Array:
        """The log of the posterior mean, which is also the mode of the log odds."""
        alpha = np.array([each.alpha for each in self.posteriors])
        return np.log(alpha / alpha.sum(axis=1, keepdims=True))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw log probabilities (size, k, L)."""
        draws = np.stack([each.sample(size, rng)["p"] for each in self.posteriors], axis=1)
        return np.log(draws.clip(min=np.finfo(float).tiny))

    def left_out(self, codes: Index, classes: Index, removed: Array) -> Array:
        """Return the log probability (k, n) of each counted cell, from all the others."""
        own = removed * (classes == np.arange(len(self.counts))[:, None])
        pooled, total = self.counts.sum(axis=0)[codes] - removed, self.counts.sum() - removed
        alpha = self.prior_rows * (pooled + 1) / (total + len(self.levels))
        sizes = self.counts.sum(axis=1, keepdims=True) - own + self.prior_rows
        return np.log((self.counts[:, codes] - own + alpha) / sizes)

    def recurs(self, codes: Array, removed: Array) -> Mask:
        """Tell which cells have a level that other rows have too."""
        pooled = np.append(self.counts.sum(axis=0), 0.0)
        return pooled[as_index(codes)] > removed * (1 + 1e-9)


def _log_beta(alpha: Array) -> Array:
    return special.gammaln(alpha).sum(axis=-1) - special.gammaln(alpha.sum(axis=-1))


def as_index(codes: Array) -> Index:
    """Turn codes into whole numbers, with -1 for NaN."""
    return np.where(np.isnan(codes), -1, codes).astype(np.intp)


class Discount(NamedTuple):
    """How far the parts of a row repeat each other's evidence.

    The parts are its numbers, taken together, and each of its categorical cells. The product of m
    parts' likelihoods is raised to 1 / (1 + ``overlap`` · (m − 1)), as the design effect discounts
    m correlated observations. So one part alone keeps its full weight.
    """

    categories: int
    overlap: float

    def powers(self, rows: Array) -> Array:
        """Return the power (n,) for rows that end with the codes of their levels."""
        present = ~np.isnan(rows)
        numbers, levels = np.hsplit(present, [rows.shape[1] - self.categories])
        return _powers(self.overlap, numbers.any(axis=1) + levels.sum(axis=1))


def _powers(overlap: float, parts: Index) -> Array:
    return 1 / (1 + overlap * (parts - 1).clip(min=0))


def best_overlap(evidence: Array, parts: Index, classes: Index, weights: Array) -> float:
    """Choose the overlap under which left-out log likelihoods (k, n) best predict the classes.

    The power of a row with every part has a prior that rises linearly, and as in Akaike's
    criterion any discount must gain a unit of log likelihood.
    """
    if (most := parts.max(initial=0)) < 2:
        return 0.0
    overlaps = (1 / POWERS - 1) / (most - 1)
    with np.errstate(divide="ignore"):
        log_priors = np.log(np.bincount(classes, weights, len(evidence)))[:, None]
    scores = np.log(POWERS) + (overlaps == 0)
    for at, overlap in enumerate(overlaps):
        logs = special.log_softmax(evidence * _powers(overlap, parts) + log_priors, axis=0)
        scores[at] += weights @ logs[classes, np.arange(len(classes))]
    return float(overlaps[scores.argmax()])
