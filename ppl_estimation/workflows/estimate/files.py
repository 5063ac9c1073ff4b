"""The files that ``estimate`` writes beside its report: a saved posterior, and predictions."""

import os
from pathlib import Path
from typing import Any

from ...conjugate.storage import dumps
from ...errors import InputError
from ...files import Content, require_writable
from .record import EstimateResult

_PREDICTIONS = "predictions.csv"
_REPORT = ("report.html", "result.json", "draws.nc")


def require_free(out: Path, save: Path | None, data: Any, predict: Any) -> None:
    """Refuse to write over an input or a part of the report, or where we cannot."""
    given = [each for x in (data, predict) for each in (x if isinstance(x, list | tuple) else [x])]
    inputs = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    taken = {path.resolve() for path in (*inputs, out, *(out / name for name in _REPORT))}
    for target in [out / _PREDICTIONS] * (predict is not None) + ([save] if save else []):
        if target.resolve() in taken:
            raise InputError(f"{target} is an input or a part of the report; choose another name")
        require_writable(target)
        taken.add(target.resolve())


def extra_files(result: EstimateResult, out: Path, save: Path | None) -> dict[Path, Content]:
    """Return what is to be written with the report, or not at all."""
    files: dict[Path, Content] = {save: dumps(result.saved)} if save else {}
    return files | ({out / _PREDICTIONS: result.predictions.write} if result.predictions else {})
