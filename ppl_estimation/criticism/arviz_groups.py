"""The groups of ``draws.nc`` that ArviZ's ``loo`` and ``plot_ppc_dist`` read."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..targets.variables import Variables

if TYPE_CHECKING:
    import xarray as xr

MOST_VALUES = 5_000_000
"""Draws times observed values. Each of the two groups then takes up to 40 MB."""


def require_room(draws: int, values: int) -> None:
    """Refuse groups that would make the file too large."""
    if draws * values > MOST_VALUES:
        raise InputError(
            f"{draws:,} draws of {values:,} observed values are more than {MOST_VALUES:,} numbers"
        )


def with_group(
    tree: "xr.DataTree", group: str, arrays: Mapping[str, np.ndarray], data: Variables
) -> "xr.DataTree":
    """Return a copy with one more group, whose axes are labelled as those of the data.

    Outside ``observed_data``, the first axis of each array lists the chains end to end.
    """
    import xarray as xr

    posterior, made = tree["posterior"].to_dataset(), {}
    runs = {} if group == "observed_data" else {k: posterior[k].values for k in ("chain", "draw")}
    for name, array in arrays.items():
        shape = array.shape[bool(runs) :]
        # A multivariate observation has one log density, so it lacks the data's last axes.
        known = data if shape == data[name][: len(shape)] else Variables({name: shape})
        dims, labels = known.dimensions(name)
        own = {_storable(dim): _labels(labels[dim]) for dim in dims[: len(shape)]}
        values = array.reshape([*map(len, runs.values()), *shape])
        made[_storable(name)] = xr.DataArray(values, runs | own, [*runs, *own])
    groups = {name: each.to_dataset() for name, each in tree.children.items()}
    return xr.DataTree.from_dict({"/": tree.to_dataset(), **groups, group: xr.Dataset(made)})


def _storable(name: str) -> str:
    return name.replace("/", "∕")


def _labels(labels: list[object]) -> np.ndarray:
    numeric = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels if numeric else [str(label) for label in labels])
