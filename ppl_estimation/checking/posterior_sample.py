"""The best sample of a model's posterior that a check has left at hand."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..aliases import Array
from ..errors import InputError
from ..targets.variables import Variables
from ..verdict.draws import as_arrays
from .examination import Examination

Origin = Literal["exact", "agree", "tolerated", "reference", "disagree", "inconclusive"]
"""Exact draws, a reference run that passed its check, or else the judged draws, by verdict."""

_CHAINS, _LENGTH = 4, 1000
"""As many as a default run of NUTS gives."""


@dataclass(frozen=True)
class PosteriorSample:
    """Draws (chain, draw, ...) of the free variables, and where they came from."""

    arrays: dict[str, Array]
    origin: Origin

    @property
    def is_doubtful(self) -> bool:
        return self.origin in ("disagree", "inconclusive")


def posterior_sample(
    found: Examination, variables: Variables, rng: np.random.Generator
) -> PosteriorSample:
    """Return about 4,000 draws: exact ones, or those that passed, or failing that the judged."""
    if found.exact is not None:
        values = found.exact.sample(_CHAINS * _LENGTH, rng)
        arrays = {n: values[n].reshape(_CHAINS, _LENGTH, *shape) for n, shape in variables.items()}
        return PosteriorSample(arrays, "exact")
    if found.of_draws is None or found.draws is None:
        raise InputError("there are no draws of the posterior")
    verdict, judgement = found.of_draws.verdict, found.of_draws.judgement
    origin: Origin = verdict.status
    reference = judgement.reference if judgement and verdict.basis == "density" else None
    if reference and not reference.doubts and (not verdict or found.criteria.tolerance):
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in variables.values()])
        # Any deterministics come after the free variables, and are left over.
        parts = zip(variables.items(), np.split(reference.values, ends, -1), strict=False)
        arrays = {name: part.reshape(*part.shape[:2], *shape) for (name, shape), part in parts}
        origin = "reference"
    else:
        arrays = as_arrays(found.draws, variables)
        origin = "tolerated" if verdict and found.criteria.tolerance else origin
    chains, length = next(iter(arrays.values())).shape[:2]
    step = min(max(chains * length // (_CHAINS * _LENGTH), 1), length)
    return PosteriorSample({name: each[:, ::step] for name, each in arrays.items()}, origin)
