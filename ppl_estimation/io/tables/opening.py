"""From what the user named to sources: globs, pipes and formats."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...errors import InputError
from .columnar import Frame, Parquet
from .delimited import Delimited
from .options import ReadOptions
from .source import Source
from .workbook import Sheet


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read into one line that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        code = getattr(error, "errno", None)
        reason = os.strerror(code) if code else " ".join(str(error).split())
        raise InputError(f"cannot read {name}: {reason}") from error


def open_sources(data: Any, options: ReadOptions, cleanup: ExitStack) -> list[Source]:
    """Open paths, globs and "-", or wrap a data frame. Copies of pipes are left to ``cleanup``."""
    patterns = list(data) if isinstance(data, list | tuple) else [data]
    if not patterns or not all(isinstance(item, str | os.PathLike) for item in patterns):
        return [Frame(data, options)]
    sources, seen = [], set()
    for name in _expand([os.fspath(pattern) for pattern in patterns]):
        path = Path(name).resolve()
        if path in seen:
            raise InputError(f"{name} is given twice, which would count its rows twice")
        seen.add(path)
        shown = "standard input" if name == "-" else name
        with explained(shown):
            if name == "-" or not path.is_file():
                path = _copy_of_pipe(name, cleanup)
            sources.append(_open(path, shown, options))
    return sources


def _expand(patterns: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        if pattern == "-" or Path(pattern).exists():
            names = [pattern]
        else:
            home = os.path.expanduser(pattern)  # noqa: PTH111
            names = sorted(glob.glob(home, recursive=True))  # noqa: PTH207
        if not names:
            raise InputError(f"cannot read {pattern}: no such file")
        for name in names:
            if Path(name).is_dir():
                example = Path(name, "*.parquet")
                raise InputError(f"{name} is a folder; name its files, as in '{example}'")
            yield name


def _copy_of_pipe(name: str, cleanup: ExitStack) -> Path:
    """Save a pipe to a temporary file, because a table is read more than once."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "pipe")
    with (
        nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as pipe,
        path.open("wb") as copy,
    ):
        shutil.copyfileobj(pipe, copy)
    return path


def _open(path: Path, name: str, options: ReadOptions) -> Source:
    """Tell the format by its signature, since a pipe has no extension."""
    with path.open("rb") as file:
        signature = file.read(5)
    if signature.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return Sheet(path, name, options)
    if signature == b"PAR1\x15":
        return Parquet(path, name, options)
    return Delimited(path, name, options, "gzip" if signature[:2] == b"\x1f\x8b" else "detect")
