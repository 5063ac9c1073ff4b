"""A user's model file, which is run as Python."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from ..errors import InputError


def run_model_file(path: Path) -> dict[str, Any]:
    """Run a file that defines ``model``, and return every name that it defines.

    The file can import modules that lie beside it. Its ``if __name__ == "__main__"`` block is
    not run. Whatever it raises is bad input, and is reported with its line.
    """
    if not path.is_file():
        raise InputError(f"found no model file at {path}")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        names = runpy.run_path(str(path), run_name="__model__")
    except (Exception, SystemExit) as error:
        raise InputError(_describe(path, error)) from error
    if "model" not in names:
        raise InputError(f"{path} must define `model`, as in `with pm.Model() as model:`")
    return names


def _describe(path: Path, error: BaseException) -> str:
    """Name the error, and the last line of the model file that led to it."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError):
        places.append((str(error.filename), error.lineno))
        message = error.msg
    lines = [line for file, line in places if Path(file).resolve() == path.resolve()]
    where = f"{path}, line {lines[-1]}" if lines else str(path)
    return f"{where}: {type(error).__name__}: {' '.join(message.split())}"
