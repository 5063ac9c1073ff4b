"""Tests that draws look the same before and after they were moved, corrected for their number."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ...aliases import Array, Index
from ..mcse import POWER, Batches
from ..ranks import rank_scores

# Each kind of test has a share of alpha, split evenly among the tests of that kind.
_SHARES = {"centre": 0.27, "spread": 0.27, "tails": 0.12, "correlation": 0.15}
_SHARES |= {"dependence": 0.05, "density": 0.09, "mode": 0.05}
TAILS = (0.01, 0.05, 0.95, 0.99)
_MOST_PAIRED = {"correlation": 1000, "dependence": 200}
_BLOCK = 100


class Sample(NamedTuple):
    """What is compared. Each array has the axes (chain, draw) first."""

    scalars: Array
    log_density: Array
    modes: Index
    """The mode that each draw lies in."""


class _Change(NamedTuple):
    """The mean change of each of k series, its error, and how much of each series was kept."""

    estimate: Array
    error: Array
    autocorrelation: Array


class PairedTests:
    """All tests of a pair of samples. A p-value below alpha rejects with an overall error of alpha.

    Scalars are compared as normal scores of their ranks in both samples together, so no moment
    need exist and no wild draw can swamp a mean.

    References
    ----------
    Gandy and Scott (2020). Unit testing for MCMC and other Monte Carlo methods. arXiv:2001.06465.

    Wang, Kasprzak and Huggins (2023). A targeted accuracy diagnostic for variational
    approximations. AISTATS.
    """

    def __init__(self, before: Sample, after: Sample, times: Array) -> None:
        chains, length, self._count = before.scalars.shape
        self._times, self.batches = times, Batches.plan(chains, length, times.max())
        self._before, self._after = before, after
        blocks = [self._of_block(slice(at, at + _BLOCK)) for at in range(0, self._count, _BLOCK)]
        self.centre, self.spread = (
            _Change(*np.concatenate([block[kind] for block in blocks], axis=1)) for kind in (0, 1)
        )
        self._leading = [block[2] for block in blocks if block[2] is not None]
        self.p_values = {
            "centre": self._corrected("centre", self.centre),
            "spread": self._corrected("spread", self.spread),
            "tails": self._corrected("tails", _Change(*np.concatenate([b[3] for b in blocks], -1))),
        }
        log_density = self._scores(before.log_density[..., None], after.log_density[..., None])
        self.p_values["density"] = self._corrected("density", self._change(log_density))
        modes = np.arange(max(before.modes.max(), after.modes.max()) + 1)
        members = [self.batches.split(each.modes[..., None] == modes) for each in (before, after)]
        self.membership = self._change(np.stack(members).astype(float), times.max())
        self.p_values["mode"] = self._corrected("mode", self.membership)

    def _scores(self, before: Array, after: Array) -> Array:
        """Return normal scores with the axes (before or after, batch, draw, k)."""
        return rank_scores(np.stack([self.batches.split(each) for each in (before, after)]))

    def _of_block(self, columns: slice) -> tuple[_Change, _Change, np.ndarray | None, Array]:
        scores = self._scores(self._before.scalars[..., columns], self._after.scalars[..., columns])
        # The scores of a few whole numbers vary by less than 1.
        sd = scores.std(axis=(0, 1, 2))
        standard = (scores - scores.mean(axis=(0, 1, 2))) / np.where(sd > 0, sd, 1)
        regions = [(scores - special.ndtri(point)) * (point - 0.5) > 0 for point in TAILS]
        tails = [self._change(each.astype(float), self._times[columns]) for each in regions]
        is_paired = columns.start < _MOST_PAIRED["correlation"]
        kept = standard.astype(np.float32) if is_paired else None
        return self._change(standard), self._change(scores**2), kept, np.stack(tails, axis=1)

    def _change(self, series: Array, least_time: Array | float | None = None) -> _Change:
        """Compare by batch means.

        A region that is seldom visited understates its own autocorrelation, so for one the
        draws' part of the change is taken to have at least ``least_time``.
        """
        change, variance = series[0] - series[1], series.var(axis=(0, 1, 2))
        square = np.mean(change**2, axis=(0, 1))
        fresh = np.divide(
            change.var(axis=(0, 1)), 2 * variance, np.ones(len(square)), where=variance > 0
        )
        of_mean = self.batches.variance_of_mean(change.mean(axis=1).var(axis=0, ddof=1))
        if least_time is not None:
            time = 1 + np.maximum(least_time - 1, 0) * np.minimum(fresh, 1) / 2
            of_mean = np.maximum(of_mean, square * time / self.batches.draws)
        error = np.sqrt(np.maximum(of_mean, 0.1 * square / self.batches.draws))
        return _Change(change.mean(axis=(0, 1)), error, 1 - fresh)

    def _corrected(self, kind: str, change: _Change) -> Array:
        t = change.estimate / np.maximum(change.error, 1e-300)
        return np.minimum(self.batches.p_value(t) * t.size / _SHARES[kind], 1)

    @cached_property
    def pairs(self) -> dict[str, tuple[float, tuple[int, int]]]:
        """The corrected p-value and the columns of the worst pair, for each kind of dependence."""
        scores = np.concatenate(self._leading, axis=-1)
        if scores.shape[-1] < 2:
            return {}
        sizes = np.abs(few := scores[..., : _MOST_PAIRED["dependence"]])
        sizes -= sizes.mean(axis=(0, 1, 2))
        return {
            "correlation": self._worst_pair("correlation", scores, scores),
            "dependence": self._worst_pair("dependence", sizes, np.concatenate([few, sizes], -1)),
        }

    def _worst_pair(self, kind: str, left: Array, right: Array) -> tuple[float, tuple[int, int]]:
        """Test the change in the mean product of every pair, by matrix products for each batch."""
        count, total, squares = left.shape[-1], np.zeros(1), np.zeros(1)
        rows = [each.reshape(-1, each.shape[-1]) for each in (left, right)]
        pooled = rows[0].T @ rows[1] / len(rows[0])
        step = max((1 << 18) // pooled.size, 1)
        for start in range(0, self.batches.count, step):
            before, after = left[:, start : start + step].mT @ right[:, start : start + step]
            change = ((before - after) / self.batches.length).astype(float)
            if left is right:
                # Less what the two spreads explain, which would drown a strong correlation.
                own = np.diagonal(change, axis1=1, axis2=2)
                change = change - pooled * (own[:, :, None] + own[:, None, :]) / 2
            total, squares = total + change.sum(axis=0), squares + np.sum(change**2, axis=0)
        mean = total / self.batches.count
        variance = np.maximum(squares - total * mean, 0) / (self.batches.count - 1) + 1e-10
        t = np.abs(mean) / np.sqrt(self.batches.variance_of_mean(variance))
        t[np.arange(count)[:, None] == np.arange(t.shape[1]) % count] = 0
        first, second = np.unravel_index(t.argmax(), t.shape)
        tests = t.size // (2 if left is right else 1)
        p_value = float(self.batches.p_value(t[first, second])) * tests / _SHARES[kind]
        return min(p_value, 1), (int(first), int(second) % count)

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
        """How much of each scalar's place, or of its distance from the centre, outlasts the moves.

        An error fades by about the same factor, so only the rest of it can show as a change.
        """
        return np.maximum(self.centre.autocorrelation, self.spread.autocorrelation)

    @property
    def errors(self) -> tuple[Array, Array]:
        """The standard errors, in posterior sd, with which each mean and each sd is checked."""
        centre, spread = (
            each.error / np.maximum(1 - each.autocorrelation, 1e-3)
            for each in (self.centre, self.spread)
        )
        return centre, spread / 2

    def detectable_errors(self, alpha: float) -> Array:
        """Return, for each scalar, the least error of its mean or sd that would be found."""
        margin = stats.t.ppf(POWER, self.batches.count - 1)
        centre, spread = (
            (self.batches.critical(alpha * _SHARES[kind] / self._count) + margin) * error
            for kind, error in zip(("centre", "spread"), self.errors, strict=True)
        )
        # Both samples are scored together, so what shows is the log of the ratio of their sds.
        return np.maximum(centre, np.expm1(np.minimum(spread, 5)))
