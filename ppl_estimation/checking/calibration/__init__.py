"""Simulation-based calibration: a check of a sampler that needs no exact posterior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from ...errors import InputError
from ...progress import Progress
from ...targets.model import Simulator
from ...validation import as_count, as_level
from ...verdict.sbc import Calibration, Replicate, judge_ranks
from .experiments import as_experiment
from .replicates import ReplicatePlan, Sampler, Simulated, complete, failed


def run_calibration(
    model: Any,
    rows: Any,
    sampler: Sampler | None,
    replicates: int,
    seed: int | None,
    alpha: float = 0.01,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Calibration:
    """Do the work of ``calibrate``."""
    replicates = as_count(replicates, "replicates")
    alpha = as_level(alpha)
    if sampler is not None and not callable(sampler):
        raise InputError(f"sampler must be a function of data and a seed, not {sampler!r:.60}")
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}")
    root = np.random.SeedSequence(None if seed is None else as_count(seed, "seed", least=0))
    plan = ReplicatePlan(as_experiment(model, rows), sampler)
    simulation_seed, *seeds = root.spawn(1 + replicates)
    simulations = _simulations(plan.experiment.simulator(simulation_seed), seeds)
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    done: list[Replicate] = []
    counter = Progress("Calibrating", "replicates", replicates, wait=0)
    try:
        if progress:
            counter.add(0)
        # Results come in order, so those at hand at Ctrl-C are not a selection of the quick ones.
        for replicate in parallel(joblib.delayed(complete)(plan, each) for each in simulations):
            done.append(replicate)
            if progress:
                counter.add(1)
    except KeyboardInterrupt:
        if not done:
            raise
    labels = [element.label for element in plan.experiment.variables.elements()]
    verdict = judge_ranks([*labels, "log-likelihood"], done, alpha)
    if len(done) == replicates:
        return verdict
    note = f"The run was interrupted after {len(done):,} of {replicates:,} replicates."
    return replace(verdict, notes=(note, *verdict.notes))


def _simulations(
    simulate: Simulator, seeds: list[np.random.SeedSequence]
) -> Iterator[Simulated | Replicate]:
    """Simulate here and in order, so that no replicate depends on the worker that fits it."""
    for seed in seeds:
        try:
            with np.errstate(all="ignore"):
                values = simulate()
        except Exception as error:
            yield failed("the simulation", error)
        else:
            yield Simulated(*values, seed)
