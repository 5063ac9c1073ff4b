"""The forward-backward and Viterbi algorithms, compiled.

``bounds`` holds the first step of each sequence, and then the total number of steps.
"""

import numba
import numpy as np

from ..aliases import Array, Index

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


@_kernel
def expected_counts(
    probabilities: Array, emissions: Array, bounds: Index, counts: Array, totals: Array
) -> None:
    """Run the scaled forward and backward recursions, which are the fast ones, for Baum-Welch.

    The first row of ``probabilities`` starts a sequence, and the others are transitions. None may
    be below 1e-100, as the M-step ensures: then whatever underflows could never have mattered.
    ``emissions`` (k, n) are overwritten by the smoothed probabilities, expected starts and
    transitions are added to ``counts``, and the product of ``totals`` is the likelihood.
    """
    k, steps = emissions.shape
    filtered, later, ratio = np.empty((steps, k)), np.empty(k), np.empty(k)
    for s in range(len(bounds) - 1):
        first, last = bounds[s], bounds[s + 1] - 1
        for t in range(first, last + 1):
            total = 0.0
            for j in range(k):
                predicted = probabilities[0, j]
                if t > first:
                    predicted = 0.0
                    for i in range(k):
                        predicted += filtered[t - 1, i] * probabilities[i + 1, j]
                ratio[j] = predicted * emissions[j, t]
                total += ratio[j]
            totals[t] = total
            for j in range(k):
                filtered[t, j] = ratio[j] / total
        for j in range(k):
            later[j] = 1.0
        for t in range(last, first - 1, -1):
            for j in range(k):
                ratio[j] = emissions[j, t] / totals[t] * later[j]
                emissions[j, t] = filtered[t, j] * later[j]
            for i in range(k):
                if t == first:
                    counts[0, i] += emissions[i, t]
                    continue
                total, before = 0.0, filtered[t - 1, i]
                for j in range(k):
                    move = probabilities[i + 1, j] * ratio[j]
                    counts[i + 1, j] += before * move
                    total += move
                later[i] = total


@_kernel
def _combine(a: float, b: float, best_only: bool) -> float:
    return max(a, b) if best_only else np.logaddexp(a, b)


@_kernel
def _sweep(
    start: Array, moves: Array, logs: Array, bounds: Index, best_only: bool
) -> tuple[Array, float]:
    """Sum over the paths up to each step, or keep the best. In logs, so zeros are exact.

    Returns the log weight (n, k) of each state once its step is seen, up to a constant for each
    step, and the log weight of all the sequences.
    """
    steps, k = logs.shape
    weights, total = np.empty((steps, k)), 0.0
    for s in range(len(bounds) - 1):
        for t in range(bounds[s], bounds[s + 1]):
            shift = norm = -np.inf
            for j in range(k):
                weight = start[j]
                if t > bounds[s]:
                    weight = -np.inf
                    for i in range(k):
                        weight = _combine(weight, weights[t - 1, i] + moves[i, j], best_only)
                weights[t, j] = weight
                if weight > -np.inf:
                    shift = max(shift, logs[t, j])
            # An outlier's huge logs are first made relative, or they would absorb the small ones.
            for j in range(k):
                weights[t, j] += logs[t, j] - shift
                norm = _combine(norm, weights[t, j], best_only)
            for j in range(k):
                weights[t, j] -= norm
            total += shift + norm
    return weights, total


@_kernel
def _look_back(filtered: Array, moves: Array, bounds: Index) -> Array:
    """Turn log filtered probabilities into smoothed ones, from the end of each sequence."""
    steps, k = filtered.shape
    smoothed = np.zeros((steps, k))
    for s in range(len(bounds) - 1):
        for j in range(k):
            smoothed[bounds[s + 1] - 1, j] = np.exp(filtered[bounds[s + 1] - 1, j])
        for t in range(bounds[s + 1] - 2, bounds[s] - 1, -1):
            for j in range(k):
                if smoothed[t + 1, j]:
                    predicted = -np.inf
                    for i in range(k):
                        predicted = np.logaddexp(predicted, filtered[t, i] + moves[i, j])
                    for i in range(k):
                        came_from = np.exp(filtered[t, i] + moves[i, j] - predicted)
                        smoothed[t, i] += came_from * smoothed[t + 1, j]
    return smoothed


@_kernel
def _trace_back(weights: Array, moves: Array, bounds: Index) -> Index:
    path = np.empty(len(weights), np.intp)
    for s in range(len(bounds) - 1):
        for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
            best = -np.inf
            for i in range(len(moves)):
                weight = weights[t, i] + (moves[i, path[t + 1]] if t + 1 < bounds[s + 1] else 0.0)
                if weight > best:
                    best, path[t] = weight, i
    return path


def evaluate(start: Array, moves: Array, logs: Array, bounds: Index) -> float:
    """Return the log-likelihood, from log probabilities and log densities (n, k)."""
    return _sweep(start, moves, logs, bounds, False)[1]


def smooth(start: Array, moves: Array, logs: Array, bounds: Index) -> Array:
    """Return the probability (n, k) of each state at each step, given the whole sequence."""
    smoothed = _look_back(_sweep(start, moves, logs, bounds, False)[0], moves, bounds)
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def viterbi(start: Array, moves: Array, logs: Array, bounds: Index) -> tuple[float, Index]:
    """Return the log joint density of the most probable path and the data, and that path."""
    weights, total = _sweep(start, moves, logs, bounds, True)
    return total, _trace_back(weights, moves, bounds)


@_kernel
def walk(cumulative: Array, uniforms: Array) -> Index:
    """Draw a path from cumulative probabilities, of which the first row starts it."""
    path, row = np.empty(len(uniforms), np.intp), 0
    for t in range(len(uniforms)):
        state = 0
        while uniforms[t] * cumulative[row, -1] >= cumulative[row, state]:
            state += 1
        path[t], row = state, state + 1
    return path
