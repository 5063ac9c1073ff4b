"""Making sure that models describe the same observations, so that their scores can be compared."""

from collections.abc import Mapping

import numpy as np

from ...errors import InputError

Data = Mapping[str, np.ndarray]


def matched(data: Mapping[str, Data]) -> dict[str, list[str]]:
    """Put each model's observed variables in the order in which they hold the first's data."""
    (first, standard), *others = data.items()
    orders = {first: list(standard)}
    for name, own in others:
        orders[name] = list(standard if own.keys() == standard.keys() else own)
        ours, theirs = (_values(data[each], orders[each]) for each in (first, name))
        start = f"{first} and {name} are not models of the same data"
        if ours.shape != theirs.shape:
            raise InputError(
                f"{start}: they observe {ours.shape[1]:,} and {theirs.shape[1]:,} values"
            )
        if not np.array_equal(ours[0], theirs[0]):
            if np.array_equal(np.sort(ours[0]), np.sort(theirs[0])):
                raise InputError(f"{start}: the values are in another order; give both the same")
            at = int(np.argmax(ours[0] != theirs[0]))
            raise InputError(
                f"{start}: value {at:,} is {ours[0, at]} in one and {theirs[0, at]} in the other. "
                "For a model of transformed data, observe the data themselves, as with "
                "pm.LogNormal in place of a Normal for their logs"
            )
        if not np.array_equal(ours[1], theirs[1]):
            raise InputError(
                f"of {first} and {name}, one gives the data a probability and the other a density, "
                "and these cannot be compared; make both discrete or both continuous"
            )
    return orders


def _values(data: Data, order: list[str]) -> np.ndarray:
    """Return all the values, over a row that marks those of a discrete distribution."""
    arrays = [data[name].ravel() for name in order]
    return np.hstack([[each, np.full(each.size, each.dtype.kind in "biu")] for each in arrays])
