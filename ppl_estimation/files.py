"""Writing files so that a failure leaves what was there before, and reading saved ones."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError

Content = str | Callable[[Path], object]
"""A file's text, or a function that writes the file at the path that it is given."""


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Give a scratch path on the file system of ``target``, and explain any failure to write."""
    try:
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            yield Path(folder, target.name)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"cannot write {target}: {reason}") from error


def require_writable(target: Path) -> None:
    """Fail now, before any long work, if ``target`` could not be written."""
    created = [folder for folder in target.absolute().parents if not folder.exists()]
    with _staging(target) as scratch:
        scratch.write_bytes(b"\n")
    for folder in created:
        folder.rmdir()


def write_files(contents: Mapping[Path, Content]) -> None:
    """Write every file in full beside its target, and only then move them all into place."""
    with ExitStack() as stack:
        staged = {}
        for target, content in contents.items():
            staged[target] = scratch = stack.enter_context(_staging(target))
            if isinstance(content, str):
                scratch.write_text(content, encoding="utf-8")
            else:
                content(scratch)
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        for target, scratch in staged.items():
            scratch.replace(target)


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


def read_saved(path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    """Read a JSON object, whose "format" is None unless it has one."""
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved {kind}: {error}") from error
    return {"format": None} | (content if isinstance(content, dict) else {})


@contextmanager
def restoring(
    path: str | os.PathLike[str], document: Mapping[str, Any], supported: int
) -> Iterator[None]:
    """Check a saved file's version, and report any fault in restoring it as damage."""
    version = document.get("version")
    if type(version) is int and version > supported:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release reads "
            f"({supported}); upgrade ppl-estimation"
        )
    try:
        if document["version"] != supported:
            raise InputError(f"there is no format version {version!r}")
        yield
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from error
    except (IndexError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
