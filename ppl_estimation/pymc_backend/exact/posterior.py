"""The exact posterior of a user's model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...aliases import Array, Distribution, Mask, Seed, Values
from ...errors import InputError, NoExactPosterior
from ...targets.exact import Scores
from ...targets.solution import ModelSolution
from ...targets.variables import Variables
from ...validation import as_count, as_floats
from ..graph.evaluator import measure
from .analysis.reading import take_snapshot
from .analysis.snapshot import Snapshot, count_rows, first_rows
from .audit import audit_density, own_log_density, precision_of
from .cost import CHEAP, Budget
from .limits import EPSILON, MOST_INTEGRATED, refusing_unreadable
from .marginals import ModelMarginals, WithFactors, finite_scores, marginal_scores
from .predictive import Predictive
from .quadrature.integration import Quadrature
from .solver import by_quadrature, solve


def exact_posterior(model: Any) -> "ModelPosterior":
    """Return the exact posterior of a PyMC model, which is left as it is.

    The model may be linear-Gaussian, linear-Gaussian given one or two scalars such as scales, or
    anything with up to three continuous scalar parameters. It may also consist of independent
    blocks of these kinds. The result is audited against the model's own log density.

    Parameters
    ----------
    model : pymc.Model
        Its data are copied, so a later ``pm.set_data`` does not alter the result.

    Returns
    -------
    ModelPosterior

    Raises
    ------
    NoExactPosterior
        If the model is of none of these kinds, if its posterior is improper, or if the numerical
        error would exceed 0.001 posterior sd. The message says which.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     theta = pm.Uniform("theta", 0, 10)
    ...     x = pm.Uniform("x", 0, theta, observed=[4, 7, 2, 8])
    >>> posterior = exact_posterior(model)
    >>> posterior.method
    'quadrature'
    >>> print(f"{posterior.marginal('theta').mean():.6f} {posterior.predictive().pdf(5):.6f}")
    8.852459 0.113422
    """
    return _of_model(model, np.inf)


def affordable_posterior(model: Any) -> "ModelPosterior":
    """Return :func:`exact_posterior`, unless it would take more than about three seconds.

    The cost includes that of scoring 4,000 draws. It is estimated beforehand from the model's
    counts, so the choice is the same on every machine.

    Raises
    ------
    NoExactPosterior
        If the model has no exact posterior, or no cheap one.
    """
    return _of_model(model, CHEAP)


@np.errstate(all="ignore")
@refusing_unreadable()
def _of_model(model: Any, limit: float) -> "ModelPosterior":
    return ModelPosterior(take_snapshot(model), limit, source=model)


class ModelPosterior(ModelSolution):
    """The posterior of a model's free variables, on their constrained scale.

    Attributes
    ----------
    method : str
        "linear-Gaussian", "quadrature", or "linear-Gaussian given <names>, with quadrature".
        If independent blocks differ in method, each is given, with "; " between.
    numerical_error : float
        An estimate, in posterior sd, that errs on the large side.
    log_evidence : float or None
        The log of the integral of prior × likelihood × potentials. None under an improper prior.
    """

    @np.errstate(all="ignore")
    def __init__(self, model: Snapshot, limit: float = np.inf, source: Any = None) -> None:
        self._model, self._limit, self._product = model, limit, solve(model, Budget(limit))
        self._audit(source)
        self._marginals = ModelMarginals(self._product)
        self.method, self.numerical_error = self._product.method, self._product.error
        self.log_evidence = self._product.log_total if _has_proper_prior(model, limit) else None

    def _audit(self, source: Any) -> None:
        """Hold the result against the PyMC model that it came from, or else the snapshot."""
        if source is None:
            audit_density(self._product, self._model.raw_density, EPSILON)
        else:
            own, parameters = own_log_density(source), self._model.parameters
            audit_density(
                self._product,
                lambda inputs: own({e.name: e.to_value(inputs[e.name]) for e in parameters}),
                precision_of(source),
            )

    def __repr__(self) -> str:
        return (
            f"<exact posterior of {', '.join(self.variables)}: {self.method}; "
            f"numerical error {self.numerical_error:.0e} sd>"
        )

    @property
    def variables(self) -> Variables:
        shapes = {each.name: each.shape for each in self._model.parameters}
        factors = [each.name for each in self._model.parameters if each.is_correlation]
        return WithFactors(shapes, self._model.axes, factors)

    @cached_property
    def deterministics(self) -> Variables:
        """The shape of each deterministic. They are included in :meth:`sample`."""
        graphs = self._model.deterministics
        shapes = measure(self._model.inputs, [*graphs.values()]).shapes
        return Variables(dict(zip(graphs, shapes, strict=True)), self._model.axes)

    @cached_property
    def observations(self) -> int:
        """The number of observations: the longest first axis of an observed variable."""
        return count_rows(self._model)

    @np.errstate(all="ignore")
    @refusing_unreadable()
    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry of a variable, as a frozen SciPy distribution.

        A deterministic has one if it is linear in the Gaussian variables, or if each entry is a
        monotone function of one scalar. Any other raises ``NoExactPosterior``: use :meth:`sample`.
        """
        shapes = self.variables if name in self.variables else self.variables | self.deterministics
        if name not in shapes:
            raise InputError(f"no variable is named {name!r}; there are {list(shapes)}")
        return self._marginals.of(name, shapes[name])

    @np.errstate(all="ignore")
    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        """Return independent exact draws of the free variables and the deterministics."""
        size, rng = as_count(size, "size"), np.random.default_rng(seed)
        inputs = self._product.sample(size, rng)
        return dict(zip(self.variables | self.deterministics, self._outputs(inputs), strict=True))

    @np.errstate(all="ignore")
    def log_density(self, values: Values) -> Array:
        inputs, inside = self._inputs(values)
        return np.where(inside, self._model.raw_density(inputs) - self._product.log_total, -np.inf)

    @np.errstate(all="ignore")
    def scores(self, values: Values) -> Scores:
        """Map draws to scores that are independent N(0, 1) if the draws are right.

        The scalars that are integrated numerically come first, and the Gaussian ones are scored
        given those. A draw outside the support has NaN for every score.
        """
        inputs, inside = self._inputs(values)
        if any(each.solution.quadrature for each in self._product.factors):
            # A Gaussian variable has no edge, and one far out may overflow the density.
            inside &= ~self._model.excludes(self._product.without_gaussians(inputs))
        labels = {(each.variable, each.position): each.label for each in self.variables.elements()}
        positions = {each.name: each.positions for each in self._model.parameters}
        return {
            labels[name, positions[name][place]]: np.where(inside, finite_scores(z), np.nan)
            for (name, place), z in self._product.scores(inputs).items()
        }

    def predictive(self, name: str | None = None, *, row: int | None = None) -> Predictive:
        """Return the distribution of a new observation, for a model of up to three scalars.

        Parameters
        ----------
        name : str, optional
            The observed variable, if there are several.
        row : int, optional
            The observation to repeat, if their distributions differ, as in a regression.

        Returns
        -------
        Predictive
            It has ``pdf`` (or ``pmf``) and ``cdf``.
        """
        if sum(each.freedom for each in self._model.parameters) > MOST_INTEGRATED:
            raise InputError(
                f"a predictive density needs a model of at most {MOST_INTEGRATED} scalar "
                "parameters; draw from it with pm.sample_posterior_predictive"
            )
        return Predictive(self._model, lambda: self._whole_quadrature, name, row)

    @refusing_unreadable()
    def after(self, n: int) -> "ModelPosterior":
        """Return the posterior after only the first ``n`` observations, to see it sharpen.

        Each observed variable is cut along its first axis. Potentials are kept whole. A
        likelihood that has no term for each row, such as an autoregression's, raises
        ``NoExactPosterior``.
        """
        if as_count(n, "n", least=0) > self.observations:
            raise InputError(f"n must be at most {self.observations}, the number of observations")
        return self if n == self.observations else ModelPosterior(first_rows(self._model, n))

    @cached_property
    @np.errstate(all="ignore")
    def _whole_quadrature(self) -> Quadrature:
        (solution, _), *others = self._product.factors
        if solution.quadrature and not (solution.block or others):
            return solution.quadrature
        return by_quadrature(self._model, Budget(self._limit))

    @cached_property
    def _outputs(self) -> Callable[[Values], list[Array]]:
        model = self._model
        return model.function(
            [*(e.value for e in model.parameters), *model.deterministics.values()]
        )

    def _inputs(self, values: Values) -> tuple[dict[str, Array], Mask]:
        """Check draws. Returns the graphs' inputs, and which draws meet the plain constraints."""
        inputs = {}
        valid: list[Any] = []
        for each in self._model.parameters:
            if each.name not in values:
                raise InputError(f"values lack the variable {each.name!r}")
            x = as_floats(values[each.name], each.name)
            if x.ndim == 0 or x.shape[1:] != each.shape or (valid and len(x) != len(valid[0])):
                raise InputError(
                    f"{each.name} must have shape {('draws', *each.shape)}, with as many draws as "
                    f"the other variables, not {x.shape}"
                )
            inputs[each.name], ok = each.to_input(x)
            valid.append(ok)
        return inputs, np.all(valid, axis=0)

    @np.errstate(all="ignore")
    def _marginal_scores(self, name: str, values: Array) -> Array:
        return marginal_scores(self.marginal(name), np.asarray(values, dtype=float))


def _has_proper_prior(model: Snapshot, limit: float) -> bool:
    """Tell whether the prior integrates to one, which for a user's own density takes a test."""
    if model.has_flat_prior or not model.has_custom_prior:
        return not model.has_flat_prior
    try:
        prior = solve(replace(model, observations={}, potentials=[]), Budget(limit))
    except NoExactPosterior:
        return False
    return abs(prior.log_total) < 1e-6 + prior.error
