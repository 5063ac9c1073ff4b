"""Matching the dimensions and labels of draws to those of a variable."""

from collections.abc import Sequence

import xarray as xr

from ..errors import InputError
from ..targets.variables import Axis

RUNS = ["chain", "draw"]


def aligned(values: xr.DataArray, name: str, axes: Sequence[Axis]) -> xr.DataArray:
    """Order the axes, and the labels on each. Labels with nothing in common go by position."""
    if not set(RUNS) <= set(values.dims):
        raise InputError(f"variable {name!r} needs dimensions chain and draw, not {values.dims}")
    values = values.transpose(*RUNS, ...)
    for dim, axis in zip(values.dims[2:], axes, strict=False):
        if not axis.labels or dim not in values.coords:
            continue
        given, labels = ([*map(str, each)] for each in (values[dim].values, axis.labels))
        if sorted(given) == sorted(labels):
            values = values.isel({dim: [given.index(label) for label in labels]})
        elif values[dim].dtype.kind not in "iu" and {*given} & {*labels}:
            raise InputError(f"variable {name!r} is labelled {given}, not {labels}")
    return values
