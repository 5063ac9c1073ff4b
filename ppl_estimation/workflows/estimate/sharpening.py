"""How the posterior of each mean or coefficient narrows as rows arrive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...aliases import Array
from ...criticism.curves import Curve, Sharpening, Stage, density_of, grid_of
from ...gaussian.stats import GaussianStats, stats_of_rows
from .problem import Problem

_MOST_PARAMETERS, _MOST_STAGES = 4, 4
"""As many panels, and as many curves in each, as one figure keeps legible."""
_STEPS = 20
"""The points on the curve of the sd. Each costs an update, and more would not show."""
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

    summaries = map(problem.likelihood.from_stats, _prefixes(problem))
    updates = [(data, problem.prior.update(data)) for data in summaries]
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
    if (noise := problem.likelihood.unit_sd(problem.data)) is not None:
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
