"""What both routes do before they build a model: check the input, and name the dimensions."""

import warnings
from typing import Any

from ...aliases import Columns
from ...conjugate.conflict import find_conflict
from ...conjugate.family import Conjugate
from ...conjugate.operations import altered, sufficient_statistics
from ...errors import EstimationWarning, InputError


def prepare(prior: Conjugate, x: Any) -> tuple[Any, Columns | None]:
    """Return the sufficient statistics and the column names, and warn of a conflicting prior."""
    if not isinstance(prior, Conjugate):
        raise InputError(f"prior must be one of the conjugate families, not {type(prior).__name__}")
    summary = sufficient_statistics(prior, x)
    if conflict := find_conflict(prior, summary):
        warnings.warn(conflict, EstimationWarning, stacklevel=3)
    return summary, prior.columns or summary.columns


def dimensions(
    prior: Conjugate, columns: Columns | None
) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """Return the dimensions of each variable that has any, and the labels along each."""
    variables = altered(prior, columns=columns).variables
    found = {name: variables.dimensions(name) for name in variables if variables[name]}
    coords = {dim: labels for _, own in found.values() for dim, labels in own.items()}
    return {name: dims for name, (dims, _) in found.items()}, coords
