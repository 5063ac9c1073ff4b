"""A model taken apart: its prior, its likelihood row by row, and the data that it simulates."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from ..aliases import Array, Values
from ..errors import InputError
from ..targets.variables import Variables
from .bambi_models import BambiDensity
from .batching import Batched, Tensor
from .exact.graph.evaluation import rebuild
from .functions import (
    INTERPRETED,
    axes_of,
    initial_point,
    model_variables,
    pointwise,
    unconstrained,
)
from .roles import group_effects, is_flat, is_rescaled
from .subject import ModelSubject

_FEWEST_KEPT, _MOST_ROUNDS = 400, 10


class GenerativeModel:
    """Values are draws of the free variables along a first axis, as the subject's fits hold them.

    A method that does not apply to the model raises ``InputError`` with the reason.
    """

    def __init__(self, subject: ModelSubject) -> None:
        self._model = model = subject.model
        density = subject.density(None) if subject._bambi else None
        self._bambi = density if isinstance(density, BambiDensity) else None
        self._own = model_variables(model)
        self.variables = self._bambi.variables if self._bambi else self._own
        self._free = {
            each: pt.tensor(dtype="float64", shape=self._own[each.name]) for each in model.free_RVs
        }

    def text(self) -> str:
        """Write the model out, a line for each variable."""
        model, lines = self._model, self._model.str_repr().splitlines()
        for at, line in enumerate(lines):
            name, _, law = line.strip().partition(" ~ ")
            prior = model.named_vars.get(name)
            if prior not in model.free_RVs or not ("<constant>" in law or "f()" in law):
                continue
            if not set(ancestors(prior.owner.inputs)) & set(model.named_vars.values()):
                lines[at] = f"{name} ~ {_with_numbers(prior)}"
        return "\n".join(lines)

    @cached_property
    def observed(self) -> dict[str, np.ndarray]:
        """The data, in the type of the distribution that they are given to."""
        if not self._model.observed_RVs:
            raise InputError("the model has no observed variable")
        values = self._model.rvs_to_values
        return {
            each.name: np.asarray(values[each].eval(mode=INTERPRETED), each.dtype)
            for each in self._model.observed_RVs
        }

    @property
    def data_variables(self) -> Variables:
        """The shapes and labels of the data."""
        return Variables({n: each.shape for n, each in self.observed.items()}, axes_of(self._model))

    def require_no_potential(self) -> None:
        """Refuse a model in which prior and likelihood cannot be told apart."""
        for each in self._model.potentials:
            raise InputError(
                f"the potential {each.name!r} could be part of the prior or of the likelihood; "
                "write it as a distribution, such as pm.CustomDist"
            )

    def _log_terms(self, variables: Sequence[Tensor]) -> list[Tensor]:
        """Return log densities on the variables' own scales, as the model was written."""
        self.require_no_potential()
        model = self._model
        own = {each: each.type(each.name) for each in model.free_RVs}
        values = own | {each: model.rvs_to_values[each] for each in model.observed_RVs}
        try:
            terms = transformed_conditional_logp(
                variables,
                rvs_to_values=values,
                rvs_to_transforms=dict.fromkeys(values),
                jacobian=False,
            )
        except (NotImplementedError, RuntimeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"PyMC cannot give the model's log density: {reason}") from error
        return rebuild(terms, {own[each]: self._standing_for(each) for each in own})

    def _standing_for(self, variable: Tensor) -> Tensor:
        values = self._free[variable]
        return values if variable.dtype.startswith("float") else values.astype(variable.dtype)

    def _columns(self, values: Values) -> list[Array]:
        values = self._bambi.to_model(values) if self._bambi else values
        return [np.asarray(values[name], dtype=float) for name in self._own]

    def _batched(self, outputs: Sequence[Tensor]) -> Batched:
        return Batched(list(self._free.values()), outputs)

    @cached_property
    def _likelihood(self) -> Batched:
        return self._batched(self._log_terms([self._model[name] for name in self.observed]))

    def log_likelihood(self, values: Values) -> dict[str, Array]:
        """Return the log density of each observation at each draw."""
        for each in filter(is_rescaled, self._model.observed_RVs):
            raise InputError(f"the likelihood of {each.name!r} is scaled by total_size")
        return dict(zip(self.observed, self._likelihood(*self._columns(values)), strict=True))

    def term_counts(self) -> dict[str, int]:
        """Count the terms of each variable's likelihood. A multivariate observation is one."""
        start = pointwise(
            self._model.value_vars,
            self._model.replace_rvs_by_values(self._model.free_RVs),
            INTERPRETED,
        )(initial_point(self._model))
        values = dict(zip(self._own, start, strict=True))
        terms = self.log_likelihood(self._bambi.from_model(values) if self._bambi else values)
        return {name: each.size for name, each in terms.items()}

    def log_priors(self, values: Values) -> dict[str, Array]:
        """Return each prior's log density at each draw. Group effects are not among them."""
        effects = group_effects(self._model)
        priors = [each for each in self._model.free_RVs if each not in effects]
        terms = self._batched([each.sum() for each in self._log_terms(priors)])
        return dict(zip((e.name for e in priors), terms(*self._columns(values)), strict=True))

    @property
    def effects(self) -> list[str]:
        """The variables whose distribution is a level of a hierarchy, and not a prior belief."""
        return [each.name for each in group_effects(self._model)]

    @property
    def improper(self) -> list[str]:
        """The variables that have a flat prior, or that depend on one which has."""
        return [e.name for e in self._model.free_RVs if any(map(is_flat, ancestors([e])))]

    def prior(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Draw those variables that have a proper prior."""
        self.require_no_potential()
        model, improper = self._model, self.improper
        kept = [at for at, each in enumerate(model.free_RVs) if each.name not in improper]
        if not kept or (improper and self._bambi):
            raise InputError(f"the prior of {', '.join(improper)} is improper")
        variables, moved = [model.free_RVs[at] for at in kept], unconstrained(model)
        # A transform such as `ordered` cuts the prior, which PyMC's generators ignore.
        is_cut = pt.any([pt.isnan(moved[at]).any() & _is_finite(model.free_RVs[at]) for at in kept])
        draw, rows = _generator([], [*variables, is_cut], rng), []
        for _ in range(_MOST_ROUNDS):
            with np.errstate(all="ignore"):
                rows += [row[:-1] for row in (draw() for _ in range(count)) if not row[-1]]
            if len(rows) >= count / 2:
                break
        if len(rows) < min(_FEWEST_KEPT, count / 2):
            raise InputError("a transform, such as an ordering, excludes nearly all of the prior")
        columns = [np.array(each, dtype=float) for each in zip(*rows, strict=True)]
        values = {each.name: column for each, column in zip(variables, columns, strict=True)}
        return self._bambi.from_model(values) if self._bambi else values

    def simulate(self, values: Values, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw a data set for each draw of the free variables."""
        inputs = [each.type(each.name) for each in self._model.free_RVs]
        observed = [self._model[name] for name in self.observed]
        given = dict(zip(self._model.free_RVs, inputs, strict=True))
        draw = _generator(inputs, graph_replace(observed, given, strict=False), rng)
        columns = [
            column.astype(each.dtype)
            for column, each in zip(self._columns(values), inputs, strict=True)
        ]
        with np.errstate(all="ignore"):
            rows = [draw(*row) for row in zip(*columns, strict=True)]
        return dict(zip(self.observed, map(np.array, zip(*rows, strict=True)), strict=True))


def _is_finite(variable: Tensor) -> Tensor:
    return ~(pt.isnan(variable) | pt.isinf(variable)).any()


def _with_numbers(prior: Tensor) -> str:
    """Write a prior out, having worked out arguments such as the reciprocal of a rate."""
    node = prior.owner
    given = node.op.dist_params(node) if hasattr(node.op, "dist_params") else ()
    known = {each: pt.constant(each.eval(mode=INTERPRETED)) for each in given}
    copy = node.clone_with_new_inputs([known.get(each, each) for each in node.inputs], strict=False)
    return pm.printing.str_for_dist(copy.outputs[prior.index]).rpartition(" ~ ")[2]


def _generator(inputs: list[Tensor], outputs: list[Tensor], rng: np.random.Generator) -> Any:
    """Compile a random function, without touching the state of the model's own generators."""
    outputs = pm.pytensorf.replace_rng_nodes(pytensor.graph.clone_replace(outputs, {}))
    inner = [
        getattr(each.owner.op, "inner_outputs", []) for each in ancestors(outputs) if each.owner
    ]
    graphs = ancestors([*outputs, *(each for some in inner for each in some)])
    has_loop = any(each.owner and isinstance(each.owner.op, Scan) for each in graphs)
    with pytensor.config.change_flags(cxx="", numba__fastmath=False):
        function = pm.compile(
            inputs,
            outputs,
            random_seed=int(rng.integers(2**31)),
            mode="NUMBA" if has_loop else INTERPRETED,
            on_unused_input="ignore",
        )

    def draw(*values: Any) -> list[np.ndarray]:
        try:
            return [np.array(each) for each in function(*values)]
        except (NotImplementedError, ValueError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"PyMC cannot draw from the model ({reason})") from error

    return draw
