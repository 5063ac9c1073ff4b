"""A verdict on the ranks that true values take among draws from their posteriors.

If a value is drawn from the prior, and data from the model, then the value is one more draw from
the posterior of those data. Its rank among independent draws of a right sampler is uniform.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from ..aliases import Array
from .record import BasisName, Finding, Status, Verdict

GRID = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
"""Where the distribution function of the ranks is tested and drawn."""

_TESTS = 3
"""Each quantity is tested for its centre, its spread and its distribution function."""
_FEWEST_REPLICATES = 50
"""With fewer, even a steady bias of 0.6 sd could be missed."""
_MOST_FAILED = 0.05
"""Failures select the data sets. A judgement: this share cannot hide much at 500 replicates."""


class Replicate(NamedTuple):
    """One simulated data set: the rank of each true quantity, or the reason that there is none."""

    ranks: Array | None = None
    kept: int = 0
    divergences: int = 0
    failure: str | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Verdict):
    """The verdict of simulation-based calibration, and the ranks on which it rests.

    Attributes
    ----------
    ranks : {quantity: array}
        The rank of the true value in each replicate, scaled to (0, 1). NaN where it failed.
    failures : {replicate: reason}
    """

    basis: BasisName = field(default="calibration", kw_only=True)
    ranks: dict[str, Array] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)


class RankSummary(NamedTuple):
    """How one quantity's ranks differ from uniform. The p-values allow for all tests made."""

    label: str
    shift: float
    """The mean error of the draws, in posterior sd."""
    spread: float
    """The relative error of their sd."""
    excess: Array
    """The share of ranks below each point of ``GRID``, less the share expected."""
    p_values: Array
    """Of the centre, the spread and the distribution function."""


def fractional_ranks(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """Rank (k,) true values among (n, k) draws, such that each is exactly uniform on (0, 1).

    The true value falls at random within its step, and among any draws that tie with it.
    """
    ties = np.isclose(draws, truth, rtol=1e-15, atol=0)
    below = ((draws < truth) & ~ties).sum(axis=0)
    return (below + rng.random(len(truth)) * (ties.sum(axis=0) + 1)) / (len(draws) + 1)


def summarise_ranks(ranks: dict[str, Array]) -> list[RankSummary]:
    """Test each quantity against exact null distributions, and list the worst first."""
    table = np.column_stack(list(ranks.values()))
    table = table[~np.isnan(table[:, 0])]
    if (n := len(table)) < 2:
        return []
    scores = special.ndtri(table)
    mean, sd = scores.mean(axis=0), scores.std(axis=0, ddof=1)
    below = np.array([(table < point).sum(axis=0) for point in GRID]).T
    counts, squares = stats.binom(n, GRID), stats.chi2(n - 1)
    one_sided = [
        special.ndtr(-np.abs(mean) * np.sqrt(n)),
        np.minimum(squares.cdf((n - 1) * sd**2), squares.sf((n - 1) * sd**2)),
        len(GRID) * np.minimum(counts.cdf(below), counts.sf(below - 1)).min(axis=1),
    ]
    p_values = np.minimum(2 * _TESTS * len(ranks) * np.array(one_sided).T, 1)
    summaries = map(RankSummary, ranks, -mean, 1 / sd - 1, below / n - GRID, p_values)
    return sorted(summaries, key=lambda each: (each.p_values.min(), -np.abs(each.excess).max()))


def band(replicates: int, quantities: int, alpha: float) -> tuple[Array, Array]:
    """Return the limits within which ``excess`` passes the test of the distribution function."""
    tail = alpha / (2 * _TESTS * quantities * len(GRID))
    counts = stats.binom(replicates, GRID)
    return counts.ppf(tail) / replicates - GRID, counts.isf(tail) / replicates - GRID


def judge_ranks(
    labels: Sequence[str], replicates: Sequence[Replicate], alpha: float
) -> Calibration:
    """Give the verdict. A right sampler gets "disagree" with a chance of at most ``alpha``."""
    failures = {index: each.failure for index, each in enumerate(replicates) if each.failure}
    lost = np.full(len(labels), np.nan)
    table = np.array([lost if each.ranks is None else each.ranks for each in replicates])
    ranks = dict(zip(labels, table.T, strict=True))
    used = len(replicates) - len(failures)
    findings = tuple(
        finding for each in summarise_ranks(ranks) for finding in _findings(each, alpha)
    )
    critical = -special.ndtri(alpha / (2 * _TESTS * len(labels)))
    detectable = float((critical + special.ndtri(0.9)) / np.sqrt(used)) if used else None
    status: Status = "inconclusive"
    if findings:
        status = "disagree"
        summary = f"The draws are not calibrated over {used:,} simulated data sets."
    elif len(failures) > _MOST_FAILED * len(replicates):
        summary = "Too many replicates failed for the rest to speak for the model."
    elif used < _FEWEST_REPLICATES:
        summary = f"{used} replicates are too few; run at least {_FEWEST_REPLICATES}."
    else:
        status = "agree"
        summary = (
            f"The draws are calibrated over {used:,} simulated data sets. A steady bias of "
            f"{detectable:.2f} posterior sd would have been found nine times in ten."
        )
    diagnostics = _diagnostics(replicates)
    return Calibration(
        status,
        summary,
        findings,
        tuple(_notes(failures, diagnostics)),
        "draws" if findings else None,
        alpha,
        detectable,
        diagnostics,
        ranks,
        failures,
    )


def _findings(summary: RankSummary, alpha: float) -> Iterator[Finding]:
    """Describe a quantity's faults. The distribution function speaks only if nothing else does."""
    label, shift, spread, excess, (of_centre, of_spread, of_shape) = summary
    if of_centre < alpha:
        way = "high" if shift > 0 else "low"
        message = f"The draws of {label} are too {way}, by about {abs(shift):.2f} sd on average."
        yield Finding((label,), "centre", float(shift), float(of_centre), message)
    if of_spread < alpha:
        way = "wide" if spread > 0 else "narrow"
        message = f"The draws of {label} are about {abs(spread):.0%} too {way} for their errors."
        yield Finding((label,), "spread", float(spread), float(of_spread), message)
    if of_shape < alpha <= min(of_centre, of_spread):
        at = np.argmax(np.abs(excess) / np.sqrt(GRID * (1 - GRID)))
        message = (
            f"The true {label} lies below the {100 * GRID[at]:g}% point of its draws in "
            f"{GRID[at] + excess[at]:.1%} of replicates."
        )
        yield Finding((label,), "tails", float(excess[at]), float(of_shape), message)


def _diagnostics(replicates: Sequence[Replicate]) -> dict[str, Any]:
    kept = [each.kept for each in replicates if not each.failure]
    return {
        "replicates": len(replicates),
        "failed": len(replicates) - len(kept),
        "with_divergences": sum(each.divergences > 0 for each in replicates),
        "fewest_draws_kept": min(kept, default=None),
        "median_draws_kept": float(np.median(kept)) if kept else None,
    }


def _notes(failures: dict[int, str], diagnostics: dict[str, Any]) -> Iterator[str]:
    of_all = f"of {diagnostics['replicates']:,} replicates"
    if failures:
        reason, times = Counter(failures.values()).most_common(1)[0]
        which = "" if times == len(failures) else f", {times:,} of them"
        yield f"{len(failures):,} {of_all} failed{which} because {reason}."
    if divergent := diagnostics["with_divergences"]:
        yield f"The sampler had divergences in {divergent:,} {of_all}."
