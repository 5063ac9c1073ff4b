"""A model's log density taken apart: each prior, and the likelihood row by row."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp

from ...aliases import Array, Values
from ...errors import InputError
from ..graph.evaluator import Batch, Evaluator, evaluate
from ..graph.nodes import Tensor, rebuild
from .density import unreadable
from .structure import group_effects, is_partly_observed, is_rescaled, require_no_potential
from .variables import FitVariables


class Terms:
    """Log densities on the variables' own scales, as the model was written."""

    def __init__(self, fit: FitVariables) -> None:
        self._fit, self._model = fit, fit.model

    @cached_property
    def observed(self) -> dict[str, np.ndarray]:
        """The data, in the type of the distribution that they are given to."""
        if not (variables := self._model.observed_RVs):
            raise InputError("the model has no observed variable")
        data = evaluate([self._model.rvs_to_values[each] for each in variables])
        return {e.name: np.asarray(x, e.dtype) for e, x in zip(variables, data, strict=True)}

    def graphs(
        self, variables: Sequence[Tensor], data: Mapping[Tensor, Tensor] | None = None
    ) -> list[Tensor]:
        """Return the variables' log densities, with some inputs in place of the model's data."""
        model = self._model
        own = {each: each.type(each.name) for each in model.free_RVs}
        values = own | {each: model.rvs_to_values[each] for each in model.observed_RVs}
        values.update(data or {})
        try:
            terms = transformed_conditional_logp(
                variables,
                rvs_to_values=values,
                rvs_to_transforms=dict.fromkeys(values),
                jacobian=False,
            )
        except (NotImplementedError, RuntimeError, ValueError) as error:
            raise unreadable(error) from error
        return rebuild(terms, {own[each]: self._fit.stand_ins[each] for each in own})

    @cached_property
    def _pointwise(self) -> Evaluator:
        variables = [self._model[name] for name in self.observed]
        require_no_potential(self._model)
        for each in filter(is_rescaled, variables):
            raise InputError(f"the likelihood of {each.name!r} is scaled by total_size")
        for each in filter(is_partly_observed, variables):
            raise InputError(
                f"{each.name!r} is the observed part of a multivariate variable, and PyMC gives "
                "its density only together with the missing cells; leave out the incomplete rows"
            )
        return self._fit.function(self.graphs(variables))

    def pointwise(self, values: Values) -> dict[str, Array]:
        """Return the log density of each observation at each draw."""
        return dict(zip(self.observed, self._pointwise(*self._fit.columns(values)), strict=True))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each observed variable's pointwise log likelihood."""
        return dict(zip(self.observed, self._pointwise.size.shapes, strict=True))

    @cached_property
    def _total(self) -> Evaluator:
        data = {
            self._model[name]: pt.tensor(dtype=each.dtype, shape=each.shape)
            for name, each in self.observed.items()
        }
        total = sum(each.sum() for each in self.graphs(list(data), data))
        inputs: dict[Tensor, Batch] = dict.fromkeys(self._fit.inputs, (None,))
        example = [*self._fit.start.values(), *self.observed.values()]
        return Evaluator(inputs | dict.fromkeys(data.values(), ()), [total], example)

    def total(self, values: Values, data: Values) -> Array:
        """Return the log likelihood of other data, of the same shapes, at each draw."""
        arrays = [np.asarray(data[name], each.dtype) for name, each in self.observed.items()]
        return self._total(*self._fit.columns(values), *arrays)[0]

    def priors(self, values: Values) -> dict[str, Array]:
        """Return each prior's log density at each draw. Group effects are not among them."""
        require_no_potential(self._model)
        effects = group_effects(self._model)
        priors = [each for each in self._model.free_RVs if each not in effects]
        terms = self._fit.function([each.sum() for each in self.graphs(priors)])
        return dict(zip((e.name for e in priors), terms(*self._fit.columns(values)), strict=True))
