"""The parts of a density that can hide a mode from a climb, however near it starts.

Under an exponential, as in a mixture, a narrow component is invisible until its residual is small.
A sine repeats its modes. Both are read off the graph, and a scan is made fine enough for them.
"""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.graph.traversal import ancestors, toposort

from ....aliases import Array
from ...graph.evaluator import batches
from ...graph.nodes import Tensor, scalar_op
from ..graph.snapshot import Snapshot
from ..limits import refusal
from .transforms import Transform

_IMPLAUSIBLE = 40.0
"""The terms are not followed where the log prior is this far below its highest on the line."""


class MultimodalTerms:
    """The residuals and phases in a model that depend only on the scalars of a transform."""

    def __init__(self, model: Snapshot, transform: Transform) -> None:
        self._transform, self._work = transform, model.work
        given = [each.input for each in transform.parameters.values()]
        others = {each.input for each in model.parameters}.difference(given)

        def usable(graphs: Sequence[Tensor]) -> list[Tensor]:
            sources = [(each, set(ancestors([each]))) for each in graphs]
            return [e for e, used in sources if used.intersection(given) and not used & others]

        watched = [each.ravel() for each in usable(_watched(model.total))]
        prior = pt.add(0.0, *(each.sum() for each in usable(model.priors)))
        self._function = model.function([prior, pt.concatenate(watched)]) if watched else None

    def resolve(self, line: Array, most: int) -> Array:
        """Add points to a sorted line until nothing that is watched moves much between two."""
        if self._function is None:
            return line
        found, pairs, highest = [line], np.stack([line[:-1], line[1:]], axis=1), -np.inf
        while len(pairs):
            priors, changes = np.hstack(
                [self._compare(pairs[each]) for each in batches(len(pairs), 2 * self._work)]
            )
            highest = np.fmax.reduce(priors, initial=highest)
            middles = pairs.mean(axis=1)
            coarse = (changes > 1) & (priors > highest - _IMPLAUSIBLE)
            coarse &= (middles[:, None] != pairs).any(axis=2).all(axis=1)
            (starts, ends), middles = pairs[coarse].swapaxes(0, 1), middles[coarse]
            pairs = np.stack([np.vstack([starts, middles]), np.vstack([middles, ends])], axis=1)
            found.append(middles)
            if sum(map(len, found[1:])) > most:
                raise refusal(
                    "the density has too many peaks to find every mode; narrow the "
                    f"priors of {', '.join(self._transform.parameters)}"
                )
        return np.unique(np.vstack(found), axis=0)

    def _compare(self, pairs: Array) -> Array:
        """Return the higher log prior of each pair of points, and the largest change between."""
        assert self._function is not None
        values, log_jacobian = self._transform.values(pairs.reshape(-1, pairs.shape[-1]))
        prior, watched = self._function(values)
        prior = prior + log_jacobian
        change = np.fmax.reduce(np.abs(watched[::2] - watched[1::2]), axis=1, initial=0)
        return np.stack([np.fmax(prior[::2], prior[1::2]), change])


def _watched(total: Tensor) -> list[Tensor]:
    """Return the phases in a graph, and the residuals under its exponentials, clipped."""
    nodes = toposort([total])
    phases = [n.inputs[0] for n in nodes if isinstance(scalar_op(n), scalar.Sin | scalar.Cos)]
    exponents = [n.inputs[0] for n in nodes if isinstance(scalar_op(n), scalar.Exp)]
    even = scalar.Sqr | scalar.Pow | scalar.Abs
    residuals = [n.inputs[0] for n in toposort(exponents) if isinstance(scalar_op(n), even)]
    return phases + [pt.clip(each, -2.0, 2.0) for each in residuals]
