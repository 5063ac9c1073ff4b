"""Independent columns that have each had their own number of values.

Pickled classifiers record this module by its name, so it cannot join ``densities``.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ..aliases import Array, Mask
from .densities import IndependentDensities, log_peak
from .linalg import BLOCK_CELLS


class UnevenDensities(IndependentDensities):
    """Products of t distributions with ``df`` (k, d), as when the columns have unequal counts."""

    df: Array

    def marginal(self, columns: Sequence[int]) -> Self:
        return replace(super().marginal(columns), df=self.df[:, list(columns)])

    @property
    def _block_rows(self) -> int:
        return BLOCK_CELLS // self.means.size

    def _of_rare(self, rows: Array, missing: Mask) -> Array:
        gaps = (rows - self.means[:, None]) / np.sqrt(self.covs * self.df)[:, None]
        logs = np.log1p(gaps**2) * -(self.df[:, None] + 1) / 2
        logs += (log_peak(1, self.df) - np.log(self.covs) / 2)[:, None]
        return np.sum(logs, axis=2, where=~missing)

    def _of_block(self, rows: Array) -> Array:
        return self._of_rare(rows, np.zeros(rows.shape, dtype=bool))
