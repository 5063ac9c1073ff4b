"""Any sampler's draws, read from files."""

import glob
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from ...errors import EstimationWarning, InputError
from ...verdict.draws import DATA_GROUPS
from .contents import NETCDF, Contents, is_zarr, read_store
from .deriving import Formula, derived, renamed
from .text import read_csv
from .weights import holds_weights, weighted, with_densities

_SUFFIXES = (".csv", ".csv.gz", ".tsv", *NETCDF)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def read_draws(
    paths: Paths,
    *,
    rename: Mapping[str, str] | None = None,
    derive: Mapping[str, Formula] | None = None,
) -> xr.DataTree:
    r"""Read ArviZ netCDF or zarr, Stan's CSV, or a tidy CSV with ``chain`` and ``draw`` columns.

    Parameters
    ----------
    paths : path, or list of paths
        Each is a file, a pattern such as ``"chain*.csv"``, or a folder of draws. The chains of
        all the files are put side by side.
    rename : {name in the file: new name}, optional
    derive : {new name: expression or function}, optional
        An expression is run as Python on one draw at a time, after renaming, with NumPy's
        functions at hand: ``"sigma**2"``, ``"L @ L.T"``. Indices count from 0. A function is
        given one draw as a dictionary.

    Returns
    -------
    xarray.DataTree
        ``posterior``, and ``sample_stats`` if the files have any. Weights become ``log_weight``
        there, and an approximation's log density and the model's become ``log_q`` and ``log_p``.
        Any ``observed_data`` and ``constant_data`` are those of the first file.

    Warns
    -----
    EstimationWarning
        Of whatever was left out or assumed, such as saved warm-up. The same sentences are in
        ``attrs["notes"]`` of the result, one to a line.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "draws.csv"
    >>> _ = path.write_text("chain,draw,sigma\n1,1,1.125\n1,2,3.5\n")
    >>> read_draws(path, derive={"sigma2": "sigma**2"}).posterior["sigma2"].values
    array([[ 1.265625, 12.25    ]])
    """
    files = find_files(paths)
    parts = [_read(path) for path in files]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    posterior = _join(files, [part.groups["posterior"] for part in parts])
    _refuse_repeated_chains(posterior)
    if rounded := [name for name, each in posterior.items() if each.attrs.get("rounded")]:
        warnings.warn(
            f"the draws of {', '.join(map(str, rounded))} are constant, or rounded by more than a "
            "tenth of their sd; write more digits (in CmdStan, with sig_figs=17)",
            EstimationWarning,
            stacklevel=2,
        )
    posterior = derived(renamed(posterior, rename or {}), derive or {}, notes)
    statistics = _statistics(files, parts, notes)
    groups = weighted(posterior, statistics, notes, is_tidy=all(part.is_tidy for part in parts))
    groups |= {name: each for name, each in parts[0].groups.items() if name in DATA_GROUPS}
    try:
        tree = xr.DataTree.from_dict(groups)
    except ValueError as error:
        raise InputError(f"a variable needs another name; use rename: {error}") from error
    for note in notes:
        warnings.warn(note, EstimationWarning, stacklevel=2)
    tree.attrs = {"notes": "\n".join(notes)} if notes else {}
    tree.encoding["sources"] = tuple(file.absolute() for file in files)
    return tree


def files_behind(draws: object) -> tuple[Path, ...]:
    """Return the files that ``read_draws``, ArviZ or xarray read these draws from, if any."""
    parts = draws, getattr(draws, "posterior", None)
    encoding = {
        key: value for each in parts for key, value in getattr(each, "encoding", {}).items()
    }
    sources = encoding.get("sources", [encoding.get("source")])
    return tuple(Path(each) for each in sources if isinstance(each, str | Path))


def find_files(paths: Paths) -> list[Path]:
    """Expand patterns and folders, each in sorted order."""
    files = []
    for given in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if given.is_dir() and not is_zarr(given):
            found = [*filter(_is_draws, given.iterdir())]
        else:
            found = [given] if given.exists() else [*map(Path, glob.glob(str(given)))]  # noqa: PTH207
        if not found:
            raise InputError(f"found no file of draws at {given}")
        files += sorted(found)
    if not files:
        raise InputError("paths must name at least one file of draws")
    return files


def _is_draws(path: Path) -> bool:
    return is_zarr(path) or path.name.lower().endswith(_SUFFIXES)


def _read(path: Path) -> Contents:
    try:
        is_store = is_zarr(path) or path.suffix.lower() in NETCDF
        return read_store(path) if is_store else read_csv(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _statistics(files: list[Path], parts: list[Contents], notes: list[str]) -> xr.Dataset:
    """Join the sampler's statistics, if every file has some."""
    each = [with_densities(part) for part in parts]
    if all(each):
        return _join(files, each)
    if any(each):
        lacking = next(path for path, stats in zip(files, each, strict=True) if not stats)
        if any(map(holds_weights, each)):
            raise InputError(f"{lacking} has no weights, and another of the files has")
        notes.append(f"{lacking} has no sampler statistics, so those of every file are left out.")
    return xr.Dataset()


def _join(files: list[Path], parts: list[xr.Dataset]) -> xr.Dataset:
    """Put the chains of several files side by side, if the files hold the same things."""
    layouts = [{name: each.shape[1:] for name, each in part.items()} for part in parts]
    for path, part, layout in zip(files, parts, layouts, strict=True):
        if part.sizes["draw"] != parts[0].sizes["draw"]:
            raise InputError(
                f"{path} has {part.sizes['draw']} draws a chain and {files[0]} has "
                f"{parts[0].sizes['draw']}; one may be cut short"
            )
        if differing := sorted({str(name) for name, _ in layout.items() ^ layouts[0].items()}):
            raise InputError(f"{path} and {files[0]} differ in the variable {differing[0]!r}")
    try:
        joined = xr.concat(
            [part.drop_vars(["chain", "draw"], errors="ignore") for part in parts],
            "chain",
            data_vars="minimal",
            coords="minimal",
            compat="equals",
            join="exact",
            combine_attrs="drop_conflicts",
        )
    except ValueError as error:
        raise InputError(
            f"the files of draws label their variables differently: {error}"
        ) from error
    return joined.assign_coords({dim: np.arange(joined.sizes[dim]) for dim in ("chain", "draw")})


def _refuse_repeated_chains(posterior: xr.Dataset) -> None:
    """Refuse a chain that appears twice, since it would pass for twice the evidence."""
    arrays = [each.values for each in posterior.values() if each.dims[:2] == ("chain", "draw")]
    first: dict[bytes, int] = {}
    for chain in range(posterior.sizes["chain"]):
        moves = any((array[chain, 1:] != array[chain, :1]).any() for array in arrays)
        content = b"".join(array[chain].tobytes() for array in arrays)
        if moves and first.setdefault(content, chain) != chain:
            raise InputError(
                f"chains {first[content]} and {chain} hold the same draws; give each file once, "
                "and each chain its own seed"
            )
