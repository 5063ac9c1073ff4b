"""One pass over a table, here or on a cluster, into statistics and a sample for each group."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..gaussian.arrays import Array
from ..gaussian.partitions import merge_in_tree
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import GaussianStats
from .cells import quoted
from .cluster import connect
from .selection import Selection
from .tally import Lottery, Tally

# Budgets for all groups together, in float64 cells.
_SCATTER_CELLS = 1 << 24
_SAMPLE_CELLS = 1 << 24
_PATTERN_CELLS = 1 << 23
_PREFIX_CELLS = 1 << 19  # For each doubling of the rows.

_PROGRESS_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Group:
    """The rows with one label.

    Attributes
    ----------
    label : str or None
        None if the table has no label column.
    rows : int
        All its rows, complete or not.
    stats : PatternStats
    every_pattern : bool
        False if there were too many patterns of missing cells, so ``stats`` has only complete rows.
    sample : array of shape (k, d)
        A uniform sample of its rows in file order, or all of them if they fit.
    sample_index : array of shape (k,)
        The table row of each, from 0.
    prefixes : tuple of GaussianStats
        Of its first 1, 2, 4, ... complete rows, and last of all of them. Past the first file the
        sizes double only roughly. Very wide or many groups keep the last alone.
    """

    label: str | None
    rows: int
    stats: PatternStats
    every_pattern: bool
    sample: Array
    sample_index: NDArray[np.intp]
    prefixes: tuple[GaussianStats, ...]


@dataclass(frozen=True, eq=False)
class Summary:
    """The groups in label order, the rows read, and how many of those had no label."""

    groups: tuple[Group, ...]
    rows: int
    unlabelled: int


def summarise(
    selection: Selection,
    *,
    seed: int | None,
    sample_rows: int = 5000,
    max_groups: int = 1000,
    scheduler: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Summary:
    """Read a selection once, in bounded memory.

    Files are summarised apart and merged in a tree. With a ``scheduler`` that is done by a Dask
    cluster, which gives the same result, sample included.
    """
    seeds = np.random.SeedSequence(seed).spawn(len(selection.parts))
    files = [
        (replace(selection, parts=(part,)), own_seed, sample_rows, max_groups)
        for part, own_seed in zip(selection.parts, seeds, strict=True)
    ]
    if scheduler is None:
        counter = _Counter(progress)
        scan = merge_in_tree(lambda file: _scan(*file, counter.add), _merge, files)
    else:
        with connect(scheduler) as client:
            if progress:
                progress(f"Reading {len(files)} file(s) on {scheduler}")
            submit = partial(client.submit, pure=False)
            root = merge_in_tree(lambda file: submit(_scan, *file), partial(submit, _merge), files)
            scan = root.result()
    selection.require_rows(scan.rows)
    if not scan.tallies:
        raise InputError(f"column {quoted(selection.label or '')} has no labels")
    return scan.summary()


class _Counter:
    """Reports the rows read so far, every few seconds."""

    def __init__(self, progress: Callable[[str], object] | None) -> None:
        self._progress, self._rows, self._said = progress, 0, time.monotonic()

    def add(self, rows: int) -> None:
        self._rows += rows
        if self._progress and time.monotonic() - self._said > _PROGRESS_SECONDS:
            self._progress(f"Read {self._rows:,} rows")
            self._said = time.monotonic()


class _Scan:
    """The tallies of some neighbouring files, by label code, held to the budgets.

    What is given up depends only on all the rows seen, and not on how they were divided.
    """

    def __init__(self, selection: Selection, sample_rows: int, max_groups: int) -> None:
        self.selection, self.labels = replace(selection, parts=()), selection.new_labels()
        self.sample_rows, self.max_groups = sample_rows, max_groups
        self.tallies: list[Tally] = []
        self.rows = 0
        self.every_pattern = True

    def grow(self) -> None:
        """Start a tally for each new label, or refuse them."""
        label, columns = self.selection.label, self.selection.columns
        count = 1 if label is None else len(self.labels.names)
        limit = min(self.max_groups, _SCATTER_CELLS // len(columns) ** 2)
        if count > limit:
            width = f" with {len(columns)} columns" if limit < self.max_groups else ""
            raise InputError(
                f"column {quoted(label or '')} has at least {count} different values, and the "
                f"limit{width} is {limit} groups or classes; is it an ID or a measurement?"
            )
        self.tallies += [Tally(columns) for _ in range(count - len(self.tallies))]
        if count * len(columns) ** 2 > _PREFIX_CELLS:
            for tally in self.tallies:
                tally.prefixes = None

    def add(self, batch: Lottery, codes: NDArray[np.intp] | None) -> None:
        self.grow()
        self.rows += len(batch.rows)
        room = _PATTERN_CELLS - sum(tally.pattern_cells for tally in self.tallies)
        for code, entries in _by_code(batch, codes):
            tally = self.tallies[code]
            room += tally.pattern_cells
            tally.add(entries.rows, room - tally.pattern_cells)
            room -= tally.pattern_cells
            tally.enter(entries)
        self.economise()

    def economise(self) -> None:
        spent = sum(tally.pattern_cells for tally in self.tallies) > _PATTERN_CELLS
        self.every_pattern &= not spent
        size = self.sample_size()
        for tally in self.tallies:
            tally.trim(size)
            if not self.every_pattern:
                tally.patterns = None

    def sample_size(self) -> int:
        """Return the most rows a group may keep. Room that small groups leave goes to the rest."""
        counts = np.sort([tally.rows for tally in self.tallies])
        room = _SAMPLE_CELLS // (len(self.selection.columns) + 2) - (np.cumsum(counts) - counts)
        shares = room // np.arange(len(counts), 0, -1)
        return int(min([self.sample_rows, *shares[shares < counts][:1]]))

    def summary(self) -> Summary:
        size, columns = self.sample_size(), self.selection.columns
        groups = []
        for label, tally in zip_longest(self.labels.names, self.tallies):
            complete, sample = tally.complete, tally.sample(size)
            parts = {**PatternStats.of(complete).parts, **(tally.patterns or {})}
            earlier = [prefix for prefix in tally.prefixes or () if prefix.n < complete.n]
            groups.append(
                Group(
                    label=label,
                    rows=tally.rows,
                    stats=PatternStats(len(columns), parts, columns),
                    every_pattern=self.every_pattern or complete.n == tally.rows,
                    sample=sample.rows,
                    sample_index=sample.positions,
                    prefixes=(*earlier, complete) if complete.n else (),
                )
            )
        groups.sort(key=lambda group: group.label or "")
        return Summary(tuple(groups), self.rows, self.rows - sum(group.rows for group in groups))


def _by_code(batch: Lottery, codes: NDArray[np.intp] | None) -> Iterator[tuple[int, Lottery]]:
    if codes is None:
        yield 0, batch
        return
    # NumPy sorts 16-bit integers by radix, several times faster than wider ones.
    order = np.argsort(codes.astype(np.min_scalar_type(-codes.max() - 2)), kind="stable")
    ends = np.cumsum(np.bincount(codes + 1))
    rows = batch.rows.T.take(order, axis=1).T
    tickets, index = batch.tickets[order], batch.positions[order]
    for code in np.flatnonzero(np.diff(ends)):
        span = slice(ends[code], ends[code + 1])
        yield int(code), Lottery(tickets[span], index[span], rows[span])


def _scan(
    selection: Selection,
    seed: np.random.SeedSequence,
    sample_rows: int,
    max_groups: int,
    count: Callable[[int], None] | None = None,
) -> _Scan:
    scan, random = _Scan(selection, sample_rows, max_groups), np.random.SFC64(seed)
    with closing(selection.read(selection.parts[0], scan.labels)) as batches:
        for rows, codes in batches:
            index = np.arange(scan.rows, scan.rows + len(rows))
            scan.add(Lottery(random.random_raw(len(rows)), index, rows), codes)
            if count:
                count(len(rows))
    return scan


def _merge(*scans: _Scan) -> _Scan:
    """Merge into a new scan, since Dask may run a task again on the same inputs."""
    first = scans[0]
    total = _Scan(first.selection, first.sample_rows, first.max_groups)
    for scan in scans:
        codes = [total.labels.code(label) for label in scan.labels.names] or [0]
        if scan.tallies:
            total.grow()
        for code, tally in zip(codes, scan.tallies, strict=False):
            total.tallies[code].extend(tally, total.rows)
        total.rows += scan.rows
        total.every_pattern &= scan.every_pattern
    total.economise()
    return total
