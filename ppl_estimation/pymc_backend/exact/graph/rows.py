"""Counting a model's observations, and keeping only the first of them."""

from dataclasses import replace

import pytensor.tensor as pt

from ....errors import NoExactPosterior
from ...graph.evaluator import measure
from .snapshot import Observation, Snapshot


def count_rows(model: Snapshot) -> int:
    """Return the length of the observed variables, whose first axes list the observations."""
    return max((length for length, _ in _rows(model).values()), default=0)


def first_rows(model: Snapshot, count: int) -> Snapshot:
    """Keep only the first observations of each observed variable."""
    kept = {}
    for name, (length, is_separable) in _rows(model).items():
        each = model.observations[name]
        if 0 < count < length and (each.is_rescaled or not is_separable):
            reason = "is scaled by total_size" if each.is_rescaled else "has no term for each row"
            raise NoExactPosterior(
                f"the likelihood of {name} {reason}, so it cannot be cut short; build the model "
                f"again on the first {count:,} rows"
            )
        if count < length:
            each = each._replace(term=each.term[:count] if count else pt.zeros(0), kept=count)
        kept[name] = each
    return replace(model, observations=kept)


def _rows(model: Snapshot) -> dict[str, tuple[int, bool]]:
    """Return each observed variable's length, and whether its term has an entry for each row."""
    graphs = [
        pt.as_tensor(g) for each in model.observations.values() for g in (each.term, each.data)
    ]
    shapes = iter(measure(model.inputs, graphs).shapes if graphs else ())
    rows = {}
    for (name, each), term, data in zip(model.observations.items(), shapes, shapes, strict=True):
        length = data[0] if len(data) > _axes_of_one(each) else 1
        length = length if each.kept is None else each.kept
        rows[name] = length, term[:1] == (length,) and len(term) <= len(data)
    return rows


def _axes_of_one(observation: Observation) -> int:
    """Count the axes of one observation. Time is not among them, though it is for PyMC."""
    is_series = type(observation.op).__module__.endswith(".timeseries")
    return (getattr(observation.op, "ndim_supp", 0) or 0) - is_series
