"""Each group's PyMC run. Nothing heavy is imported until one starts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...aliases import Array, Seed
from ...progress import announce
from ...validation import as_count
from .problem import Problem

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Sampling:
    """How to run the sampler."""

    draws: int = 1000
    sampler: str = "nutpie"


class Run:
    """One group's draws, and the confirmed verdict on them."""

    def __init__(
        self,
        problem: Problem,
        sampling: Sampling,
        seed: int,
        groups: int,
    ) -> None:
        subject = "" if problem.group.label is None else f" {problem.group.label}"
        announce(f"Sampling{subject} with {sampling.sampler}")
        from ...verdict.confirmation import confirm
        from ...verdict.draws import as_arrays, as_draws, flattened
        from ...verdict.exact.basis import ExactBasis

        self._problem, self._sampling = problem, sampling
        self._rng = np.random.default_rng(seed)
        self.draws, judgement = confirm(
            lambda draws, own_seed: self._sample(problem.data, draws, own_seed),
            ExactBasis(problem.posterior),
            draws=as_count(sampling.draws, "draws"),
            seed=seed,
            checks=groups,
        )
        self.verdict = judgement.verdict
        self.converted = as_draws(self.draws, problem.posterior.variables)
        self.values = flattened(as_arrays(self.converted, problem.posterior.variables))

    def _sample(self, data: Any, draws: int, seed: Seed) -> "xr.DataTree":
        from ...pymc_backend.conjugate.sampling import as_tree, sample_arrays

        prior, sampler = self._problem.prior, self._sampling.sampler
        arrays = sample_arrays(prior, data, draws=draws, seed=seed, sampler=sampler)
        return as_tree(prior, self._problem.posterior.columns, arrays)

    def locations(self, data: Any) -> Array:
        """Sample the means or coefficients after fewer rows."""
        draws = self._sample(data, min(self._sampling.draws, 500), self._rng)
        first = next(iter(draws["posterior"].data_vars.values())).values
        return first.reshape(-1, *first.shape[2:])

    def first_draws(self) -> "xr.DataTree":
        """Return as many draws as were asked for, which is what every group has."""
        return self.draws.isel(draw=slice(self._sampling.draws))


def gathered(runs: list[Any], labels: list[str | None]) -> "xr.DataTree":
    """Join the groups' draws along a dimension named ``group``."""
    import xarray as xr

    if labels == [None]:
        return runs[0]
    dim = xr.DataArray(np.array(labels, dtype=object), dims="group", name="group")
    return xr.DataTree.from_dict(
        {
            name: xr.concat([run[name].to_dataset() for run in runs], dim).transpose(
                "chain", "draw", ...
            )
            for name in runs[0].children
        }
    )
