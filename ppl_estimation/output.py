"""The guard on a run's output: it replaces only what an earlier run wrote, and deletes nothing.

A hidden file in the output folder, the manifest, holds the SHA-256 of each file that was written
there. A file that does not match it is the user's, however it got there.
"""

import csv
import hashlib
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from .errors import InputError
from .files import Content, matching_paths, require_unprotected, require_writable, staged, to_json
from .progress import logger
from .saving import PathLike, require_replaceable

REPORT, RESULT, DRAWS = "report.html", "result.json", "draws.nc"
PREDICTIONS, MEMBERSHIPS = "predictions.csv", "memberships.csv"
MANIFEST = ".ppl-estimation"
_NAMES = (REPORT, RESULT, DRAWS, PREDICTIONS, MEMBERSHIPS)

_COPYING_SECONDS = 0.1
"""Copying a folder stamps its files in any order. A judgement: longer would pass a user's file."""
_WRITING_SECONDS = 60
"""The longest that a disk is taken to need for flushing one file, before the next is written."""

_UNREAD_NS = 2 * 3600 * 10**9
"""Linux and macOS note a read if the last was before the last write, and Windows after an hour."""


class SaveTarget(NamedTuple):
    """Where a fit of the format ``kind`` is to be saved, and any saved fit that it updates."""

    path: Path
    kind: str
    prior: Any = None


class _Written(msgspec.Struct, frozen=True):
    """A file's digest, that of the one before it, and the globs and folders that its run read.

    With both digests, a run that is killed between two files leaves both recognisable.
    """

    sha256: list[str]
    patterns: list[str]


class Output:
    """The files that one run may write. Making it refuses, before any work, what it could not.

    Parameters
    ----------
    folder : path
    inputs : iterable
        Paths, globs, folders and lists of them. Anything else, such as a data frame, is ignored.
    writes : {name: bool}, optional
        Whether the run may write each of these in ``folder``, beside the report and the result.
    save : SaveTarget, optional
    find : function
        Lists the paths that one input stands for.
    """

    def __init__(
        self,
        folder: PathLike,
        inputs: Iterable[Any] = (),
        writes: Mapping[str, bool] | None = None,
        save: SaveTarget | None = None,
        find: Callable[[str], Sequence[PathLike]] = matching_paths,
    ) -> None:
        self.folder, self.save = Path(folder), save
        manifest = self._manifest()
        self._matches: dict[str, list[str]] = {}
        self._inputs: set[tuple[int, int] | None] = set()
        self._patterns: list[str] = []
        for name in _paths_among(inputs):
            found = [os.fspath(each) for each in find(name)]
            if found != [name] and not os.path.isfile(name):  # noqa: PTH113
                self._patterns.append(self._key(name))
                kept = [each for each in found if not self._came_of(each, name, manifest)]
                if kept and kept != found:
                    self._matches[name] = kept
                    left_out = ", ".join(each for each in found if each not in kept)
                    logger.info(f"Not read, as the output of an earlier run: {left_out}")
            self._inputs.update(map(_input_identity, self._matches.get(name, found)))
        self._prior = {_identity(each) for each in _paths_among([save.prior] if save else [])}
        names = [REPORT, RESULT, *(name for name, wanted in (writes or {}).items() if wanted)]
        targets = [self.folder / name for name in names] + ([save.path] if save else [])
        self._targets = targets
        self._require_free(targets, manifest)
        for target in [*targets, self.folder / MANIFEST]:
            require_writable(target)

    def to_read(self, given: Any) -> Any:
        """Return an input, less the files that its globs match only since they were last run."""
        names = list(_paths_among([given]))
        if self._matches.keys().isdisjoint(names):
            return given
        return [each for name in names for each in self._matches.get(name, [name])]

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count as inputs the folder's files that are read meanwhile, as a model file may do.

        Their access times tell, since HDF5 and Arrow open files unseen by Python. The report is
        not watched, since a browser may be reading it.
        """
        before = {}
        for path in (self.folder / name for name in _NAMES if name != REPORT):
            with suppress(OSError):
                status = path.stat()
                os.utime(path, ns=(status.st_mtime_ns - _UNREAD_NS, status.st_mtime_ns))
                before[path] = path.stat().st_atime_ns
        yield
        for path, accessed in before.items():
            with suppress(OSError):
                if path.stat().st_atime_ns != accessed:
                    self._inputs.add(_identity(path))
        self._require_free(self._targets, self._manifest())

    def stale(self, written: Iterable[Path]) -> list[str]:
        """Name the files that would pass for a part of this report, but are not from this run."""
        own = {self._key(path) for path in written}
        read = self._inputs | self._prior
        return [
            name
            for name in sorted({*_NAMES, *self._manifest()} - own)
            if Path(name).name == name
            and (self.folder / name).is_file()
            and _identity(self.folder / name) not in read
        ]

    def write(self, contents: Mapping[Path, Content]) -> None:
        """Write all of these files or none. The folder may have changed, so it is checked again."""
        with staged() as stage:
            scratches = {target: stage(target, content) for target, content in contents.items()}
            manifest = self._manifest()
            self._require_free(contents, manifest)
            # The result that vouches for these is about to be replaced.
            for path in (self.folder / name for name in _NAMES if name not in manifest):
                if path not in contents and _is_listed_by_result(path, RESULT in manifest):
                    manifest[path.name] = _Written([_digest(path)], [])
            for target, scratch in scratches.items():
                earlier = [_digest(target)] if target.is_file() else []
                entry = _Written([_digest(scratch), *earlier], self._patterns)
                # A fit that is saved elsewhere matters only if a glob could come to match it.
                if self._patterns or Path(key := self._key(target)).name == key:
                    manifest[self._key(target)] = entry
            stage(self.folder / MANIFEST, to_json(msgspec.to_builtins(manifest)), first=True)

    def _require_free(self, targets: Iterable[Path], manifest: Mapping[str, _Written]) -> None:
        targets = list(targets)
        if self.save:
            self._require_apart(self.save.path)
        for target in targets:
            require_unprotected(target)
            is_fit = self.save is not None and target == self.save.path
            read = self._inputs if is_fit else self._inputs | self._prior
            if (identity := _identity(target)) is not None and identity in read:
                remedy = "save under another name" if is_fit else "choose another output folder"
                raise InputError(f"{target} is an input, so it is not written over; {remedy}")
        for target in targets:
            if self.save and target == self.save.path:
                is_updated = _identity(target) in self._prior
                require_replaceable(target, self.save.kind, is_updated=is_updated)
            elif target.is_file() and not self._is_ours(target, manifest):
                fault = "is not known as the output of an earlier run"
                if self._key(target) in manifest:
                    fault = "has changed since an earlier run wrote it"
                raise InputError(
                    f"{target} {fault}, so it is not written over; "
                    "move it, or choose another output folder"
                )

    def _require_apart(self, fit: Path) -> None:
        """Refuse to save a fit as a part of the report. Some file systems ignore letter case."""
        first = Path(self._key(fit)).parts[:1]
        is_part = first and first[0].casefold() in (*_NAMES, MANIFEST)
        if is_part or _located(self.folder / REPORT).is_relative_to(_located(fit)):
            raise InputError(f"{fit} is a part of the report; save under another name")

    def _is_ours(self, path: Path, manifest: Mapping[str, _Written]) -> bool:
        if (entry := manifest.get(self._key(path))) and _digest(path) in entry.sha256:
            return True
        return _is_listed_by_result(path, has_manifest=RESULT in manifest)

    def _came_of(self, match: str, pattern: str, manifest: Mapping[str, _Written]) -> bool:
        """Tell whether a run that read ``pattern`` wrote ``match``, which has not changed."""
        is_folder = self._key(match) == "."
        entry = manifest.get(REPORT if is_folder else self._key(match))
        if entry is None or self._key(pattern) not in entry.patterns:
            return False
        if is_folder:
            return {path.name for path in self.folder.iterdir()} <= {*manifest, MANIFEST}
        return Path(match).is_file() and _digest(Path(match)) in entry.sha256

    def _key(self, path: PathLike) -> str:
        """Spell a path from the folder, so that the two can be moved together."""
        located = _located(Path(path))
        with suppress(ValueError):  # Windows has no relative path to another drive.
            return os.path.relpath(located, self.folder.resolve())
        return str(located)

    def _manifest(self) -> dict[str, _Written]:
        with suppress(OSError, ValueError, msgspec.MsgspecError):
            listed = json.loads((self.folder / MANIFEST).read_bytes())
            return msgspec.convert(listed, dict[str, _Written])
        return {}


def _paths_among(inputs: Iterable[Any]) -> Iterator[str]:
    for given in inputs:
        # A list of rows is data, and may be long.
        group = given if isinstance(given, list | tuple) else [given]
        if all(isinstance(each, str | os.PathLike) for each in group):
            yield from map(os.fspath, group)


def _located(path: Path) -> Path:
    """Resolve all but a final link, since it is the link itself that a write would replace."""
    return Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))


def _identity(path: PathLike) -> tuple[int, int] | None:
    """Return the device and inode, which every name of a file and every link to it share."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _input_identity(name: str) -> tuple[int, int] | None:
    if name != "-":
        return _identity(name)
    with suppress(OSError, ValueError, AttributeError):
        status = os.fstat(sys.stdin.fileno())
        return status.st_dev, status.st_ino
    return None


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _is_listed_by_result(path: Path, has_manifest: bool) -> bool:
    """Recognise our file where no manifest lists it: in a copy, or from a release that kept none.

    ``result.json`` must be just as we write it and must describe the file. The file must date
    from between the report, which was written first, and the result, which was written last.
    """
    folder = path.parent
    with suppress(OSError, ValueError, LookupError, TypeError, csv.Error):
        text = (folder / RESULT).read_text(encoding="utf-8")
        result = json.loads(text)
        version = result["versions"]["ppl-estimation"]
        if text != to_json(result) or (has_manifest and "stale_files" in result):
            return False
        times = {
            name: (folder / name).stat().st_mtime for name in _NAMES if (folder / name).exists()
        }
        last = times.pop(RESULT)
        if path.name == RESULT:
            return last - max(times.values(), default=last) <= _WRITING_SECONDS
        # Predictions are made before the sampler runs, and keep that date.
        first = (
            -math.inf if path.name == PREDICTIONS else times.get(REPORT, last - _WRITING_SECONDS)
        )
        is_in_time = first - _COPYING_SECONDS <= times[path.name] <= last + _COPYING_SECONDS
        return is_in_time and _is_as_described(path, result, version)
    return False


def _is_as_described(path: Path, result: Mapping[str, Any], version: str) -> bool:
    if path.name == DRAWS:
        with path.open("rb") as store:
            return result["has_draws"] is True and store.read(4) == b"\x89HDF"
    with path.open(encoding="utf-8", newline="") as file:
        if path.name == REPORT:
            footer = file.read().rpartition("<footer>")[2].strip()
            return footer.startswith(f"ppl-estimation {version}") and footer.endswith("</html>")
        lines = csv.reader(file)
        header = set(next(lines, ()))
        rows = result["rows_predicted" if path.name == PREDICTIONS else "rows"]
        has_our_columns = "row" in header or header >= {"mean", "lower", "upper"}
        return has_our_columns and sum(1 for _ in lines) == rows
