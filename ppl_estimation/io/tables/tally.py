"""What is kept of one group's rows as they stream past. Tallies of neighbouring files merge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array, Columns, Index
from ...gaussian.patterns import Pattern, split_by_pattern
from ...gaussian.stats import GaussianStats, empty_stats, summarise_rows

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
