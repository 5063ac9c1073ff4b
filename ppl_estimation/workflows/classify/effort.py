"""How many folds, repeats and draws a table gets.

They follow from a count of operations, never from a clock, so that a seed fixes the result.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...aliases import Array
from ...estimators.held_out import Labelled

_BUDGET = 4e10
"""Operations for each part of the study, which is some seconds."""

_PATTERN_BUDGET = 1e10
"""A quarter of that for EM's patterns of missing cells, since the study fits many times."""

_LEAST_ROWS = 500
"""Kept whatever they cost: with fewer, an error rate has a standard error of over 2 points."""

_EM_ITERATIONS = 30
"""A rough count of the iterations of one fit, for the cost alone."""


class Effort(NamedTuple):
    """Folds of cross-validation, Gibbs draws in each and on one split, and the curves' repeats."""

    folds: int
    fold_draws: int
    draws: int
    repeats: int


def plan(data: Labelled) -> Effort:
    """Give small tables the most of everything, and large ones enough."""
    n, dim, k = len(data.rows), len(data.numeric), len(data.classes)
    of_levels = len(data.levels) * (5e6 + k * 5e5 + 500 * n)
    fit = 1e8 + k * (100 * dim**3 + 2e7) + _pattern_costs(data)[-1] + of_levels
    draw = k * (10 * dim**3 + 2e6 + n * (dim**2 + 200)) + of_levels / 10

    def count(cost: float, least: int, most: int) -> int:
        return int(np.clip(_BUDGET / cost, least, most))

    folds = min(count(fit, 5, 10), int(np.bincount(data.codes).max()))
    return Effort(folds, count(folds * draw, 2, 20), count(draw, 20, 400), count(12 * fit, 2, 12))


def affordable_rows(data: Labelled) -> int:
    """Count the first rows whose patterns of missing cells EM can go through many times over."""
    within = int(np.searchsorted(_pattern_costs(data), _PATTERN_BUDGET))
    return max(within, _LEAST_ROWS)


def can_fit_once(patterns: int, dim: int) -> bool:
    """Tell whether one fit with this many patterns of missing cells is worth waiting for."""
    return patterns * _pattern_cost(dim) <= 10 * _BUDGET


def _pattern_costs(data: Labelled) -> Array:
    """Return what EM would cost on the first 1, 2, ... rows."""
    missing = np.isnan(data.rows[:, data.numeric])
    keys = pd.DataFrame(np.packbits(missing, axis=1)).assign(code=data.codes)
    patterns = np.cumsum(missing.any(axis=1) & ~keys.duplicated().to_numpy())
    return patterns * _pattern_cost(missing.shape[1])


def _pattern_cost(dim: int) -> float:
    return _EM_ITERATIONS * (10.0 * dim**3 + 1e5)
