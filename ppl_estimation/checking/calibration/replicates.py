"""One replicate: fit simulated data, thin the draws, and rank the truth among them."""

import copy
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from scipy import stats

from ...aliases import Array, Values
from ...errors import InputError
from ...validation import as_floats
from ...verdict.draws import as_draws, flattened
from ...verdict.mcse import autocorrelation_time
from ...verdict.run import Run
from ...verdict.sbc import Replicate, fractional_ranks
from .experiments import Experiment

Sampler = Callable[[Any, int], Any]
"""Takes simulated data and a seed, and returns draws in any form that ``validate`` takes."""

_LENGTHS = (300, 1200, 4800)
"""The draws in each chain of the built-in sampler, until they are worth ``_MOST_KEPT``."""
_MOST_KEPT, _FEWEST_KEPT = 63, 5
"""Independent draws to rank among. More than 64 ranks add little power, and under 6 have none."""

# Compiled functions keep state, so a worker's threads take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class ReplicatePlan:
    """What all the replicates of one calibration share. Its copies are equal to it."""

    experiment: Experiment = field(compare=False)
    sampler: Sampler | None = field(compare=False)
    token: str = field(default_factory=lambda: uuid4().hex)


class Simulated(NamedTuple):
    """True values, data simulated from them, and a seed for the rest of the replicate."""

    truth: Values
    data: Any
    seed: np.random.SeedSequence


def complete(plan: ReplicatePlan, simulated: Simulated | Replicate) -> Replicate:
    """Fit and rank one replicate. One whose simulation failed is complete already."""
    if isinstance(simulated, Replicate):
        return simulated
    with _TURN, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return _rank(_first_copy(plan), *simulated)
        except Exception as error:
            return failed("the fit", error)


def failed(stage: str, error: Exception) -> Replicate:
    """Record why a replicate has no ranks."""
    kind = "" if isinstance(error, InputError) else f"{stage} raised {type(error).__name__}: "
    return Replicate(failure=kind + " ".join(str(error).split())[:200].rstrip("."))


@lru_cache(maxsize=1)
def _first_copy(plan: ReplicatePlan) -> ReplicatePlan:
    """Return the copy that reached this process first, which holds the compiled functions."""
    return plan


def _rank(plan: ReplicatePlan, truth: Values, data: Any, seed: np.random.SeedSequence) -> Replicate:
    experiment, rng = plan.experiment, np.random.default_rng(seed)
    (true,) = _quantities(experiment, truth, data)
    if not np.isfinite(true).all():
        raise InputError("the simulated values overflow, or have no likelihood; narrow the prior")
    for length in _LENGTHS[: 1 if plan.sampler else None]:
        arrays, divergences = _fit(plan, data, length, int(rng.integers(1, 2**31)))
        draws = _quantities(experiment, flattened(arrays), data)
        chains = len(next(iter(arrays.values())))
        kept = min(int(_effective_size(draws.reshape(chains, -1, len(true)))), _MOST_KEPT)
        if kept == _MOST_KEPT:
            break
    if kept < _FEWEST_KEPT:
        raise InputError(f"the draws were worth fewer than {_FEWEST_KEPT} independent ones")
    thinned = draws[((np.arange(kept) + 0.5) * len(draws) / kept).astype(int)]
    return Replicate(fractional_ranks(true, thinned, rng), kept, divergences)


def _fit(plan: ReplicatePlan, data: Any, length: int, seed: int) -> tuple[dict[str, Array], int]:
    """Return checked draws, and the number of divergences."""
    variables = plan.experiment.variables
    if not plan.sampler:
        posterior, statistics = plan.experiment.fit(data, length, seed)
        arrays = {name: as_floats(posterior[name], name) for name in variables}
        return arrays, int(np.sum(statistics.get("diverging", 0)))
    run = Run.of(as_draws(plan.sampler(copy.deepcopy(data), seed), variables), variables)
    return run.arrays, run.divergences or 0


def _quantities(experiment: Experiment, values: Values, data: Any) -> Array:
    """Return (draw, quantity): each scalar, and then the log-likelihood."""
    likelihood = experiment.log_likelihood(values, data)
    scalars = experiment.variables.stack(values)
    return np.column_stack([scalars, np.where(np.isnan(likelihood), -np.inf, likelihood)])


def _effective_size(series: Array) -> float:
    """Return the minimum effective sample size, in the bulk or the tails, of (chain, draw, k)."""
    total = series.shape[0] * series.shape[1]
    ranks = stats.rankdata(series.reshape(total, -1), axis=0).reshape(series.shape)
    both = np.concatenate([ranks, np.abs(ranks - (total + 1) / 2)], axis=-1)
    return total / max(autocorrelation_time(both).max(), 1)
