"""Fingerprints by which rows are recognised later, though none is kept.

Each row is hashed, and the hashes are summed modulo 2⁶⁴, so that neither the rows' order nor their
division into files matters (an additive multiset hash). Each fingerprint comes with the chance
that new rows would be the same, since few discrete values often are.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ...aliases import Array
from ...names import name_key
from ...saving import Fingerprint, LearntBatch
from .source import explained
from .table import Table

EXACT, ROUNDED = "exact", "rounded"
"""The values in any order: to the last bit, and in single precision, which every format keeps."""
SEQUENCE, SORTED = "sequence", "sorted"
"""The rounded values in their order. It is the second if equal values stand together."""
CELLS, COLUMNS = "cells", "columns"
"""The rows in any order with all their cells, such as IDs and dates, and the names of those."""

Hashes = NDArray[np.uint64]

_MODULUS = 1 << 64
_BASE = 0x9E3779B97F4A7C15
"""Of the polynomial hash that depends on order. It is SplitMix64's odd increment."""
_DROPPED_BITS = 29
"""Double precision has a fraction of 52 bits, and single precision one of 23."""
_FIRST_ROWS = 1000
"""Chances are worked out on this many rows. More could only lower them."""
_LEAST_SPREAD = 0.01
"""The share of its size by which a lone value is taken to vary. A judgement, on the safe side."""


@dataclass
class Fingerprinter:
    """Running fingerprints of the complete rows of one file or, when merged, of several.

    Attributes
    ----------
    predictors : int
        The leading columns, which new rows could share by design.
    is_verbatim : bool
        Whether the other columns are as they were written, so that their digits show their
        resolution.
    sizes : sequence of int
        The numbers of rows of earlier batches, which a file might start with.
    files, starts : list of LearntBatch
        Of each closed file, and of its first rows for each of ``sizes``.
    """

    predictors: int
    is_verbatim: bool
    sizes: Sequence[int]
    rows: int = 0
    files: list[LearntBatch] = field(default_factory=list)
    starts: list[LearntBatch] = field(default_factory=list)
    _sums: tuple[int, ...] = (0, 0, 0)
    _first: Array | None = None

    def fresh(self) -> Self:
        """Return one with the same settings that has seen nothing."""
        return type(self)(self.predictors, self.is_verbatim, self.sizes)

    def add(self, rows: Array) -> None:
        """Take in the next rows of a file."""
        if np.isnan(rows.sum()):
            rows = rows[~np.isnan(rows).any(axis=1)]
        if not len(rows):
            return
        bits = (rows + 0.0).view(np.uint64)  # The sum makes -0.0 into 0.0.
        keys = _mixed(np.arange(1, rows.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
        rounded = _mixed(_rounded(bits) @ keys + keys[0])
        powers = np.full(len(rows), _BASE, np.uint64).cumprod()
        terms = _mixed(bits @ keys + rounded), rounded, rounded * powers
        for size in self.sizes:
            if 0 < (count := size - self.rows) <= len(rows):
                sums = self._extended(int(each[:count].sum()) for each in terms)
                found = zip((EXACT, ROUNDED, SEQUENCE), sums, strict=True)
                self.starts.append(LearntBatch(size, {kind: _print(x, 0) for kind, x in found}))
        self._append(len(rows), [int(each.sum()) for each in terms], rows)

    def close(self) -> None:
        """End a file."""
        if self.rows:
            self.files.append(self.whole())

    def extend(self, later: Self) -> None:
        """Take in closed files that follow."""
        if later._first is not None:
            self._append(later.rows, later._sums, later._first)
        self.files += later.files
        self.starts += later.starts

    def whole(self) -> LearntBatch:
        """Return the fingerprints of all the rows so far."""
        if self._first is None:
            return LearntBatch(0, {})
        exact, outcomes = self._first, self._first[:, self.predictors :]
        rounded = (_rounded(exact.view(np.uint64)) << np.uint64(_DROPPED_BITS)).view(float)
        steps = np.array([_resolution(each, self.is_verbatim) for each in outcomes.T])
        coarse = np.maximum(steps, np.abs(outcomes).max(axis=0) * np.finfo(np.float32).eps)

        def log_chance(rows: Array, steps: Array, strata: NDArray[np.intp] | None = None) -> float:
            x, y = rows[:, : self.predictors], rows[:, self.predictors :]
            spread = np.where(np.ptp(y, axis=0) > 0, np.ptp(y, axis=0), _LEAST_SPREAD * abs(y[0]))
            shares = np.log(steps / np.maximum(spread, steps))
            # Columns that are derived from one another resolve no more than the coarsest does.
            finest = float(shares.sum() if self.is_verbatim else shares.max())
            return _log_chance(_codes(y), _codes(x) if strata is None else strata, finest)

        codes = _codes(rounded)
        is_sorted = np.count_nonzero(np.diff(codes)) == codes.max() < len(codes) - 1
        in_order = log_chance(rounded, coarse, np.arange(len(codes)))
        fingerprints = {
            EXACT: _print(self._sums[0], log_chance(exact, steps)),
            ROUNDED: _print(self._sums[1], log_chance(rounded, coarse)),
            SORTED if is_sorted else SEQUENCE: _print(self._sums[2], in_order),
        }
        return LearntBatch(self.rows, fingerprints)

    def _extended(self, later: Iterable[int]) -> tuple[int, ...]:
        shifts = 1, 1, pow(_BASE, self.rows, _MODULUS)
        parts = zip(self._sums, shifts, later, strict=True)
        return tuple((own + shift * more) % _MODULUS for own, shift, more in parts)

    def _append(self, count: int, sums: Iterable[int], first: Array) -> None:
        if (room := _FIRST_ROWS - self.rows) > 0:
            earlier = [] if self._first is None else [self._first]
            self._first = np.vstack([*earlier, first[:room] + 0.0])
        self._sums, self.rows = self._extended(sums), self.rows + count


def with_cells(batch: LearntBatch, table: Table, outcomes: Sequence[str]) -> LearntBatch:
    """Add fingerprints of all of a table's cells, which are read again and held in memory."""
    names = sorted(table.columns, key=name_key)
    hashes = []
    for source, positions in table.parts(names):
        with explained(source.name), closing(source.chunks(positions)) as chunks:
            for chunk in chunks:
                hashes.append(np.column_stack([_cell_hashes(x.to_pandas()) for x in chunk.columns]))
    cells, is_outcome = np.vstack(hashes), np.isin(names, outcomes)
    keys = _mixed(np.array([_text_hash(name_key(name)) for name in names], np.uint64)) | np.uint64(
        1
    )
    first = cells[:_FIRST_ROWS]
    log_chance = _log_chance(_codes(first[:, is_outcome]), _codes(first[:, ~is_outcome]), 0)
    more = {
        CELLS: _print(int(_mixed(cells @ keys).sum()), log_chance),
        COLUMNS: _print(int(keys.sum()), 0),
    }
    return LearntBatch(batch.rows, batch.fingerprints | more)


def _cell_hashes(column: pd.Series) -> Hashes:
    """Hash cells alike whether a format holds them as text, numbers, flags or dates."""

    def spelt(cell: str) -> str:
        try:
            return f"{float(cell) + 0.0:.12g}"
        except ValueError:
            return cell.strip().casefold().removesuffix(" 00:00:00")

    codes, distinct = pd.factorize(column.astype(str).where(column.notna(), ""))
    texts = (spelt(cell) for cell in distinct)
    return np.array([_text_hash(text or "nan") for text in texts], np.uint64)[codes]


def _text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _mixed(x: Hashes) -> Hashes:
    """Apply SplitMix64's finaliser (Steele, Lea and Flood, 2014), which spreads each bit."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _rounded(bits: Hashes) -> Hashes:
    return (bits + np.uint64(1 << (_DROPPED_BITS - 1))) >> np.uint64(_DROPPED_BITS)


def _print(total: int, log_chance: float) -> Fingerprint:
    return Fingerprint(f"{total:016x}", min(round(log_chance, 1), 0.0))


def _codes(rows: NDArray[np.generic]) -> NDArray[np.intp]:
    """Give equal rows the same code, from 0."""
    if not rows.shape[1]:
        return np.zeros(len(rows), np.intp)
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def _resolution(values: Array, is_verbatim: bool) -> float:
    """Return the place of the last decimal digit in use, or else the least gap between values."""
    distinct = np.unique(values)
    if not is_verbatim or not distinct.any():
        return float(np.diff(distinct).min(initial=max(np.abs(distinct).max(), 1)))
    spellings = (np.format_float_scientific(x, 14, trim="-") for x in distinct[distinct != 0])
    parts = (text.lstrip("-").replace(".", "").split("e") for text in spellings)
    return max(10.0 ** min(int(power) - len(digits) + 1 for digits, power in parts), 1e-300)


def _log_chance(values: NDArray[np.intp], strata: NDArray[np.intp], finest: float) -> float:
    """Return the multinomial log probability of these counts of values within each stratum.

    A value's probability is its frequency, which makes the chance as high as it can be. For one
    that is seen once it is at most ``exp(finest)``, the share of the range that a value covers.
    """
    counts = np.bincount(values)
    logs = np.log(counts / len(values))
    logs = np.where(counts == 1, np.minimum(logs, finest), logs)
    cells = np.bincount(_codes(np.column_stack([strata, values])))
    orders = special.gammaln(np.bincount(strata) + 1).sum() - special.gammaln(cells + 1).sum()
    return float(orders + counts @ logs)
