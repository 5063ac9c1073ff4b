"""What every reader of draws returns, and the reader of ArviZ's netCDF and zarr stores."""

from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from ...errors import InputError
from ...verdict.draws import DATA_GROUPS

NETCDF = (".nc", ".nc4", ".netcdf", ".h5")
_GROUPS = ("posterior", "sample_stats")


class Contents(NamedTuple):
    """The draws in one file.

    Attributes
    ----------
    groups : {name: Dataset}
        ``posterior``, and ``sample_stats`` and the data if the file has any.
    notes : list of str
        What was left out or assumed.
    is_tidy : bool
        Whether it is a table that anyone could have added a column to, and not a sampler's file.
    has_own_density : bool
        False if any approximate density in the file is known not to be that of its draws, or
        not to be on the scale of the model's.
    """

    groups: dict[str, xr.Dataset]
    notes: list[str]
    is_tidy: bool
    has_own_density: bool = True


def warm_up_note(rows: int) -> str:
    """Say how much warm-up was dropped, in the same words for every format."""
    return f"Left out {rows:,} {'row' if rows == 1 else 'rows'} of saved warm-up from each chain."


def is_zarr(path: Path) -> bool:
    """Tell whether a path is a zarr group, of version 3 or 2."""
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def read_store(path: Path) -> Contents:
    """Read the groups of a store, or else its root as the posterior."""
    options: dict[str, Any] = {"engine": "h5netcdf"}
    kind = "netCDF-4"
    if is_zarr(path):
        options, kind = {"engine": "zarr", "consolidated": False}, "xarray's zarr"
    try:
        with xr.open_datatree(path, **options) as tree:
            nodes = {name: tree[name] for name in _GROUPS if name in tree.children}
            groups = {name: node.to_dataset().load() for name, node in nodes.items()}
            if "posterior" not in groups:
                groups = {"posterior": tree.to_dataset().load()}
            data = {n: tree[n].to_dataset().load() for n in DATA_GROUPS if n in tree.children}
            warm_up = tree.children.get("warmup_posterior", xr.Dataset()).sizes.get("draw")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"it is cut short, damaged or not {kind} ({error})") from error
    if not {"chain", "draw"} <= set(groups["posterior"].dims):
        raise InputError("it has no posterior group with the dimensions chain and draw")
    groups = {
        name: group.transpose("chain", "draw", ...)
        for name, group in groups.items()
        if {"chain", "draw"} <= set(group.dims)
    }
    return Contents(groups | data, [warm_up_note(warm_up)] if warm_up else [], is_tidy=False)
