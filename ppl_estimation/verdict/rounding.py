"""How finely draws were saved, read off the values themselves."""

import numpy as np

from ..aliases import Array

_READ = 300
"""How many values are read to find the digits that a writer kept."""


def precision(values: Array) -> Array:
    """Return the width of the range of numbers that would have been saved as each value.

    A writer keeps a type of float, a number of significant digits or a number of decimal places,
    the same for all of the values.
    """
    size = np.where(np.isfinite(values), np.abs(values), 0)
    seen = np.unique(size.flat[np.linspace(0, size.size - 1, _READ).astype(int)])
    with np.errstate(all="ignore"):
        kind = np.float32 if (seen.astype(np.float32) == seen).all() else np.float64
        written = [np.format_float_scientific(kind(value)).split("e") for value in seen]
        digits = [len(mantissa) - 1 for mantissa, _ in written]
        places = [count - 1 - int(power) for count, (_, power) in zip(digits, written, strict=True)]
        last = np.maximum(np.floor(np.log10(size)) + 1 - max(digits), -max(places))
        return np.fmax(10.0**last, np.spacing(size.astype(kind)))


def rounding_steps(values: Array) -> Array:
    """Return the typical step between the values that each series (chain, draw, k) could hold.

    Draws that were rounded and then transformed have all their digits. They still give themselves
    away by coming back to earlier values: a sampler repeats one only while it stands still.
    """
    steps = np.median(precision(values[:, :: values.shape[1] // 50 + 1]), axis=(0, 1))
    for column, series in enumerate(np.moveaxis(values, -1, 0)):
        if 1 < len(distinct := np.unique(series)) < 0.75 * np.count_nonzero(np.diff(series)):
            steps[column] = np.median(np.diff(distinct))
    return steps
