"""Fingerprints by which rows are recognised later, though none is kept.

Each row is hashed, and the hashes are summed modulo 2⁶⁴, so that neither the rows' order nor their
division into files matters (an additive multiset hash). Each fingerprint comes with the chance
that new rows would be the same, since few discrete values often are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..aliases import Array, Mask
from ..saving import LearntBatch

EXACT, ROUNDED = "exact", "rounded"
"""The values in any order: to the last bit, and in single precision, which every format keeps."""
SEQUENCE = "sequence"
"""The rounded values in their order."""
CELLS, COLUMNS = "cells", "columns"
"""The rows in any order with all their cells, such as IDs and dates, and the names of those."""

Hashes = NDArray[np.uint64]

_OF_VALUES = EXACT, ROUNDED, SEQUENCE
_MODULUS = 1 << 64
_BASE = 0x9E3779B97F4A7C15
"""Of the polynomial hash that depends on order. It is SplitMix64's odd increment."""
_DROPPED_BITS = 29
"""Double precision has a fraction of 52 bits, and single precision one of 23."""
_FIRST_ROWS = 1000
"""Chances are worked out on this many rows. More could only lower them."""
_LEAST_SPREAD = 0.01
"""The share of its size by which a lone value is taken to vary. A judgement, on the safe side."""


class NewBatch(NamedTuple):
    """The digests of some rows, and the log of the chance that new rows would give each.

    It ``is_sorted`` if equal rows stand together, so that their order says little.
    """

    rows: int
    digests: dict[str, str]
    log_chances: dict[str, float]
    is_sorted: bool

    def learnt(self) -> LearntBatch:
        """Return what a posterior keeps."""
        return LearntBatch(self.rows, self.digests)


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
    earlier : sequence of LearntBatch
    files, starts : list of NewBatch
        Of each closed file, and of any first rows of one that match an ``earlier`` batch.
    """

    predictors: int
    is_verbatim: bool
    earlier: Sequence[LearntBatch]
    rows: int = 0
    files: list[NewBatch] = field(default_factory=list)
    starts: list[NewBatch] = field(default_factory=list)
    _sums: tuple[int, ...] = (0, 0, 0)
    _first: Array | None = None

    def fresh(self) -> Self:
        """Return one with the same settings that has seen nothing."""
        return type(self)(self.predictors, self.is_verbatim, self.earlier)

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
        ends = [old for old in self.earlier if 0 < old.rows - self.rows <= len(rows)]
        running = rounded.cumsum(dtype=np.uint64) if ends else rounded
        for count in sorted({old.rows - self.rows for old in ends if self._ends_as(old, running)}):
            start = replace(self)
            start._append(count, [int(each[:count].sum()) for each in terms], rows[:count])
            self.starts.append(start.whole())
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

    def learnt(self) -> LearntBatch:
        """Return the digests of all the rows so far."""
        return LearntBatch(self.rows, _digests(_OF_VALUES, self._sums))

    def whole(self) -> NewBatch:
        """Return the digests with their chances, which take far longer."""
        if self._first is None:
            return NewBatch(0, {}, {}, False)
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
        log_chances = {
            EXACT: log_chance(exact, steps),
            ROUNDED: log_chance(rounded, coarse),
            SEQUENCE: log_chance(rounded, coarse, np.arange(len(codes))),
        }
        return NewBatch(self.rows, self.learnt().digests, log_chances, bool(is_sorted))

    def _ends_as(self, old: LearntBatch, running: Hashes) -> bool:
        """Tell whether the ``running`` sum of the next rows' hashes completes an earlier batch."""
        total = self._sums[1] + int(running[old.rows - self.rows - 1])
        return _digests([ROUNDED], [total % _MODULUS])[ROUNDED] == old.digests.get(ROUNDED)

    def _extended(self, later: Iterable[int]) -> tuple[int, ...]:
        shifts = 1, 1, pow(_BASE, self.rows, _MODULUS)
        parts = zip(self._sums, shifts, later, strict=True)
        return tuple((own + shift * more) % _MODULUS for own, shift, more in parts)

    def _append(self, count: int, sums: Iterable[int], first: Array) -> None:
        if (room := _FIRST_ROWS - self.rows) > 0:
            earlier = [] if self._first is None else [self._first]
            self._first = np.vstack([*earlier, first[:room] + 0.0])
        self._sums, self.rows = self._extended(sums), self.rows + count


def with_cells(batch: NewBatch, cells: Hashes, names: Hashes, is_outcome: Mask) -> NewBatch:
    """Add fingerprints of a whole table, given a hash of each cell and of each column's name."""
    keys, first = _mixed(names) | np.uint64(1), cells[:_FIRST_ROWS]
    log_chance = _log_chance(_codes(first[:, is_outcome]), _codes(first[:, ~is_outcome]), 0)
    digests = _digests((CELLS, COLUMNS), (int(_mixed(cells @ keys).sum()), int(keys.sum())))
    return batch._replace(
        digests=batch.digests | digests, log_chances=batch.log_chances | {CELLS: log_chance}
    )


def _mixed(x: Hashes) -> Hashes:
    """Apply SplitMix64's finaliser (Steele, Lea and Flood, 2014), which spreads each bit."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _rounded(bits: Hashes) -> Hashes:
    return (bits + np.uint64(1 << (_DROPPED_BITS - 1))) >> np.uint64(_DROPPED_BITS)


def _digests(kinds: Sequence[str], sums: Sequence[int]) -> dict[str, str]:
    return {kind: f"{total:016x}" for kind, total in zip(kinds, sums, strict=True)}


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
    return min(float(orders + counts @ logs), 0.0)
