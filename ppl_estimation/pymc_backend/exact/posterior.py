"""The exact posterior of a user's model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...aliases import Array, Distribution, Mask, Seed, Values
from ...errors import InputError, NoExactPosterior
from ...targets.exact import ExactPosterior, Scores
from ...targets.variables import Variables
from ...validation import as_count, as_floats
from .cost import CHEAP, Budget
from .graph.evaluation import measure
from .graph.reading import read_model
from .graph.snapshot import Snapshot
from .limits import MOST_INTEGRATED
from .marginals import finite_scores, marginal_scores
from .predictive import Predictive
from .quadrature.integration import Quadrature
from .routes import Marginals
from .solution import by_quadrature, solve

_SUM_TOLERANCE = 1e-4
"""How far a constrained sum may be off, relatively, as in draws that were saved with six digits."""


def exact_posterior(model: Any) -> "ModelPosterior":
    """Return the exact posterior of a PyMC model, which is left as it is.

    The model may be linear-Gaussian, linear-Gaussian given one or two scalars such as scales, or
    anything with up to three continuous scalar parameters.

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
    return ModelPosterior(read_model(model))


def affordable_posterior(model: Any) -> "ModelPosterior":
    """Return :func:`exact_posterior`, unless it would take more than about three seconds.

    The cost includes that of scoring 4,000 draws. It is estimated beforehand from the model's
    counts, so the choice is the same on every machine.

    Raises
    ------
    NoExactPosterior
        If the model has no exact posterior, or no cheap one.
    """
    return ModelPosterior(read_model(model), CHEAP)


class ModelPosterior(ExactPosterior):
    """The posterior of a model's free variables, on their constrained scale.

    Attributes
    ----------
    method : str
        "linear-Gaussian", "quadrature", or "linear-Gaussian given <names>, with quadrature".
    numerical_error : float
        An estimate, in posterior sd, that errs on the large side.
    log_evidence : float or None
        The log of the integral of prior × likelihood × potentials. None under an improper prior.
    """

    @np.errstate(all="ignore")
    def __init__(self, model: Snapshot, limit: float = np.inf) -> None:
        self._model, self._solution = model, solve(model, Budget(limit))
        self._marginals = Marginals(model, self._solution)
        self.method = self._solution.method
        self.numerical_error = float(self._solution.error)
        self.log_evidence = self._solution.log_total if _has_proper_prior(model, limit) else None

    def __repr__(self) -> str:
        return (
            f"<exact posterior of {', '.join(self.variables)}: {self.method}; "
            f"numerical error {self.numerical_error:.0e} sd>"
        )

    @property
    def variables(self) -> Variables:
        shapes = {each.name: each.shape for each in self._model.parameters}
        return Variables(shapes, self._model.axes)

    @cached_property
    def deterministics(self) -> Variables:
        """The shape of each deterministic. They are included in :meth:`sample`."""
        graphs = self._model.deterministics
        shapes, _ = measure(self._model.inputs, [*graphs.values()])
        return Variables(dict(zip(graphs, shapes, strict=True)), self._model.axes)

    @cached_property
    def observations(self) -> int:
        """The number of observations: the longest first axis of an observed variable."""
        return self._model.count_rows()

    @np.errstate(all="ignore")
    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry of a variable, as a frozen SciPy distribution.

        A deterministic has one if it is linear in the Gaussian variables, or a monotone function
        of one scalar. Any other raises ``NoExactPosterior``: use :meth:`sample` for it.
        """
        shapes = self.variables if name in self.variables else self.variables | self.deterministics
        if name not in shapes:
            raise InputError(f"no variable is named {name!r}; there are {list(shapes)}")
        return self._marginals.of(name, shapes[name])

    @np.errstate(all="ignore")
    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        """Return independent exact draws of the free variables and the deterministics."""
        size, rng = as_count(size, "size"), np.random.default_rng(seed)
        quadrature, block = self._solution.quadrature, self._solution.block
        inputs = quadrature.sample(size, rng) if quadrature else {}
        if block:
            vectors = rng.standard_normal((size, block.size))
            for rows, gaussians, means, view in self._conditionals(inputs, vectors):
                vectors[rows] = (means + gaussians.colour(view)).reshape(-1, block.size)
            inputs |= block.split(vectors)
        return dict(zip(self.variables | self.deterministics, self._outputs(inputs), strict=True))

    @np.errstate(all="ignore")
    def log_density(self, values: Values) -> Array:
        inputs, inside = self._inputs(values)
        return np.where(inside, self._model.raw_density(inputs) - self._solution.log_total, -np.inf)

    @np.errstate(all="ignore")
    def scores(self, values: Values) -> Scores:
        """Map draws to scores that are independent N(0, 1) if the draws are right.

        The scalars that are integrated numerically come first, and the Gaussian ones are scored
        given those. A draw outside the support has NaN for every score.
        """
        inputs, inside = self._inputs(values)
        quadrature, block = self._solution.quadrature, self._solution.block
        scores = {}
        if quadrature:
            # A Gaussian variable has no edge, and one far out may overflow the density.
            centred = (
                {e.name: np.zeros_like(inputs[e.name]) for e in block.parameters} if block else {}
            )
            inside &= ~self._model.excludes(inputs | centred)
            scores = quadrature.scores(inputs)
        if block:
            vectors = block.join(inputs)
            for rows, gaussians, means, view in self._conditionals(inputs, vectors):
                vectors[rows] = gaussians.whiten(view - means).reshape(-1, block.size)
            for name, each in block.split(vectors).items():
                scores |= {(name, at): each[:, *at] for at in np.ndindex(each.shape[1:])}
        labels = {(each.variable, each.position): each.label for each in self.variables.elements()}
        return {
            labels[key]: np.where(inside, finite_scores(z), np.nan) for key, z in scores.items()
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

    def after(self, n: int) -> "ModelPosterior":
        """Return the posterior after only the first ``n`` observations, to see it sharpen.

        Each observed variable is cut along its first axis. Potentials are kept whole.
        """
        if as_count(n, "n", least=0) > self.observations:
            raise InputError(f"n must be at most {self.observations}, the number of observations")
        return self if n == self.observations else ModelPosterior(self._model.first_rows(n))

    @cached_property
    @np.errstate(all="ignore")
    def _whole_quadrature(self) -> Quadrature:
        solution = self._solution
        if solution.block:
            with (budget := Budget()).running():
                solution = by_quadrature(self._model, budget)
        assert solution.quadrature is not None
        return solution.quadrature

    @cached_property
    def _outputs(self) -> Callable[[Values], list[Array]]:
        model = self._model
        return model.function(
            [*(e.value for e in model.parameters), *model.deterministics.values()]
        )

    def _conditionals(self, scales: Values, vectors: Array) -> Iterator[tuple[Any, ...]]:
        """Yield rows, their Gaussians and means, and their vectors as (Gaussian, draw, size)."""
        block, fixed = self._solution.block, self._solution.fixed
        if fixed:
            yield slice(None), fixed.gaussians, fixed.means[:, None], vectors[None]
        elif block:
            for each in block.given(scales, len(vectors)):
                yield each.rows, each.gaussians, each.means[:, None], vectors[each.rows, None]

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
            ok = np.isfinite(x) & (x >= each.lower) & (x <= each.upper)
            if each.is_simplex:
                ok &= np.abs(x.sum(axis=1, keepdims=True) - 1) <= _SUM_TOLERANCE
            for axis in each.zero_sum_axes:
                total, size = (v.sum(axis, keepdims=True) for v in (x, np.abs(x)))
                ok &= np.abs(total) <= _SUM_TOLERANCE * size
            inputs[each.name] = each.to_input(x)
            valid.append(ok.all(axis=tuple(range(1, x.ndim))))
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
