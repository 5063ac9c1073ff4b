"""How finely draws were saved, read off the values themselves."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array

_READ = 300
"""How many values are read to find the digits that a writer kept."""
_SCREENED = 500
"""Steps that matter leave a few hundred possible values, so this many draws come back to one."""


class Precision(NamedTuple):
    """What a writer kept: a type of float, some significant digits, or some decimal places."""

    kind: type[np.floating]
    digits: int
    places: int

    @classmethod
    def of(cls, values: Array) -> "Precision":
        """Find the least precision that could hold all of these values."""
        seen = np.abs(values.flat[np.linspace(0, values.size - 1, _READ).astype(int)])
        seen = np.unique(np.where(np.isfinite(seen), seen, 0))
        with np.errstate(all="ignore"):
            kind = np.float32 if (seen.astype(np.float32) == seen).all() else np.float64
        written = [np.format_float_scientific(kind(value)).split("e") for value in seen]
        digits = [len(mantissa) - 1 for mantissa, _ in written]
        places = [count - 1 - int(power) for count, (_, power) in zip(digits, written, strict=True)]
        return cls(kind, max(digits), max(places))

    @property
    def is_full(self) -> bool:
        """Whether nothing of a double was lost."""
        return self.digits > np.finfo(float).precision

    def steps(self, values: Array) -> Array:
        """Return the width of the range of numbers that would have been saved as each value."""
        size = np.where(np.isfinite(values), np.abs(values), 0)
        with np.errstate(all="ignore"):
            last = np.maximum(np.floor(np.log10(size)) + 1 - self.digits, -self.places)
            return np.fmax(10.0**last, np.spacing(size.astype(self.kind)))

    def round(self, values: Array) -> Array:
        """Save other values in the same way."""
        if self.is_full:
            return values
        steps = self.steps(values)
        return np.round(values / steps) * steps


def precision(values: Array) -> Array:
    """Return the width of the range of numbers that would have been saved as each value."""
    return Precision.of(values).steps(values)


def rounding_steps(values: Array) -> Array:
    """Return the typical step between the values that each series (chain, draw, k) could hold.

    Draws that were rounded and then transformed have all their digits. They still give themselves
    away by coming back to earlier values: a sampler repeats one only while it stands still.
    """
    steps = np.median(precision(values[:, :: values.shape[1] // 50 + 1]), axis=(0, 1))
    for column, series in enumerate(np.moveaxis(values, -1, 0)):
        if _returns(series[:, : _SCREENED // len(series) + 1], 1) and _returns(series, 0.75):
            steps[column] = np.median(np.diff(np.unique(series)))
    return steps


def _returns(series: Array, share: float) -> bool:
    """Tell whether chains (chain, draw) have fewer distinct values than a share of their moves."""
    return bool(1 < len(np.unique(series)) < share * np.count_nonzero(np.diff(series)))
