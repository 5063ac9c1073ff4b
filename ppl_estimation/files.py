"""Finding files, and writing them so that a failure leaves what was there before."""

import glob
import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError

Content = str | Callable[[Path], object]
"""A file's text, or a function that writes the file at the path that it is given."""


def matching_paths(pattern: str) -> list[str]:
    """Expand a glob, in sorted order. A name that exists, and "-", stand for themselves."""
    if pattern == "-" or os.path.exists(pattern):  # noqa: PTH110
        return [pattern]
    return sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Give a scratch path on the file system of ``target``, and explain any failure to write."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            yield Path(folder, target.name)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"cannot write {target}: {reason}") from error


def require_unprotected(target: Path) -> None:
    """Refuse a target that exists as anything but an ordinary file that may be written."""
    if not os.path.lexists(target):
        return
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    if not target.is_file():
        raise InputError(f"cannot write {target}: it is a device, a pipe or a broken link")
    if not os.access(target, os.W_OK):
        raise InputError(f"cannot write {target}: it is read-only")


def require_writable(target: Path) -> None:
    """Fail now, before any long work, if ``target`` could not be written."""
    require_unprotected(target)
    folders = Path(os.path.realpath(target.parent), target.name).parents
    created = [folder for folder in folders if not os.path.lexists(folder)]
    with _staging(target) as scratch:
        scratch.write_bytes(b"\n")
    for folder in created:
        folder.rmdir()


def write_files(contents: Mapping[Path, Content]) -> None:
    """Write all of these files, or none."""
    with staged() as stage:
        for target, content in contents.items():
            stage(target, content)


@contextmanager
def staged() -> Iterator[Callable[..., Path]]:
    """Give a function that writes a file in full beside its target, and returns where.

    At the end all are moved into place, or none. Whether a target may be replaced is for
    ``output.Output`` or ``saving.save`` to decide.
    """
    moves: list[tuple[Path, Path]] = []

    def stage(target: Path, content: Content, *, first: bool = False) -> Path:
        scratch = folders.enter_context(_staging(target))
        if isinstance(content, str):
            scratch.write_text(content, encoding="utf-8")
        else:
            content(scratch)
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        moves.insert(0 if first else len(moves), (scratch, target))
        return scratch

    with ExitStack() as folders:
        yield stage
        with ExitStack() as undo:
            for scratch, target in moves:
                undo.callback(_restorer(target, scratch.with_name(f"{scratch.name}~")))
                scratch.replace(target)
            undo.pop_all()


def _restorer(target: Path, backup: Path) -> Callable[[], object]:
    """Keep whatever is at ``target``, and return a function that puts it back."""
    if not os.path.lexists(target):
        return lambda: target.unlink(missing_ok=True)
    try:
        os.link(target, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):  # Not every file system has hard links.
        shutil.copy2(target, backup, follow_symlinks=False)
    return lambda: backup.replace(target)


def to_json(document: Any) -> str:
    """Encode as strict JSON with every digit. Arrays become lists; NaN and infinity, null."""
    return json.dumps(_plain(document), indent=1, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
