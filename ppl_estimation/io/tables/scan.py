"""Scanning a file into running statistics and a sample by group, within budgets of memory."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array, Columns, Index
from ...conjugate.fingerprints import Fingerprinter
from ...errors import InputError
from ...gaussian.patterns import Pattern, split_by_pattern
from ...gaussian.stats import GaussianStats, empty_stats, summarise_rows
from ...names import quoted
from .selection import Coded, Selection

_PATTERN_OVERHEAD = 400
"""Added to each pattern's cells, so that a budget bounds their number as well as their size."""


class KeyedRows(NamedTuple):
    """Rows with a random key each. Those with the lowest keys are a reservoir sample."""

    keys: NDArray[np.uint64]
    positions: Index
    rows: Array


class Tally:
    """Running statistics, their earlier states, and a sample, for one group.

    ``patterns`` holds the statistics of incomplete rows, and ``prefixes`` the earlier states of
    ``complete``. Either is None once it has been given up to bound memory.
    """

    def __init__(self, columns: Columns) -> None:
        self.rows = 0
        self.complete = empty_stats(len(columns), columns)
        self.patterns: dict[Pattern, GaussianStats] | None = {}
        self.pattern_cells = 0
        self.prefixes: list[GaussianStats] | None = []
        self._entries: list[KeyedRows] = []
        self._cutoff = np.uint64(2**64 - 1)

    def add(self, rows: Array, room: int) -> None:
        """Count more rows, using at most about ``room`` more cells for new patterns."""
        self.rows += len(rows)
        stats = summarise_rows(rows, columns=self.complete.columns)
        if not np.isfinite(stats.scatter).all():
            incomplete = np.isnan(rows).any(axis=1)
            self._add_incomplete(rows[incomplete], self.pattern_cells + room)
            rows = rows[~incomplete]
            stats = summarise_rows(rows, columns=self.complete.columns)
        before, self.complete = self.complete, self.complete + stats
        while self.prefixes is not None and (size := 1 << len(self.prefixes)) <= self.complete.n:
            first = summarise_rows(rows[: size - int(before.n)], columns=before.columns)
            self.prefixes.append(before + first)

    def _add_incomplete(self, rows: Array, most_cells: int) -> None:
        for pattern, index in split_by_pattern(rows) if self.patterns is not None else ():
            if self.pattern_cells > most_cells:
                return  # The caller sees that the budget is spent, and gives the patterns up.
            if pattern:
                self._add_pattern(pattern, summarise_rows(rows[index[:, None], pattern]))

    def _add_pattern(self, pattern: Pattern, stats: GaussianStats) -> None:
        if self.patterns is None:
            return
        if pattern in self.patterns:
            self.patterns[pattern] += stats
        else:
            self.patterns[pattern] = stats
            self.pattern_cells += len(pattern) ** 2 + _PATTERN_OVERHEAD

    def enter(self, entries: KeyedRows) -> None:
        """Offer rows to the sample."""
        kept = np.flatnonzero(entries.keys <= self._cutoff)
        if kept.size:
            self._entries.append(KeyedRows._make(field[kept] for field in entries))

    def trim(self, size: int) -> None:
        """Drop rows that can no longer be sampled, when there are enough to repay the work."""
        if sum(len(entry.rows) for entry in self._entries) > 1.25 * size or self._entries[16:]:
            self._entries = [self.sample(size)]
            if 0 < size == len(self._entries[0].keys):
                self._cutoff = self._entries[0].keys.max()

    def sample(self, size: int) -> KeyedRows:
        """Return the ``size`` rows with the lowest keys, in file order."""
        fields = [np.concatenate(field) for field in zip(*self._entries, strict=True)]
        if len(fields[0]) > size:
            lowest = np.sort(np.argpartition(fields[0], size)[:size])
            fields = [field[lowest] for field in fields]
        return KeyedRows(*fields)

    def extend(self, later: "Tally", offset: int) -> None:
        """Take in the tally of rows that follow, whose file starts at table row ``offset``."""
        self.rows += later.rows
        for entry in later._entries:
            self._entries.append(entry._replace(positions=entry.positions + offset))
        if later.patterns is None:
            self.patterns = None
        for pattern, stats in (later.patterns or {}).items():
            self._add_pattern(pattern, stats)
        if self.prefixes is None or later.prefixes is None:
            self.prefixes = None
        else:
            # A file is summarised without knowing how many rows precede it, so past the first
            # file each doubling is marked by the first state at or beyond it.
            for prefix in (*later.prefixes, later.complete):
                reached = self.prefixes[-1].n if self.prefixes else 0
                if int(self.complete.n + prefix.n).bit_length() > int(reached).bit_length():
                    self.prefixes.append(self.complete + prefix)
        self.complete += later.complete


# Budgets for all groups together, in float64 cells. 1 << 24 of them take 128 MB, and each is a
# judgement between exactness on unusual tables and a peak of memory that a laptop has.
_SCATTER_CELLS = 1 << 24
_SAMPLE_CELLS = 1 << 24
_PATTERN_CELLS = 1 << 23
_PREFIX_CELLS = 1 << 19  # For each doubling of the rows.
_POOLED_CELLS = 1 << 22

_POOLED_ROWS = 1000  # For each group.


class Scan:
    """The tallies of some neighbouring files, by label code, held to the budgets.

    What is given up depends only on all the rows seen, and not on how they were divided.
    """

    def __init__(self, selection: Selection, sample_rows: int, max_groups: int) -> None:
        self.selection, self.labels = replace(selection, parts=()), selection.new_labels()
        self.sample_rows, self.max_groups = sample_rows, max_groups
        self.tallies: list[Tally] = []
        self.rows = 0
        self.every_pattern = True
        self.fingerprints: Fingerprinter | None = None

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

    def add(self, batch: KeyedRows, codes: Index | None) -> None:
        """Count a batch, whose labels all have tallies."""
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
        """Give up whatever exceeds a budget."""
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


def _by_code(batch: KeyedRows, codes: Index | None) -> Iterator[tuple[int, KeyedRows]]:
    if codes is None:
        yield 0, batch
        return
    # NumPy sorts 16-bit integers by radix, several times faster than wider ones.
    order = np.argsort(codes.astype(np.min_scalar_type(-codes.max() - 2)), kind="stable")
    ends = np.cumsum(np.bincount(codes + 1))
    rows = batch.rows.T.take(order, axis=1).T
    keys, index = batch.keys[order], batch.positions[order]
    for code in np.flatnonzero(np.diff(ends)):
        span = slice(ends[code], ends[code + 1])
        yield int(code), KeyedRows(keys[span], index[span], rows[span])


def _pooled(batches: Iterator[Coded], scan: Scan) -> Iterator[Coded]:
    """Join batches when groups are many, since each group has a fixed cost in each batch."""
    pool: list[Coded] = []
    count = 0
    for batch in batches:
        scan.grow()
        pool.append(batch)
        count += len(batch[0])
        if count >= min(_POOLED_ROWS * len(scan.tallies), _POOLED_CELLS // batch[0].shape[1]):
            yield _joined(pool)
            pool, count = [], 0
    if pool:
        yield _joined(pool)


def _joined(pool: list[Coded]) -> Coded:
    if len(pool) == 1:
        return pool[0]
    rows, codes = zip(*pool, strict=True)
    return np.concatenate(rows), None if codes[0] is None else np.concatenate(codes)


def scan_file(
    selection: Selection,
    seed: np.random.SeedSequence,
    sample_rows: int,
    max_groups: int,
    fingerprinter: Fingerprinter | None = None,
    count: Callable[[int], None] | None = None,
) -> Scan:
    """Scan a selection of one part, telling ``count`` the size of each batch."""
    scan, random = Scan(selection, sample_rows, max_groups), np.random.SFC64(seed)
    scan.fingerprints = fingerprinter and fingerprinter.fresh()
    with closing(selection.read(selection.parts[0], scan.labels)) as batches:
        for rows, codes in _pooled(batches, scan):
            index = np.arange(scan.rows, scan.rows + len(rows))
            scan.add(KeyedRows(random.random_raw(len(rows)), index, rows), codes)
            if scan.fingerprints:
                scan.fingerprints.add(
                    rows if codes is None or codes.min() >= 0 else rows[codes >= 0]
                )
            if count:
                count(len(rows))
    if scan.fingerprints:
        scan.fingerprints.close()
    return scan


def merge_scans(*scans: Scan) -> Scan:
    """Merge into a new scan, since Dask may run a task again on the same inputs."""
    first = scans[0]
    total = Scan(first.selection, first.sample_rows, first.max_groups)
    total.fingerprints = first.fingerprints and first.fingerprints.fresh()
    for scan in scans:
        codes = [total.labels.code(label) for label in scan.labels.names] or [0]
        if scan.tallies:
            total.grow()
        for code, tally in zip(codes, scan.tallies, strict=False):
            total.tallies[code].extend(tally, total.rows)
        if total.fingerprints and scan.fingerprints:
            total.fingerprints.extend(scan.fingerprints)
        total.labels.count_as_read(scan.labels)  # type: ignore[arg-type]
        total.rows += scan.rows
        total.every_pattern &= scan.every_pattern
    total.economise()
    return total
