"""Matching the dimensions and labels of draws to those of a variable.

Both go by name where both sides have names, and by position where one side has none. What ArviZ
makes up for want of a name, such as ``theta_dim_0`` with the coordinates 0, 1, ..., is a position.
"""

import re
import warnings
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import xarray as xr

from ..errors import EstimationWarning, InputError
from ..names import label_value
from ..targets.variables import Axis

RUNS = ["chain", "draw"]

FIRST_INDEX = "first_index"
"""An attribute of coordinates 0, 1, ... that were written from this number, and may be labels."""

_MADE_UP = re.compile(r"(?:.*_)?dim_?(\d+)", re.DOTALL)


def aligned(values: xr.DataArray, name: str, axes: Sequence[Axis]) -> xr.DataArray:
    """Put the dimensions, and the entries along each, in the order of ``axes``."""
    if not set(RUNS) <= set(values.dims):
        raise InputError(f"variable {name!r} needs dimensions chain and draw, not {values.dims}")
    values = values.transpose(*RUNS, ...)
    if values.ndim != len(RUNS) + len(axes):
        return values
    dims = _matched_dims(values, axes)
    orders = {
        dim: _order(values[dim], axis, name)
        for dim, axis in zip(dims, axes, strict=True)
        if dim in values.coords
    }
    return values.transpose(*RUNS, *dims).isel(orders)


def has_labels(values: xr.DataArray) -> bool:
    """Tell whether the entries of a variable are known by anything but their positions."""
    dims = [dim for dim in values.dims if dim in values.coords and dim not in RUNS]
    return not all(_counts(_keys(values[dim].values)) for dim in dims)


def _matched_dims(values: xr.DataArray, axes: Sequence[Axis]) -> list[Hashable]:
    """Find each axis by its name, or else by labels that only it has, or else by position."""
    free = list(values.dims[len(RUNS) :])
    numbers = {dim: int(match[1]) for dim in free if (match := _MADE_UP.fullmatch(str(dim)))}
    if len(numbers) == len(free):
        free.sort(key=numbers.__getitem__)
    found: dict[int, Hashable] = {}
    for place, axis in enumerate(axes):
        if axis.name in free:
            found[place] = free.pop(free.index(axis.name))
    wanted = {i: {*_keys(axis.labels or ())} for i, axis in enumerate(axes) if i not in found}
    for dim in [dim for dim in free if dim in values.coords]:
        given = _keys(values[dim].values)
        places = [place for place, labels in wanted.items() if labels == {*given}]
        if len(places) == 1 and places[0] not in found and not _counts(given):
            found[places[0]] = free.pop(free.index(dim))
    return [found[place] if place in found else free.pop(0) for place in range(len(axes))]


def _order(coordinate: xr.DataArray, axis: Axis, name: str) -> slice | list[int]:
    """Return where the draws hold each entry along an axis."""
    first = coordinate.attrs.get(FIRST_INDEX)
    written = list(coordinate.values + first if first else coordinate.values)
    given, labels = _keys(written), _keys(axis.labels or ())
    if len({*labels}) < len(labels):  # Versions such as 1.1 and 1.10 differ only as text.
        given, labels = [*map(str, written)], [*map(str, axis.labels or ())]
    if given == labels:
        return slice(None)
    is_integer = coordinate.dtype.kind in "iu"
    if is_integer and first is None and _MADE_UP.fullmatch(str(coordinate.name)):
        order = np.argsort(written).tolist()
        if _counts([given[place] for place in order]):
            # A list would copy the draws, which may take a gigabyte.
            return slice(None) if order == sorted(order) else order
    if len(given) == len(labels) and {*given} == {*labels}:
        if is_integer and _counts(given) and (first is not None or given[0] == 0):
            raise InputError(
                f"variable {name!r} is indexed {_shown(written)}, which could be positions or the "
                f"model's labels {_shown(axis.labels or ())}; store labelled entries in the "
                f"model's order, or mark positions as such: {name}.1 in a CSV, and no "
                "coordinates in xarray"
            )
        places = {label: place for place, label in enumerate(given)}
        return [places[label] for label in labels]
    if labels and not _counts(given):
        fault = f"variable {name!r} is labelled {_shown(written)}, not {_shown(axis.labels or ())}"
        if {*map(_folded, given)} & {*map(_folded, labels)}:
            raise InputError(fault)
        warnings.warn(f"{fault}, so it is matched by position", EstimationWarning, stacklevel=2)
    return slice(None)


def _counts(keys: Sequence[Hashable]) -> bool:
    """Tell whether labels count up from 0 or from 1, as positions do."""
    return any(list(keys) == list(range(start, start + len(keys))) for start in (0, 1))


def _keys(labels: Iterable[Hashable]) -> list[Hashable]:
    return [label_value(label) for label in labels]


def _folded(key: Hashable) -> Hashable:
    return key.casefold() if isinstance(key, str) else key


def _shown(labels: Sequence[Hashable], most: int = 8) -> str:
    return str([*map(str, labels[:most]), *(["..."] if labels[most:] else [])])
