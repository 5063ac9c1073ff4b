"""How the posterior of each mean or coefficient narrows as rows arrive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...aliases import Array
from ...criticism.curves import Curve, Sharpening, Stage, density_of, grid_of
from ...gaussian.stats import GaussianStats, stats_of_rows
from .problem import Problem

_MOST_PARAMETERS, _MOST_STAGES, _STEPS = 4, 4, 20
_WIDEST_SPAN = 100
"""Densities are drawn from this fraction of the rows on, so that none is a mere spike."""


def sharpening(
    problem: Problem, draws: Array | None, sample: Callable[[Any], Array] | None
) -> Sharpening:
    """Follow the first few locations through the rows, in the order of the file.

    ``draws`` are those of the location after all rows, and ``sample`` gives them for fewer.
    """
    name = next(iter(problem.prior.variables))
    elements = problem.posterior.variables.elements(name)[:_MOST_PARAMETERS]

    def pick(values: Array) -> Array:
        return np.stack([element.of({name: values}) for element in elements], axis=-1)

    updates = [
        (data, problem.prior.update(data)) for data in map(problem.for_family, _prefixes(problem))
    ]
    steps = [(data, posterior.marginal(name)) for data, posterior in updates if posterior.is_proper]
    steps = [(data, marginal) for data, marginal in steps if np.isfinite(marginal.std()).all()]
    steps.append((problem.data, problem.posterior.marginal(name)))
    n = np.array([data.n for data, _ in steps])
    marginals = [marginal for _, marginal in steps]
    sd = np.array([pick(marginal.std()) for marginal in marginals])

    stages = []
    for index in _stages(n):
        marginal, sampled = marginals[index], None
        grid = grid_of(marginal)
        exact = list(map(Curve, pick(grid).T, pick(marginal.pdf(grid)).T))
        if draws is not None and sample is not None:
            sampled = pick(draws if index == len(n) - 1 else sample(steps[index][0]))
        curves = None if sampled is None else [density_of(each) for each in sampled.T]
        spread = None if sampled is None else (sampled - sampled[0]).std(axis=0, ddof=1)
        stages.append(Stage(int(n[index]), exact, curves, spread))

    reference = None
    if (noise := _noise_of_one_row(problem, name)) is not None:
        reference = noise[: len(elements)] / np.sqrt(n)[:, None]
    return Sharpening([element.label for element in elements], n, sd, reference, stages)


def _prefixes(problem: Problem) -> list[GaussianStats]:
    """Return the statistics of the first rows, at finer steps if all the rows are at hand."""
    group = problem.group
    rows, prefixes = group.sample[~np.isnan(group.sample).any(axis=1)], list(group.prefixes)
    if 0 < len(rows) == group.stats.complete.n:
        sizes = np.unique(np.geomspace(1, len(rows), _STEPS).round().astype(int))
        prefixes = [stats_of_rows(rows[:size], columns=problem.columns) for size in sizes]
    return [prefix for prefix in prefixes if prefix.n < problem.data.n]


def _stages(n: Array) -> list[int]:
    candidates = np.flatnonzero((n >= n[-1] / _WIDEST_SPAN) & (n <= n[-1] / 1.2))
    candidates = np.append(candidates, len(n) - 1)
    spaced = np.linspace(0, len(candidates) - 1, min(len(candidates), _MOST_STAGES))
    return candidates[spaced.round().astype(int)].tolist()


def _noise_of_one_row(problem: Problem, name: str) -> Array | None:
    """Return σ: the known noise, or else √n times the usual standard error from all rows."""
    if problem.known_noise is not None:
        return np.sqrt(np.diagonal(problem.known_noise))
    data = problem.data
    if problem.is_discrete:
        variances = np.diagonal(problem.group.stats.complete.cov())
        return np.sqrt(variances if name == "p" else [data.events / data.n])
    if problem.is_regression:
        if not problem.data_alone.is_proper:
            return None
        _, _, standard_error = problem.data_alone.marginal(name).args
        return standard_error * np.sqrt(data.n)
    return np.sqrt(np.diagonal(data.cov(ddof=1))) if data.n > 1 else None
