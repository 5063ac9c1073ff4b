"""The automatic prior: shrinkage toward the pooled and a diagonal covariance.

Each mean is flat, and each covariance block of p columns is IW(p + 1 + t, t · target), whose mean
is target = (1 − a) · pooled + a · D. The strength t and the share a are not chosen but averaged
over, each pair weighted by how well it predicts the class of every row left out in turn.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from ..aliases import Array, Index, Mask
from ..gaussian.densities import log_gamma_ratio, whiten
from ..gaussian.patterns import split_by_pattern
from ..gaussian.shapes import Shape
from ..gaussian.stats import GaussianStats
from .class_posterior import BlockPrior
from .class_stats import FEW_ROWS, rows_for_prior
from .training import Training

STRENGTHS = np.geomspace(1, 4096, 9)
"""The grid of t, in rows. It runs from next to no shrinkage to more than ``FEW_ROWS`` can undo."""

SHARES = np.array([0.03, 0.1, 0.3, 0.6, 1.0])
"""The grid of a. It stops short of 0, so that the target is regular when the pooled one is not."""

_CELLS = 3, 3
"""Neighbouring pairs are merged into this many shares by this many strengths, to predict faster."""

_TEMPER = 0.5
"""Left-out rows are not independent evidence: every pair meets twice, each predicting the other."""

_MOST_RANGE = 4
"""A range is cut to this many times that within classes, lest one far class blur the others."""

_MOST_ENTRIES = 1 << 20
"""Covariances with more entries than this in all get one prior, to bound memory."""

_MOST_PATTERNS = 16
"""Rows with missing cells are left out in turn only if theirs is among the commonest patterns."""

_LEAST_WEIGHT = 1e-6
"""A prior with less is dropped: it costs a pass over the rows, and moves no probability more."""

_BLOCK_CELLS = 1 << 18
"""Rows are left out in blocks whose arrays take 2 MB, which trades calls against cache misses."""


class WeightedRows(NamedTuple):
    """Rows (n, d), the index of each one's class, and their weights."""

    values: Array
    classes: Index
    weights: Array

    def take(self, which: Mask | Index | slice) -> "WeightedRows":
        return WeightedRows(self.values[which], self.classes[which], self.weights[which])


class AutomaticPrior:
    """The weight of each pair of share and strength, for one data set."""

    def __init__(self, training: Training, groups: Sequence[GaussianStats]) -> None:
        self.training = training
        rows = kept_rows(training, rows_for_prior(training.stats.count, len(groups)))
        self.model = model = Shrinkage(groups, training.shape, rows)
        # A shared covariance is the pooled one, and would learn nothing by shrinking toward itself.
        self.shares = SHARES[-1:] if model.tied else SHARES
        rows = rows.take(~np.isnan(rows.values).any(axis=1) & self._can_leave(rows))
        scores = np.array([model.left_out_score(share, rows) for share in self.shares])
        self.weights = special.softmax(_TEMPER * scores)

    def _can_leave(self, rows: WeightedRows) -> Mask:
        return self.model.counts[rows.classes] > rows.weights.clip(max=1)

    def priors(self) -> list[tuple[float, BlockPrior]]:
        """Return the priors to average over, with weights that add up to 1."""
        few = self.training.stats.count <= FEW_ROWS and self.model.scatters.size <= _MOST_ENTRIES
        cells = [
            np.array_split(np.arange(size), min(size, count if few else 1))
            for size, count in zip(self.weights.shape, _CELLS, strict=True)
        ]
        priors = []
        for down, across in product(*cells):
            cell = self.weights[np.ix_(down, across)]
            if (weight := cell.sum()) > _LEAST_WEIGHT:
                share = np.exp(cell.sum(axis=1) @ np.log(self.shares[down]) / weight)
                strength = np.exp(cell.sum(axis=0) @ np.log(STRENGTHS[across]) / weight)
                priors.append((weight, self.model.prior(share, strength)))
        total = sum(weight for weight, _ in priors)
        return [(weight / total, prior) for weight, prior in priors]

    def left_out(self, rows: WeightedRows) -> tuple[Array, Mask]:
        """Return log likelihoods (k, n), up to a term for each row, and the rows that have any."""
        logs = np.zeros((len(self.model.counts), len(rows.classes)))
        done, can_leave = np.zeros(len(rows.classes), dtype=bool), self._can_leave(rows)
        share = np.exp(self.weights.sum(axis=1) @ np.log(self.shares))
        patterns = [each for each in split_by_pattern(rows.values) if each[0]]
        patterns.sort(key=lambda each: -rows.weights[each[1]].sum())
        for pattern, index in patterns[:_MOST_PATTERNS]:
            if (index := index[can_leave[index]]).size:
                own = rows.take(index)._replace(values=rows.values[index[:, None], pattern])
                blocks = self.model.marginal(list(pattern)).left_out_logs(share, own)
                each = special.log_softmax(np.hstack([found for _, found in blocks]), axis=0)
                logs[:, index] = special.logsumexp(each, axis=2, b=self.weights.sum(axis=0))
                done[index] = True
        return logs, done


def kept_rows(training: Training, most: int | None = None) -> WeightedRows:
    """Gather the first rows of every class, in the numeric columns that are used."""
    groups = training.groups
    return WeightedRows(
        np.vstack([group.rows[:most, training.used] for group in groups]),
        np.repeat(np.arange(len(groups)), [len(group.rows[:most]) for group in groups]),
        np.hstack([group.weights[:most] for group in groups]),
    )


class Shrinkage:
    """The family of priors for one data set."""

    def __init__(self, groups: Sequence[GaussianStats], shape: Shape, rows: WeightedRows) -> None:
        self.counts = np.array([group.n for group in groups], dtype=float)
        self.means = np.array([group.mean for group in groups])
        self.scatters = shape.tie(np.array([shape.split(group.scatter) for group in groups]))
        self.gained = shape.tie((self.counts - 1).clip(min=0))
        self.tied = len(self.scatters) < len(groups)
        self.divisor = max(self.counts.sum() - len(groups), self.counts.sum() / 2)
        self.pooled = self.scatters.sum(axis=0) / self.divisor
        self.shape, self.diagonal = shape, self._diagonal(rows)

    def marginal(self, at: list[int]) -> "Shrinkage":
        """Keep the columns at these positions."""
        part = copy(self)
        part.means = self.means[:, at]
        part.scatters, part.pooled, part.diagonal = (
            self.shape.split(self.shape.join(blocks)[..., at, :][..., at])
            for blocks in (self.scatters, self.pooled, self.diagonal)
        )
        return part

    def _diagonal(self, rows: WeightedRows) -> Array:
        """Return D: the columns' squared ranges, scaled as a whole to the pooled variances.

        A range, unlike a variance, does not take a column that is seldom far from its usual value
        for a very precise one.
        """
        variances = np.diagonal(self.pooled, axis1=1, axis2=2).ravel()
        centres = self.means[rows.classes]
        values = np.where(np.isnan(rows.values), centres, rows.values)
        # The rows kept may be only a few, so the statistics of all rows set a floor.
        least = 2 * np.sqrt(variances)
        within = np.maximum(np.ptp(values - centres, axis=0), least)
        whole = np.maximum(np.ptp(np.vstack([values, self.means]), axis=0), least)
        squares = np.where(within > 0, np.minimum(whole, _MOST_RANGE * within), whole) ** 2
        # Where no class has two rows, each is given the variance of a uniform over the range.
        scale = np.mean(variances / squares) or 1 / 12
        return (
            scale
            * squares.reshape(self.pooled.shape[:2])[..., None]
            * np.eye(self.pooled.shape[-1])
        )

    def _target(self, share: float) -> Array:
        return (1 - share) * self.pooled + share * self.diagonal

    def prior(self, share: float, strength: float) -> BlockPrior:
        """Return the prior for one value of a and of t."""
        nu = self.pooled.shape[-1] + strength
        return BlockPrior(self.means[0], 0.0, nu, strength * self._target(share))

    def left_out_score(self, share: float, rows: WeightedRows) -> Array:
        """Return Σ log P(class | row, the other rows) for each of ``STRENGTHS``.

        The classes are as likely beforehand as they are common among ``rows``.
        """
        score = np.zeros(len(STRENGTHS))
        frequencies = np.bincount(rows.classes, rows.weights, len(self.counts))[:, None, None]
        for block, logs in self.left_out_logs(share, rows) if len(rows.values) else ():
            with np.errstate(divide="ignore"):
                logs = special.log_softmax(logs + np.log(frequencies), axis=0)
            score += block.weights @ logs[block.classes, np.arange(len(block.classes))]
        return score

    def left_out_logs(
        self, share: float, rows: WeightedRows
    ) -> Iterator[tuple[WeightedRows, Array]]:
        """Yield blocks of complete rows, with their densities (k, n, t) given all other rows.

        In a basis where the target is the identity and a scatter is diagonal, every strength is
        done at once.
        """
        whitener = whiten(self._target(share))[0]
        values, vectors = np.linalg.eigh(whitener @ self.scatters @ whitener.mT)
        basis, inverses = whitener.mT @ vectors, 1 / (values.clip(min=0)[..., None] + STRENGTHS)
        step = max(_BLOCK_CELLS // (self.means.size * len(STRENGTHS)), 32)
        for start in range(0, len(rows.values), step):
            block = rows.take(slice(start, start + step))
            yield block, self._left_out_densities(share, block, basis, inverses)

    def _left_out_densities(
        self, share: float, rows: WeightedRows, basis: Array, inverses: Array
    ) -> Array:
        """Return log predictive densities (k, n, t), up to terms that all classes have.

        Leaving a row out takes one multiple of uuᵀ, for its residual u, from its own class's
        scatter and another from the pooled one. Sherman and Morrison's formula does both.
        """
        (k, _), (b, p, _) = self.means.shape, self.pooled.shape
        removed, counts = rows.weights.clip(max=1), self.counts[rows.classes]
        stretch = counts / (counts - removed)
        # The axes are class, block, strength (or column, until that is summed over) and row.
        own = (rows.classes == np.arange(k)[:, None])[:, None, None, :]
        loses_row, strengths = own | self.tied, STRENGTHS[:, None]
        times = np.multiply if p == 1 else np.matmul

        def rotate(gaps: Array) -> Array:
            return times(basis.mT, gaps.reshape(len(gaps), b, p, -1))

        u = rotate((rows.values - self.means[rows.classes]).T.copy()[None])
        v = np.where(own, u * stretch, rotate(rows.values.T.copy() - self.means[:, :, None]))
        multiple = removed * stretch * (loses_row + strengths * (1 - share) / self.divisor)
        left = (1 - multiple * times(inverses.mT, u * u)).clip(min=np.finfo(float).eps)
        squares = times(inverses.mT, v * v) + multiple * times(inverses.mT, u * v) ** 2 / left

        widening = 1 + 1 / (self.counts[:, None, None, None] - own * removed)
        df = strengths + 2 + self.gained[:, None, None, None] - loses_row * removed
        constant = log_gamma_ratio(df / 2, p / 2) - p / 2 * np.log(widening)
        log_det = np.log(left).sum(axis=1) - np.log(inverses).sum(axis=(1, 2))[..., None]
        tails = np.log1p(squares / widening).sum(axis=1)
        return (b * constant[:, 0] - (log_det + (df[:, 0] + p) * tails) / 2).mT
