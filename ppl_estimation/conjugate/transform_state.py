"""Learning what transforms such as ``center(x)`` need of a table that comes in batches."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ..aliases import Values
from ..files import to_json
from ..gaussian.stats import GaussianStats, summarise_rows
from .design import Design
from .expressions import BY_MOMENTS, Call, walk
from .formula import SUMS_TO_ONE, as_matrix, evaluate, transformed

_CUBIC_SPLINES = ("cr", "cs", "cc")


def with_state(
    design: Design, pilot: Values, batches: Callable[[], Iterable[Values]] | None
) -> Design:
    """Learn each transform from ``pilot``, and correct it by ``batches`` if those have more rows.

    Means, sds and orthogonal polynomials are then those of all the rows. A spline keeps the knots
    that the pilot gave it.
    """

    def depth(call: Call) -> int:
        return sum(each in design.parsed.learning for each in walk(call))

    for _, group in groupby(sorted(design.parsed.learning, key=depth), depth):
        calls = list(group)
        states: dict[str, Any] = {call.text: {} for call in calls}
        for call in calls:
            transformed(call, design, pilot, states[call.text])
            if call.name in _CUBIC_SPLINES and states[call.text]["constraints"] is None:
                states[call.text][SUMS_TO_ONE] = True
        design = _stated(design, states)
        calls = [call for call in calls if call.name in BY_MOMENTS and states[call.text]]
        if batches and calls:
            totals: list[Any] = [0] * len(calls)
            for values in batches():
                for at, call in enumerate(calls):
                    totals[at] += summarise_rows(as_matrix(evaluate(call, design, values)))
            for call, total in zip(calls, totals, strict=True):
                correct = _orthogonal if call.name == "poly" else _standard
                states[call.text] |= correct(states[call.text], total)
            design = _stated(design, states)
    return design


def _stated(design: Design, states: dict[str, Any]) -> Design:
    return replace(design, state={**design.state, **json.loads(to_json(states))})


def _standard(state: dict[str, Any], output: GaussianStats) -> dict[str, Any]:
    """Move a centre and a scale so that the output has mean 0 and sd 1."""
    centre = state["center"] + (state["scale"] or 1.0) * output.mean.item()
    scale = state["scale"] and state["scale"] * np.sqrt(output.cov(state["ddof"]).item())
    return {"center": centre, "scale": scale}


def _orthogonal(state: dict[str, Any], output: GaussianStats) -> dict[str, Any]:
    """Turn the recurrence of some polynomials into that of those orthogonal over all the rows.

    With RᵀR the cross-products of the old ones, the new are the old times R⁻¹. A monic
    polynomial's second coefficient is minus the sum of the ``alpha`` before it.
    """
    degree = output.dim
    norms = np.sqrt([state["norms2"][k] for k in range(degree + 1)])
    root = np.zeros((degree + 1,) * 2)
    root[0] = np.sqrt(output.n) * np.append(1 / norms[0], output.mean)
    root[1:, 1:] = np.linalg.cholesky(output.scatter).T
    root *= norms
    shifts = np.diff(np.diagonal(root, 1) / np.diagonal(root)[:-1], prepend=0)
    return {
        "alpha": {k: state["alpha"][k] + shifts[k] for k in range(degree)},
        "norms2": dict(enumerate(np.diagonal(root) ** 2)),
    }
