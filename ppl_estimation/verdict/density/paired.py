"""Paired tests that draws look the same before and after they were moved."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ...aliases import Array, Index, Mask
from ..mcse import POWER, Batches
from ..ranks import column_blocks, rank_scores

_SHARES = {"centre": 0.27, "spread": 0.27, "tails": 0.12, "correlation": 0.15}
_SHARES |= {"dependence": 0.05, "density": 0.09, "mode": 0.05}
"""Each kind of test's share of alpha. Most goes to the two on which ``detectable_error`` rests."""
TAILS = np.array([0.01, 0.05, 0.95, 0.99])
_RARE = 10
"""Normal scores have this kurtosis if an integer takes its other values under 8% of the time."""
_MOST_PAIRED = {"correlation": 1000, "dependence": 200}
"""The scalars among which pairs are tested, at a cost that is quadratic in their number."""


class Sample(NamedTuple):
    """What is compared. Each array has the axes (chain, draw) first."""

    scalars: Array
    log_density: Array
    modes: Index
    """The mode that each draw lies in."""


class Change(NamedTuple):
    """For each of k series: its mean before less its mean after, and the error of that."""

    estimate: Array
    error: Array
    autocorrelation: Array
    """Between before and after. An error fades by about this factor, so only the rest shows."""

    @property
    def shown(self) -> Array:
        """The share of an error that shows as a change."""
        return np.maximum(1 - self.autocorrelation, 1e-3)


class PairedTests:
    """Paired t tests on batch means, under a weighted Bonferroni correction.

    Scalars are compared as normal scores of their ranks in both samples together, so no moment
    need exist and no wild draw can swamp a mean. A p-value below alpha rejects with an overall
    error rate of alpha.

    Parameters
    ----------
    times : each scalar's autocorrelation time before the moves
    shares : each scalar's share of the level

    References
    ----------
    Gandy and Scott (2020). Unit testing for MCMC and other Monte Carlo methods. arXiv:2001.06465.

    Wang, Kasprzak and Huggins (2023). A targeted accuracy diagnostic for variational
    approximations. AISTATS.
    """

    def __init__(self, before: Sample, after: Sample, times: Array, shares: Array) -> None:
        self._before, self._after, self._times, self.shares = before, after, times, shares
        self.batches = Batches.plan(len(before.modes), before.modes.shape[1], times.max())
        blocks = [self._of_scalars(each) for each in column_blocks(before.scalars)]
        self.centre, self.spread, self.tails = (
            Change(*np.concatenate(kind, axis=-1)) for kind in zip(*blocks, strict=True)
        )
        log_density = self._scores(before.log_density[..., None], after.log_density[..., None])
        modes = np.arange(max(before.modes.max(), after.modes.max()) + 1)
        members = [self.batches.split(each.modes[..., None] == modes) for each in (before, after)]
        self.membership = self._change(np.stack(members).astype(float), times.max())
        self.p_values = {
            "centre": self._corrected("centre", self.centre, shares),
            "spread": self._corrected("spread", self.spread, shares),
            "tails": self._corrected("tails", self.tails, shares / len(TAILS)),
            "density": self._corrected("density", self._change(log_density), 1),
            "mode": self._corrected("mode", self.membership, 1 / len(modes)),
        }

    def _scores(self, before: Array, after: Array) -> Array:
        """Return normal scores with the axes (before or after, batch, draw, k)."""
        pair = [np.moveaxis(self.batches.split(each), -1, 0) for each in (before, after)]
        return rank_scores(np.moveaxis(np.stack(pair, axis=1), 0, -1))

    def _scores_of(self, columns: slice | Index) -> Array:
        return self._scores(self._before.scalars[..., columns], self._after.scalars[..., columns])

    def _of_scalars(self, columns: slice) -> tuple[Change, Change, Array]:
        standardised = _standardised(scores := self._scores_of(columns))
        least = np.where(_is_rare(standardised), self._times.max(), np.nan)
        centre, spread = (self._change(each, least) for each in (standardised, scores**2))
        times = np.fmax(self._times[columns], least)
        tails = [
            self._change(((scores < edge) if edge < 0 else (scores > edge)).astype(float), times)
            for edge in special.ndtri(TAILS)
        ]
        return centre, spread, np.stack(tails, axis=1)

    def _change(self, series: Array, least_time: Array | float = np.nan) -> Change:
        """Compare series (before or after, batch, draw, k) by batch means.

        A region that is seldom visited understates its own autocorrelation, so for one the
        draws' part of the change is taken to have at least ``least_time``, unless that is NaN.
        """
        change, count = series[0] - series[1], self.batches.draws
        means, square = change.mean(axis=1), np.einsum("ijk,ijk->k", change, change) / count
        estimate = means.mean(axis=0)
        variance = np.einsum("hijk,hijk->k", series, series) / (2 * count)
        variance -= series.mean(axis=(0, 1, 2)) ** 2
        fresh = np.ones(len(square))
        np.divide(square - estimate**2, 2 * variance, fresh, where=variance > 1e-12)
        of_mean = self.batches.variance_of_mean(means.var(axis=0, ddof=1))
        time = 1 + np.maximum(least_time - 1, 0) * np.minimum(fresh, 1) / 2
        of_mean = np.fmax(of_mean, square * time / count)
        return Change(estimate, np.sqrt(np.maximum(of_mean, 0.1 * square / count)), 1 - fresh)

    def _corrected(self, kind: str, change: Change, shares: Array | float) -> Array:
        return np.minimum(self.uncorrected(change) / shares / _SHARES[kind], 1)

    def uncorrected(self, change: Change) -> Array:
        """Return the p-value of each change, as if it were the only one tested."""
        return self.batches.p_value(change.estimate / np.maximum(change.error, 1e-300))

    @cached_property
    def pairs(self) -> dict[str, tuple[float, tuple[int, int]]]:
        """The corrected p-value and the columns of the worst pair, for each kind of dependence."""
        columns = np.argsort(-self.shares, kind="stable")[: _MOST_PAIRED["correlation"]]
        if len(columns) < 2:
            return {}
        scores = _standardised(self._scores_of(columns)).astype(np.float32)
        sizes = np.abs(few := scores[..., : _MOST_PAIRED["dependence"]])
        sizes -= sizes.mean(axis=(0, 1, 2))
        factors = {
            "correlation": (scores, scores),
            "dependence": (sizes, np.concatenate([few, sizes], axis=-1)),
        }
        is_rare = _is_rare(scores)
        worst = {kind: self._worst_pair(kind, *pair, is_rare) for kind, pair in factors.items()}
        return {k: (p, (int(columns[i]), int(columns[j]))) for k, (p, i, j) in worst.items()}

    def _worst_pair(
        self, kind: str, left: Array, right: Array, is_rare: Mask
    ) -> tuple[float, int, int]:
        """Test the change in the mean product of every pair, by matrix products for each batch."""
        count, total, squares = left.shape[-1], np.zeros(1), np.zeros(1)
        rows = [each.reshape(-1, each.shape[-1]) for each in (left, right)]
        pooled = rows[0].T @ rows[1] / len(rows[0])
        step = max((1 << 18) // pooled.size, 1)
        for start in range(0, self.batches.count, step):
            before, after = left[:, start : start + step].mT @ right[:, start : start + step]
            change = (before - after) / self.batches.length
            if left is right:
                # Less what the two spreads explain, which would drown a strong correlation.
                own = np.diagonal(change, axis1=1, axis2=2) / 2
                change = change - pooled * (own[:, :, None] + own[:, None, :])
            total, squares = total + change.sum(axis=0), squares + np.sum(change**2, axis=0)
        mean = total / self.batches.count
        variance = np.maximum(squares - total * mean, 0) / (self.batches.count - 1) + 1e-10
        if (is_rare := is_rare[:count]).any():
            # Two rare values may never meet, and then the batches show none of their variance.
            independent = np.outer(*(np.mean(each**2, axis=0) for each in rows))
            least = independent * (1 + self._times.max()) / self.batches.length
            has_rare = is_rare[:, None] | np.resize(is_rare, least.shape[1])
            variance = np.maximum(variance, np.where(has_rare, least, 0))
        t = np.abs(mean) / np.sqrt(self.batches.variance_of_mean(variance))
        t[np.arange(count)[:, None] == np.arange(t.shape[1]) % count] = 0
        first, second = np.unravel_index(t.argmax(), t.shape)
        tests = t.size // (2 if left is right else 1)
        p_value = float(self.batches.p_value(t[first, second])) * tests / _SHARES[kind]
        return min(p_value, 1), int(first), int(second) % count

    @property
    def marginal_p_value(self) -> float:
        """The smallest corrected p-value, leaving out the tests of pairs."""
        return min(float(p_values.min()) for p_values in self.p_values.values())

    @property
    def p_value(self) -> float:
        """The smallest corrected p-value."""
        return min([self.marginal_p_value, *(p_value for p_value, _ in self.pairs.values())])

    @property
    def autocorrelation(self) -> Array:
        """Each scalar's, between before and after: of its value or its distance from the centre."""
        return np.maximum(self.centre.autocorrelation, self.spread.autocorrelation)

    @property
    def tail_autocorrelation(self) -> float:
        """The largest, between before and after, of whether a scalar lies in a 5% tail."""
        return float(self.tails.autocorrelation[1:-1].max())

    @property
    def errors(self) -> tuple[Array, Array]:
        """The standard errors, in posterior sd, with which each mean and each sd is checked."""
        return self.centre.error / self.centre.shown, self.spread.error / self.spread.shown / 2

    def margins(self, alpha: float) -> Array:
        """Return how many standard errors an error in each scalar must be, to be found."""
        shares, which = np.unique(self.shares, return_inverse=True)
        critical = np.array([self.batches.critical(alpha * _SHARES["centre"] * s) for s in shares])
        return critical[which] + stats.t.ppf(POWER, self.batches.count - 1)

    def detectable_errors(self, alpha: float) -> Array:
        """Return, for each scalar, the least error of its mean or sd that would be found."""
        centre, spread = self.margins(alpha) * np.array(self.errors)
        # Both samples are scored together, so what shows is the log of the ratio of their sds.
        return self.batches.steadied(np.maximum(centre, np.expm1(np.minimum(spread, 5))))


def _standardised(scores: Array) -> Array:
    """Rescale scores, which for a few integers vary by less than 1."""
    centred = scores - scores.mean(axis=(0, 1, 2))
    sd = np.sqrt(np.einsum("hijk,hijk->k", centred, centred) / centred[..., 0].size)
    return centred / np.where(sd > 1e-9, sd, np.inf)


def _is_rare(standardised: np.ndarray) -> Mask:
    """Mark the integers that seldom leave one value."""
    return np.mean(np.square(np.square(standardised)), axis=(0, 1, 2)) > _RARE
