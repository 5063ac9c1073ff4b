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
from .replicates import Plan, Sampler, Simulated, complete, failed


def calibrate(
    model: Any,
    *,
    rows: Any = None,
    sampler: Sampler | None = None,
    replicates: int = 500,
    alpha: float = 0.01,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Calibration:
    """Fit many data sets simulated from a model, and test whether the fits find the truth.

    Every scalar is tested, and so is the log-likelihood, which exposes a sampler that ignores
    some or all of the data. At Ctrl-C, the replicates that are done are judged, with a note.

    Parameters
    ----------
    model : pm.Model, or a proper prior of one of the conjugate families
        A model needs proper priors and no potentials. Its observed values give only their shape.
    rows : int or array, optional
        For a family: the number of rows to simulate (20 by default), or a regression's matrix X.
    sampler : callable, optional
        ``sampler(data, seed)`` returns draws in any form that ``validate`` takes. ``data`` is
        {observed variable: array}, or what a family's ``update`` takes. By default it is NUTS,
        compiled once, with PyMC's own step methods for discrete variables.
    replicates : int
        The number of data sets.
    alpha : float
        The greatest chance that a right sampler gets "disagree".
    seed : int, optional
    n_jobs : int, optional
        The number of worker processes, as in joblib. It does not change the result.
    progress : bool
        Whether to report progress and the time left, on standard error.

    Returns
    -------
    Verdict
        With two more attributes: ``ranks``, {quantity: a number in (0, 1) for each replicate},
        and ``failures``, {replicate: the reason that its ranks are NaN}.

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018). Validating Bayesian inference algorithms
    with simulation-based calibration. arXiv:1804.06788.

    Modrák and others (2025). Simulation-based calibration checking for Bayesian computation: the
    choice of test quantities shapes sensitivity. Bayesian Analysis 20, 461–488.

    Examples
    --------
    >>> from ppl_estimation import NormalMean
    >>> prior = NormalMean(mean=0, sd=1, noise_sd=1)
    >>> def ignores_the_data(x, seed):
    ...     return {"mu": prior.sample(200, seed)["mu"][None]}
    >>> verdict = calibrate(prior, sampler=ignores_the_data, replicates=60, seed=0, progress=False)
    >>> verdict.status, verdict.findings[0].variables
    ('disagree', ('log-likelihood',))
    """
    replicates = as_count(replicates, "replicates")
    alpha = as_level(alpha)
    if sampler is not None and not callable(sampler):
        raise InputError(f"sampler must be a function of data and a seed, not {sampler!r:.60}")
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}")
    root = np.random.SeedSequence(None if seed is None else as_count(seed, "seed", least=0))
    plan = Plan(as_experiment(model, rows), sampler)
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
