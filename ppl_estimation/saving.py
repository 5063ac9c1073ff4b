"""What the saved formats share: a header, a schema, a checksum and the history of a fit.

A file is JSON whose keys are those of a msgspec ``Struct``. The schema checks types, and whatever
is built from it checks values. An unknown key is refused, so that no release half reads a file.
"""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec

from .errors import EstimationWarning, InputError
from .files import require_unprotected, to_json, write_files

POSTERIOR, CLASSIFIER = "ppl-estimation-posterior", "ppl-estimation-classifier"
VERSION = 1

Document = dict[str, Any]
PathLike = str | os.PathLike[str]
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class Schema(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A JSON object in a saved file."""


class LearntBatch(Schema, frozen=True):
    """A table, or one file of it, that a posterior has been updated with."""

    rows: Count
    digests: dict[str, Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]]


class Provenance(Schema, frozen=True, omit_defaults=True):
    """Where a fit came from. It plays no part in the fit's numbers, nor in its equality.

    Attributes
    ----------
    reading : dict
        What gave its table's cells their meaning, as ``columns.reading.Reading`` writes it.
    batches : tuple of LearntBatch
    """

    reading: dict[str, str | list[str] | dict[str, dict[str, str]] | None] = {}
    batches: tuple[LearntBatch, ...] = ()


def saved_text(kind: str, content: Mapping[str, Any], provenance: Provenance) -> str:
    """Return the text of a saved file of the format ``kind``."""
    document = {"format": kind, "version": VERSION, **content, **msgspec.to_builtins(provenance)}
    document = json.loads(to_json(document))
    return to_json(document | {"checksum": _checksum(document)})


def save(path: PathLike, kind: str, content: Mapping[str, Any], provenance: Provenance) -> None:
    """Write a saved file, in place of nothing but an earlier one."""
    require_replaceable(Path(path), kind)
    write_files({Path(path): saved_text(kind, content, provenance)})


def require_replaceable(path: Path, kind: str, *, is_updated: bool = False) -> None:
    """Refuse to save over anything but an empty file, or an unedited one of the same format.

    One that ``is_updated`` may have been edited, since what it holds goes into its replacement.
    """
    require_unprotected(path)
    if not os.path.lexists(path) or not path.stat().st_size:
        return
    try:
        document = read_saved(path, kind)
    except InputError:
        fault = f"is not a saved {_noun(kind)}"
    else:
        if is_updated or not _is_edited(document):
            return
        fault = "has been edited since it was saved"
    raise InputError(f"{path} {fault}, so it is not written over; move it, or choose another name")


def read_saved(path: PathLike, *kinds: str) -> Document:
    """Parse a saved file that has one of these formats, in a version that this release reads."""
    wanted = " or ".join(map(_noun, kinds))
    try:
        with Path(path).open("rb") as file:
            start = file.read(1024)
            # A table given by mistake may be too large to hold.
            document = json.loads(start + file.read()) if b"{" in start else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved {wanted}: {error}") from error
    found = document.get("format") if isinstance(document, dict) else None
    if document is None or found not in (POSTERIOR, CLASSIFIER):
        raise InputError(f"{path} is not a saved {wanted}")
    if found not in kinds:
        raise InputError(f"{path} is not a saved {wanted}: it is a saved {_noun(found)}")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: there is no format version {version!r}")
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release reads "
            f"({VERSION}); upgrade ppl-estimation"
        )
    return document


@contextmanager
def restoring(path: PathLike, document: Document, schema: Any) -> Iterator[tuple[Any, Provenance]]:
    """Give a file's content as ``schema``, and report any fault in building on it as damage."""
    content = {key: document[key] for key in document if key not in _HEADER}
    history = {key: content.pop(key) for key in Provenance.__struct_fields__ if key in content}
    try:
        yield msgspec.convert(content, schema), msgspec.convert(history, Provenance)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from error
    except (msgspec.ValidationError, IndexError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if _is_edited(document):
        warnings.warn(
            f"{path} has changed since it was saved; restore it from a copy or, if the change was "
            'meant, remove its key "checksum"',
            EstimationWarning,
            stacklevel=4,
        )


_HEADER = ("format", "version", "checksum")


def _noun(kind: str) -> str:
    return kind.removeprefix("ppl-estimation-")


def _is_edited(document: Document) -> bool:
    return "checksum" in document and document["checksum"] != _checksum(document)


def _checksum(document: Document) -> str:
    """SHA-256 of the content, whatever its spacing, order of keys, or spelling of 1 as 1.0."""
    content = json.dumps({key: document[key] for key in document if key != "checksum"})
    canonical = json.dumps(json.loads(content, parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()
