"""From what the user named to sources: globs, pipes, folders and formats."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...errors import InputError
from ...files import matching_paths
from ...names import listed
from .columnar import Frame, Parquet, is_parquet
from .delimited import Delimited
from .options import ReadOptions
from .source import Source, explained
from .workbook import Sheet


def open_sources(data: Any, options: ReadOptions, cleanup: ExitStack) -> list[Source]:
    """Open paths, globs and "-", or wrap a data frame. Copies of pipes are left to ``cleanup``."""
    patterns = list(data) if isinstance(data, list | tuple) else [data]
    if not patterns or not all(isinstance(item, str | os.PathLike) for item in patterns):
        return [Frame(data, options)]
    sources: list[Source] = []
    seen: set[Path] = set()
    for name in _expand([os.fspath(pattern) for pattern in patterns]):
        path, shown = Path(name).resolve(), "standard input" if name == "-" else name
        is_folder = name != "-" and path.is_dir()
        with explained(shown):
            parts = open_folder(Path(name), options) if is_folder else []
            files = {part.path for part in parts} or {path}
            if files & seen:
                raise InputError(f"{name} is given twice, which would count its rows twice")
            seen |= files
            if name == "-" or not (is_folder or path.is_file()):
                path = _copy_of_pipe(name, cleanup)
            sources += parts or [_open(path, shown, options)]
    return sources


def _expand(patterns: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        if not (names := matching_paths(pattern)):
            raise InputError(f"cannot read {pattern}: no such file")
        yield from names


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
        signature = file.read(4)
    if signature.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return Sheet(path, name, options)
    if is_parquet(path):
        return Parquet(path, name, options)
    return Delimited(path, name, options, "gzip" if signature[:2] == b"\x1f\x8b" else "detect")


_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_folder(folder: Path, options: ReadOptions) -> list[Parquet]:
    """Open every Parquet file below a folder. A subfolder ``key=value`` gives a column."""
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta table, whose files may hold deleted rows; export it as Parquet"
        )
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=_natural)
    sources, others = [], []
    for path in files:
        inner = path.relative_to(folder)
        keys = dict(part.split("=", 1) for part in inner.parent.parts if "=" in part)
        if any(part.startswith((".", "_")) and "=" not in part for part in inner.parts):
            continue
        if path.suffix == ".parquet" or is_parquet(path):
            values = {unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in keys.items()}
            with explained(str(path)):
                sources.append(Parquet(path.resolve(), str(path), options, values))
        else:
            others.append(inner)
    if not sources:
        pattern = others and folder.joinpath(*["*"] * len(others[0].parts))
        advice = f"; name its files, as in '{pattern}{others[0].suffix}'" if others else ""
        raise InputError(f"{folder} is a folder with no Parquet file{advice}")
    if others:
        sources[0].notes += (f"Not read in {folder}, as not Parquet: {listed(map(str, others))}.",)
    return sources


def _natural(path: Path) -> list[int | str]:
    """Put part.2 before part.10, so that the rows keep their order."""
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
