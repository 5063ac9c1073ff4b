"""A model as the subject of a check: reading its draws, and judging what it says of itself."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..aliases import Array, Values
from ..targets.exact import ExactPosterior
from ..targets.log_density import Density, LogDensity
from ..targets.model import CustomDraws, Model
from ..targets.variables import Variables
from ..verdict.closed_form.probes import Probe
from ..verdict.draws import Draws, as_draws
from ..verdict.record import Finding
from ..verdict.validation import validate

_LEVEL = 1e-4
"""So low that the tests of generators add next to nothing to a verdict's false alarms."""


class ModelSubject:
    """All that a check asks of a model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def exact(self, at_any_cost: bool) -> Any:
        return self.model.exact(at_any_cost)

    def density(self, draws: Draws | None) -> Density:
        return self.model.density()

    def claim(self, closed_form: Any) -> Any:
        return self.model.accept_closed_form(closed_form)

    def describe(self, names: list[str]) -> Variables:
        return self.model.describe(names)

    def through_derived(self, claimed: ExactPosterior, pool: Values) -> Probe | None:
        found = self.model.density_of_derived(claimed, pool)
        return None if found is None else Probe(*found)

    def read(self, draws: Any, also: Collection[str], seed: int | None) -> Draws:
        """Convert draws of the free variables and of those in ``also``, or draw from a fit."""
        variables = self.describe([*dict.fromkeys([*self.model.variables, *also])])
        return as_draws(self.model.accept_draws(draws, seed), variables)

    def sample(self, draws: int, seed: int) -> xr.DataTree:
        return self.model.sample(draws, seed)

    def warnings(self) -> list[str]:
        """Point out what the model says that its author cannot have meant."""
        return [
            f"{each.message} The verdict is on the model as it is written."
            for each in self.model.broadcasts()
        ]

    def contradictions(self, seed: int | None) -> list[Finding]:
        """Test the values that each custom distribution simulates against its own log density."""
        found: dict[str, Finding] = {}
        for each in self.model.custom_draws(seed):
            if each.name not in found and (fault := _generator_fault(each)):
                found[each.name] = fault
        return list(found.values())

    def obstacle(self) -> str | None:
        """Say why the log density does not define the posterior, if it does not."""
        if not (names := self.model.structure.point_masses):
            return None
        return (
            f"The prior of {', '.join(names)} has a point mass, which a log density does not "
            "describe and NUTS cannot sample. Write it as a discrete indicator times a continuous "
            "variable."
        )


def _generator_fault(simulated: CustomDraws) -> Finding | None:
    name, values = simulated.name, simulated.values
    lowest, highest = values.min(axis=0), values.max(axis=0)

    def within_range(point: Values) -> Array:
        """Many a custom density leaves out its bounds, which does no harm to a posterior."""
        x = point[name].astype(float)
        inside = ((x >= lowest) & (x <= highest)).reshape(len(x), -1).all(axis=1)
        return np.where(inside, simulated.log_density(x), -np.inf)

    draws = values[: len(values) // 4 * 4].reshape(4, -1, *values.shape[1:])
    verdict = validate({name: draws}, LogDensity(within_range, vectorized=True), _LEVEL)
    if not verdict.findings:
        return None
    first = verdict.findings[0]
    lead = f"The values that {name} simulates do not follow its own logp."
    return replace(first, variables=(name,), message=f"{lead} {first.message}")
