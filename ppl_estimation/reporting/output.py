"""The output folder of a command."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import Content, to_json, write_files
from ..workflows.result import Result, versions
from .html import render
from .page import Page

if TYPE_CHECKING:
    import xarray as xr


def result_document(result: Result) -> dict[str, Any]:
    """Return what ``--json`` prints, and ``result.json`` holds."""
    return {
        "status": result.status,
        **result.to_dict(),
        "has_draws": result.draws is not None,
        "versions": versions(),
    }


def write_output(
    folder: Path, result: Result, page: Page, extra: Mapping[Path, Content] | None = None
) -> None:
    """Write ``report.html``, ``result.json``, any draws and any extra files, or none of them."""
    contents: dict[Path, Content] = {folder / "report.html": render(page, versions())}
    if (draws := result.draws) is not None:
        contents[folder / "draws.nc"] = _netcdf(draws)
    stale = draws is None and _report_has_draws(folder)
    document = to_json(result_document(result))
    write_files({**contents, **(extra or {}), folder / "result.json": document})
    if stale:
        (folder / "draws.nc").unlink(missing_ok=True)


def _report_has_draws(folder: Path) -> bool:
    """Tell whether ``draws.nc`` is part of the report being replaced, and not the user's own."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((folder / "result.json").read_bytes())["has_draws"] is True
    return False


def _netcdf(draws: "xr.DataTree") -> Content:
    # Encoded in memory, because HDF5 does not survive a full disk.
    return lambda path: path.write_bytes(draws.to_netcdf(engine="h5netcdf"))
