"""Undoing what saving did to draws: rounding them onto an edge, or off a constraint."""

import numpy as np

from ...aliases import Array, Distribution, Values
from ...targets.exact import ExactPosterior
from ..rounding import Precision

_EXAMPLES = 4
"""A sum that is the same in this many continuous draws is a constraint."""
_NEAR_IN_STEPS, _NEAR_IN_SD = 30, 0.05
"""How far from an edge values are redrawn. A judgement: too near to hide an error of the draws."""


def unrounded(arrays: Values, posterior: ExactPosterior) -> dict[str, Array] | None:
    """Move draws, by no more than their precision, to where they may have come from.

    Returns None if all of their digits were kept.
    """
    precisions = {name: Precision.of(values) for name, values in arrays.items()}
    if all(each.is_full for each in precisions.values()):
        return None
    rng, examples = np.random.default_rng(0), posterior.sample(_EXAMPLES, seed=0)
    restored = dict(arrays)
    for name, values in arrays.items():
        if not precisions[name].is_full:
            steps = precisions[name].steps(values)
            values = _off_edges(values, precisions[name], posterior.marginal(name), rng)
            restored[name] = _onto_sums(values, steps, examples[name])
    return restored


def _off_edges(
    values: Array, precision: Precision, marginal: Distribution, rng: np.random.Generator
) -> Array:
    """Redraw, within its own step, each value that is at an edge of the support, or close to one.

    A density may be infinite at an edge, so that even fine steps hold much of the probability.
    """
    lowest, highest = marginal.support()
    steps = precision.steps(values)
    # At a power of ten or of two, such as 1, the step below is finer than the step above.
    low, high = (values + sign * precision.steps(values + sign * steps) / 2 for sign in (-1, 1))
    near = np.minimum(_NEAR_IN_STEPS * steps, _NEAR_IN_SD * values.std(axis=(0, 1)))
    touches = (low - near <= lowest) & (lowest < high) | (low < highest) & (highest <= high + near)
    # Whole numbers and constants say nothing of the precision that they were saved with.
    touches &= np.ptp(values, axis=(0, 1)) > 4 * steps
    rows = touches.reshape(*values.shape[:2], -1).any(axis=-1)
    if not rows.any():
        return values
    below, above = marginal.cdf(low[rows]), marginal.cdf(high[rows])
    redrawn = np.clip(marginal.ppf(rng.uniform(below, above)), low[rows], high[rows])
    values = values.copy()
    values[rows] = np.where(touches[rows], redrawn, values[rows])
    return values


def _onto_sums(values: Array, steps: Array, examples: Array) -> Array:
    """Restore any sum that is the same in all exact draws, as a simplex's is."""
    for axis in range(-1, -examples.ndim, -1):
        totals = examples.sum(axis=axis, keepdims=True)
        if np.ptp(totals, axis=0).max() > 1e-9 * np.ptp(examples, axis=0).min():
            continue
        excess = values.sum(axis=axis, keepdims=True) - totals[0]
        shares = np.abs(values) if (examples >= 0).all() else np.ones_like(values)
        shares = shares / np.maximum(shares.sum(axis=axis, keepdims=True), 1e-300)
        is_rounding = np.abs(excess) <= 2 * steps.sum(axis=axis, keepdims=True)
        values = values - is_rounding * excess * shares
    return values
