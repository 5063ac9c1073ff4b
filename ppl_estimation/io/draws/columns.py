"""Columns of scalars, such as ``cov.2.1`` or ``theta[A]``, as variables with a shape."""

import math
import re
from collections import defaultdict

import numpy as np
import xarray as xr

from ...aliases import Array, Mask
from ...errors import InputError
from ...verdict.alignment import FIRST_INDEX
from ...verdict.rounding import precision

_BRACKETS = re.compile(r"(.+?)\[(.+)\]")
_DOTS = re.compile(r"(.+?)\.([0-9]+(?:\.[0-9]+)*)\.?")  # R turns Z[1,2] into Z.1.2.
_INDEX = re.compile(r"[0-9]{1,9}")
_STATISTICS = {
    "accept_stat__": "acceptance_rate",
    "divergent__": "diverging",
    "n_leapfrog__": "n_steps",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
}
_COARSE = 0.1
"""The rounding step, in sd, above which rounding could be taken for a sampler's fault."""

Entries = dict[tuple[str, ...], int]
"""The column of each entry of a variable, by its indices as they were written."""

Coordinates = tuple[list[int] | list[str], dict[str, int]]
"""The coordinates along an axis, and their attributes."""


def assemble(header: list[str], values: Array, *, by_stan: bool) -> dict[str, xr.Dataset]:
    """Group (chain, draw, column) values into ``posterior`` and any ``sample_stats``.

    Each entry is placed by its indices, so the order of the columns does not matter. A variable
    that has too few digits for its spread gets the attribute ``rounded``. Indices are surely
    positions if they follow dots or were written ``by_stan``, which knows no labels.
    """
    variables: dict[str, Entries] = defaultdict(dict)
    statistics, positional = {}, set()
    for column, label in enumerate(header):
        if label.endswith("__"):
            name, series = _STATISTICS.get(label, label[:-2]), values[..., column]
            statistics[name] = (("chain", "draw"), series > 0 if name == "diverging" else series)
            continue
        name, indices = _parse(label)
        if not name or variables[name].setdefault(indices, column) != column:
            raise InputError(f"the column {label!r} needs a name of its own")
        if by_stan or not label.endswith("]"):
            positional.add(name)
    if not variables:
        raise InputError("it has no column of draws")
    coarse = _coarse_columns(values.reshape(-1, len(header)))
    try:
        posterior = {
            name: _variable(name, entries, values, coarse, name in positional)
            for name, entries in variables.items()
        }
        groups = {"posterior": xr.Dataset(posterior), "sample_stats": xr.Dataset(statistics)}
    except ValueError as error:
        raise InputError(f"its columns do not form variables: {error}") from error
    if clashes := variables.keys() - groups["posterior"].data_vars.keys():
        raise InputError(f"the column {min(clashes)!r} has the name of a dimension")
    return {name: group for name, group in groups.items() if group}


def _parse(label: str) -> tuple[str, tuple[str, ...]]:
    for pattern, separator in ((_BRACKETS, r",|\]\["), (_DOTS, r"\.")):
        if match := pattern.fullmatch(label):
            return match[1], tuple(index.strip() for index in re.split(separator, match[2]))
    return label, ()


def _variable(
    name: str, entries: Entries, values: Array, coarse: Mask, positional: bool
) -> xr.DataArray:
    if len({len(indices) for indices in entries}) > 1:
        raise InputError(f"the columns of {name!r} have different numbers of indices")
    axes = [_axis(name, written, positional) for written in zip(*entries, strict=True)]
    shape = tuple(len(labels) for labels, _ in axes)
    if math.prod(shape) != len(entries):
        raise InputError(f"{name!r} has shape {shape}, and only {len(entries)} column(s)")
    columns = np.empty(shape, dtype=int)
    for indices, column in entries.items():
        columns[tuple(places[i] for (places, _), i in zip(axes, indices, strict=True))] = column
    dims = [f"{name}_dim_{axis}" for axis in range(len(axes))]
    return xr.DataArray(
        values[..., columns],
        dims=("chain", "draw", *dims),
        coords={dim: (dim, *coords) for dim, (_, coords) in zip(dims, axes, strict=True)},
        attrs={"rounded": 1} if coarse[columns].any() else {},
    )


def _axis(
    name: str, written: tuple[str, ...], positional: bool
) -> tuple[dict[str, int], Coordinates]:
    """Return the position of each index along an axis, and the axis's coordinates.

    Whole numbers that count from 0 or 1 are put in order. Unless they are surely positions, the
    coordinates keep enough of them to be matched with a model that has such labels.
    """
    labels = list(dict.fromkeys(written))
    coords: Coordinates = labels, {}
    if all(map(_INDEX.fullmatch, labels)):
        ordered, positions = sorted(labels, key=int), list(range(len(labels)))
        first = int(ordered[0])
        if first <= 1 and [int(label) - first for label in ordered] == positions:
            if positional or labels in (ordered, sorted(labels)):
                coords = positions, {} if positional else {FIRST_INDEX: first}
            else:
                coords = ordered, {}
            labels = ordered
        elif first <= 1 and positional:
            raise InputError(f"the indices of {name!r} skip or repeat a number")
    return {label: position for position, label in enumerate(labels)}, coords


def _coarse_columns(values: Array) -> Mask:
    """Tell which columns of (rows, columns) have too few digits for their spread.

    Whole numbers that could have had decimals are counts.
    """
    values = np.where(np.isfinite(values) & (np.abs(values) < 1e150), values, 0)
    step = np.median(precision(values), axis=0)
    counts = (values == np.round(values)).all(axis=0) & (step < 1)
    return (step > _COARSE * (values - values[0]).std(axis=0)) & ~counts
