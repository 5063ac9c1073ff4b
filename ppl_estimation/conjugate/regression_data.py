"""A regression's rows: how they are given, their sufficient statistic, and their likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..aliases import Array, Columns
from ..errors import InputError
from ..gaussian.stats import GaussianStats, unchecked_stats
from ..validation import as_finite, as_rows, reject_non_finite
from .design import INTERCEPT
from .likelihood import GaussianLikelihood, Observations, first_rows, index_of


@dataclass(frozen=True)
class RegressionData:
    """``n`` rows of [X y], reduced to a triangle ``root`` with the same cross-products."""

    n: float
    root: Array
    columns: Columns | None


class RegressionLikelihood(GaussianLikelihood):
    """``y ~ N(X @ coef, sigma2)``. A table is read as X, without any intercept, and then y."""

    has_predictors = True

    @property
    def is_verbatim(self) -> bool:
        design = self.prior._design
        return design is None or design.response in design.outcomes

    @property
    def width(self) -> int:
        return 1

    def from_stats(self, stats: GaussianStats) -> GaussianStats:
        if stats.dim > self.prior.dim:
            return stats
        names = (self.prior.columns or (INTERCEPT,))[0], *(stats.columns or ())
        return unchecked_stats(
            stats.n, np.append(1, stats.mean), np.pad(stats.scatter, (1, 0)), names
        )

    def maximum_likelihood(self, summary: GaussianStats) -> dict[str, Any]:
        flat = self.prior._flat().update(summary)
        return {"coef": flat.mean, "sigma2": 2 * flat.beta / summary.n} if flat.is_proper else {}

    def describe(self, label: str, column: str) -> str:
        return f"coefficient of {index_of(label)}"

    def unit_sd(self, summary: GaussianStats) -> Array | None:
        flat = self.prior._flat().update(summary)
        if not flat.is_proper:
            return None
        _, _, standard_error = flat.marginal("coef").args
        return standard_error * np.sqrt(summary.n)

    def from_table(self, numbers: Array) -> Observations:
        if numbers.shape[1] == self.prior.dim:
            numbers = np.column_stack([np.ones(len(numbers)), numbers])
        return Observations(numbers[:, :-1], numbers[:, -1:])

    def to_table(self, data: Any, most: int) -> Array:
        is_pair = isinstance(data, tuple | list)
        first = [first_rows(each, most) for each in data] if is_pair else first_rows(data, most)
        design, y, _ = design_of(self.prior, first)
        return np.column_stack([design[:, int((design[:, 0] == 1).all()) :], y])

    def from_data(self, data: Any) -> Observations:
        return Observations(data[0], data[1][:, None])

    def as_data(self, rows: Observations) -> Any:
        return rows.design, rows.outcomes[:, 0]

    def design(self, rows: Any) -> Array:
        if np.ndim(rows) == 0:
            raise InputError("to calibrate a regression, give its matrix X as rows")
        return as_finite(self.prior._rows(rows, "rows")[0], "rows")


def design_of(prior: Any, data: Any) -> tuple[Array, Array, Columns | None]:
    """Check a pair (X, y), and return X, y and the names of the columns of X."""
    if prior._design and hasattr(data, "columns"):
        data = (
            data,
            prior._design.target(
                prior._design.read(data, prior._design.outcomes, prior._provenance.reading)
            ),
        )
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError("the data of a regression must be a pair (X, y), or GaussianStats")
    (design, columns), (y, _) = prior._rows(data[0], "X"), as_rows(data[1], "y")
    if y.shape != (len(design), 1):
        raise InputError(f"y must have one value for each of the {len(design)} row(s) of X")
    if not np.isfinite(design).all():
        reject_non_finite(design, columns)
    if prior._design and (record := prior._provenance.reading):
        from ..columns.frames import without_missing_codes

        y = without_missing_codes(y, record, [prior._design.response])
    return design, as_finite(y[:, 0], "y"), columns
