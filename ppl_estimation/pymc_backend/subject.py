"""A PyMC or Bambi model, as the subject of a check."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import xarray as xr

from ..aliases import Values
from ..errors import InputError, NoExactPosterior
from ..samplers import Chains
from ..targets.exact import ExactPosterior
from ..targets.log_density import Density
from ..targets.variables import Variables
from ..verdict.closed_form.probes import Probe
from ..verdict.draws import Draws, as_draws, flattened
from ..verdict.record import Finding
from .approximations import draw_from, is_approximation
from .atoms import atoms
from .bambi_models import BambiDensity, backend_of, is_bambi
from .broadcasts import broadcast_likelihoods
from .change_of_variables import probe_through_derived
from .contradictions import generator_faults
from .distributions import adapted
from .exact import ModelPosterior, affordable_posterior, exact_posterior
from .functions import model_variables
from .log_density import ModelDensity
from .sampling import ModelSampler, labelled, require_model


class ModelSubject:
    """All that a check asks of a model. Each part is worked out when it is first needed."""

    def __init__(self, model: Any) -> None:
        self._bambi = model if is_bambi(model) else None
        self.model = backend_of(model) if self._bambi else model
        require_model(self.model)

    def exact(self, at_any_cost: bool) -> ModelPosterior:
        """Return the exact posterior, or raise ``NoExactPosterior``."""
        if self._bambi:
            raise NoExactPosterior("a Bambi model is judged by its log density")
        try:
            return exact_posterior(self.model) if at_any_cost else affordable_posterior(self.model)
        except InputError:
            raise
        except (NotImplementedError, TypeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise NoExactPosterior(f"the model's graph cannot be read: {reason}") from error

    @cached_property
    def _density(self) -> ModelDensity:
        return BambiDensity(self._bambi) if self._bambi else ModelDensity(self.model)

    def density(self, draws: Draws | None) -> Density:
        return self._density

    def claim(self, closed_form: Any) -> Any:
        """Give PyMC's distributions the methods of SciPy's."""
        if self._bambi:
            raise InputError("a closed form needs a PyMC model; Bambi's variables are not its own")
        if not isinstance(closed_form, Mapping):
            return closed_form
        return {name: adapted(name, each, self.model) for name, each in closed_form.items()}

    def describe(self, names: list[str]) -> Variables:
        """Describe some free variables or deterministics."""
        known = [each.name for each in self.model.free_RVs + self.model.deterministics]
        for name in (each for each in names if each not in known):
            raise InputError(
                f"closed_form has the variable {name!r}, and the model has {known}; rename it, "
                f'or add it to the model with pm.Deterministic("{name}", ...)'
            )
        return model_variables(self.model, names)

    def through_derived(self, claimed: ExactPosterior, pool: Values) -> Probe | None:
        """Evaluate the model's density of a closed form's variables, if they determine it."""
        return probe_through_derived(self.model, claimed, pool)

    def read(self, draws: Any, also: Collection[str], seed: int | None) -> Draws:
        """Convert draws of the free variables and of those in ``also``, or draw from a fit."""
        if is_approximation(draws):
            draws = draw_from(draws, self.model, self._density, seed)
        if self._bambi:
            return as_draws(draws, self._density.variables)
        names = dict.fromkeys([*(each.name for each in self.model.free_RVs), *also])
        read = as_draws(draws, model_variables(self.model, names))
        origin = getattr(getattr(draws, "posterior", None), "attrs", {}).get("modeling_interface")
        if origin == "bambi":
            raise InputError(
                "these draws are Bambi's, which moves the intercept and drops some variables; "
                "pass the Bambi model itself, and not the PyMC model behind it"
            )
        return read

    @cached_property
    def _sampler(self) -> ModelSampler:
        return ModelSampler(self.model, deterministics=not self._bambi)

    def sample(self, draws: int, seed: int) -> xr.DataTree:
        """Run four chains."""
        if not isinstance(density := self._bambi and self._density, BambiDensity):
            return self._sampler.tree(draws, seed)
        posterior, statistics = self._sampler.arrays(draws=draws, seed=seed, chains=4, tune=1000)
        values = density.from_model(flattened(posterior))
        posterior = {n: each.reshape(4, draws, *each.shape[1:]) for n, each in values.items()}
        return labelled(self.model, Chains(posterior, statistics))

    def warnings(self) -> list[str]:
        """Point out what the model says that its author cannot have meant."""
        return broadcast_likelihoods(self.model)

    def contradictions(self, seed: int | None) -> list[Finding]:
        """Report where the model is at odds with itself."""
        return generator_faults(self.model, seed)

    def obstacle(self) -> str | None:
        """Say why the log density does not define the posterior, if it does not."""
        if not (names := atoms(self.model)):
            return None
        return (
            f"The prior of {', '.join(names)} has a point mass, which a log density does not "
            "describe and NUTS cannot sample. Write it as a discrete indicator times a continuous "
            "variable."
        )
