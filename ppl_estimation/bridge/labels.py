"""What both routes do before they build a model: check the input, and name the dimensions."""

import warnings
from typing import Any

from ..conjugate.conflict import find_conflict
from ..conjugate.family import Conjugate
from ..errors import EstimationWarning, InputError
from ..gaussian.arrays import Columns

_DIMS = {"mu": ["column"], "cov": ["column", "column_bis"], "coef": ["predictor"]}


def prepare(prior: Conjugate, x: Any) -> tuple[Any, Columns | None]:
    """Return the sufficient statistics and the column names, and warn of a conflicting prior."""
    if not isinstance(prior, Conjugate):
        raise InputError(f"prior must be one of the conjugate families, not {type(prior).__name__}")
    summary = prior._summarise(x)
    prior.update(summary)._require_proper()
    if conflict := find_conflict(prior, summary):
        warnings.warn(conflict, EstimationWarning, stacklevel=3)
    return summary, prior.columns or summary.columns


def dimensions(
    prior: Conjugate, columns: Columns | None
) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """Return the dimensions of each variable that has any, and the labels along each."""
    dims = {name: _DIMS[name] for name, shape in prior.variables.items() if shape}
    labels: list[Any] = list(columns or range(prior.dim))
    return dims, {dim: labels for names in dims.values() for dim in names}
