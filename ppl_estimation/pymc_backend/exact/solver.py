"""Choosing the method for a model, and carrying it out."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ...aliases import Values
from . import cost
from .analysis.snapshot import FreeVariable, Snapshot
from .audit import audit_quadrature
from .blocks import BlockFamily, as_one_block, factorise
from .limits import (
    EPSILON,
    LARGEST_ERROR,
    MOST_COUPLED,
    MOST_GAUSSIAN,
    MOST_INTEGRATED,
    MOST_SCALES,
    refusal,
)
from .linear_gaussian import Conditional, LinearGaussian, conditional_work, gaussian_parameters
from .mixtures import Mixtures
from .quadrature.integration import Quadrature, integrate
from .quadrature.table import TABLE_ERROR
from .quadrature.transforms import Transform
from .solution import Factor, Product, Solution


def solve(model: Snapshot, budget: cost.Budget) -> Product:
    """Integrate analytically what is Gaussian and the rest numerically, in blocks if need be."""
    gaussian = gaussian_parameters(model)
    others = [each for each in model.parameters if each not in gaussian]
    is_small = _count(others) <= MOST_SCALES and not any(map(_is_several_simplexes, others))
    families = [as_one_block(model)] if is_small else factorise(model, gaussian)
    budget.reserve((len(families) - 1) * cost.EACH_GRAPH, f"{len(families)} forms of block")
    with budget.running():
        # Every family is judged by its counts before any is solved.
        solvers = [_Solver(each, budget, is_whole=each.model is model) for each in families]
        factors = [
            Factor(solver.solve(held), places)
            for solver, family in zip(solvers, families, strict=True)
            for held, places in family.members
        ]
    return Product(model, factors)


def by_quadrature(model: Snapshot, budget: cost.Budget) -> Quadrature:
    """Integrate over all of the parameters numerically, on one grid."""
    with budget.running():
        _reserve_quadrature(model, budget)
        quadrature = _by_quadrature(model, {}, budget).quadrature
    assert quadrature is not None
    return quadrature


class _Solver:
    """The method for each member of a family."""

    _method: Callable[[Values], Solution]

    def __init__(self, family: BlockFamily, budget: cost.Budget, is_whole: bool) -> None:
        self._model, self._budget, self._copies = family.model, budget, len(family.members)
        self._gaussian = gaussian = gaussian_parameters(model := family.model)
        self._others = others = [each for each in model.parameters if each not in gaussian]
        if _count(gaussian) > MOST_GAUSSIAN:
            raise refusal(
                f"the model has {_count(gaussian):,} Gaussian parameters, and the limit is "
                f"{MOST_GAUSSIAN:,}"
            )
        if not others:
            size, self._method = _count(gaussian), self._linear_gaussian
            budget.reserve(
                cost.of_linear_algebra(size, model.work), f"{size:,} Gaussian parameters"
            )
        elif gaussian and _count(others) <= MOST_SCALES:
            self._method, self._reserved = self._given_scales, 0.0
            self._reserve(conditional_work(model, _count(gaussian), coupled=1))
        elif _count(model.parameters) <= MOST_INTEGRATED:
            self._method = partial(_by_quadrature, model, budget=budget)
            _reserve_quadrature(model, budget, self._copies)
        else:
            owner = "the model's" if is_whole else "one independent block's"
            raise refusal(
                f"of {owner} {_count(model.parameters):,} scalar parameters, {_count(others):,} "
                f"(in {_names(others)}) are not linear-Gaussian; the limit is {MOST_SCALES}, or "
                f"{MOST_INTEGRATED} parameters in all"
            )

    def solve(self, held: Values) -> Solution:
        solution = self._method(held)
        is_small = _count(self._model.parameters) <= MOST_INTEGRATED
        if solution.mixtures and is_small and not solution.error < LARGEST_ERROR:
            _reserve_quadrature(self._model, self._budget)
            solution = _by_quadrature(self._model, held, self._budget)
        if not solution.error < LARGEST_ERROR:
            raise refusal(
                f"the numerical error would be {solution.error:.1g} posterior sd, and the limit is "
                f"{LARGEST_ERROR:g}; centre and scale the data"
            )
        return solution

    def _reserve(self, work: int) -> None:
        """Raise what is set aside for the Gaussians at all nodes, as more is known of them."""
        total = self._copies * cost.of_both(_count(self._others), _count(self._gaussian), work)
        task = f"linear algebra at each node of {_names(self._others)}"
        self._budget.reserve(total - self._reserved, task)
        self._reserved = total

    @cached_property
    def _block(self) -> LinearGaussian:
        return LinearGaussian(self._model, self._gaussian)

    def _linear_gaussian(self, held: Values) -> Solution:
        (fixed,) = self._block.given(held, 1)
        if not np.isfinite(log_total := float(fixed.log_mass[0])):
            raise _unidentified(self._block, fixed)
        blur = EPSILON * np.abs(fixed.means) / np.sqrt(fixed.gaussians.variances)
        error = float(fixed.rounding[0] + blur.max())
        return Solution(
            self._model, held, "linear-Gaussian", log_total, error, block=self._block, fixed=fixed
        )

    def _given_scales(self, held: Values) -> Solution:
        transform = _transform(self._others, held)
        points = np.random.default_rng(0).normal(size=(2, len(transform.axes)))
        block = self._block.sparse(probes := transform.values(points)[0], 2)
        if block.coupled > MOST_COUPLED:
            raise refusal(
                f"{block.coupled:,} Gaussian parameters are coupled to one another, and beside "
                f"unknown scales ({_names(block.scales)}) the limit is {MOST_COUPLED}"
            )
        self._reserve(block.work)
        density = self._budget.metered(block.log_mass, block.work / 2)
        quadrature = integrate(density, transform, self._model, block.work)
        if quadrature is None:
            raise _unidentified(block, next(block.given(probes, 1)))
        audit_quadrature(quadrature, self._model)
        mixtures = Mixtures(quadrature, block.moments)
        method = f"linear-Gaussian given {_names(block.scales)}, with quadrature"
        totals = quadrature.log_total, quadrature.error + mixtures.error + TABLE_ERROR
        return Solution(self._model, held, method, *totals, quadrature, block, mixtures=mixtures)


def _reserve_quadrature(model: Snapshot, budget: cost.Budget, copies: int = 1) -> None:
    each = cost.of_quadrature(_count(model.parameters), model.work)
    budget.reserve(copies * each, f"quadrature over {_names(model.parameters)}")


def _by_quadrature(model: Snapshot, held: Values, budget: cost.Budget) -> Solution:
    density = budget.metered(model.log_density, model.work)
    quadrature = integrate(density, _transform(model.parameters, held), model, model.work)
    if quadrature is None:
        raise _nowhere()
    audit_quadrature(quadrature, model)
    error = quadrature.error + TABLE_ERROR
    return Solution(model, held, "quadrature", quadrature.log_total, error, quadrature)


def _transform(parameters: list[FreeVariable], held: Values) -> Transform:
    if summed := [each for each in parameters if each.inverse and not each.is_correlation]:
        raise refusal(f"{_names(summed)} must sum to zero, and is not linear-Gaussian")
    if stacked := [each for each in parameters if _is_several_simplexes(each)]:
        raise refusal(f"the rows of {_names(stacked)} each sum to one, and are not independent")
    return Transform(parameters, held)


def _is_several_simplexes(parameter: FreeVariable) -> bool:
    return parameter.is_simplex and len(parameter.shape) > 1


def _unidentified(block: LinearGaussian, conditional: Conditional) -> Exception:
    if np.isneginf(conditional.log_mass[0]):
        return _nowhere()
    inflation = conditional.gaussians.inflation[0]
    worst = inflation >= inflation.max() / 1e3
    blamed = [each for each in block.parameters if worst[block.slices[each.name]].any()]
    return refusal(
        "the posterior is improper, or too nearly so for floating point: the data and priors do "
        f"not pin down {_names(blamed)}; use narrower priors, or centre or drop collinear "
        "predictors"
    )


def _nowhere() -> Exception:
    return refusal(
        "the density is zero or undefined at every point tried; look for NaN or impossible data, "
        "or set an `initval` at which it is positive"
    )


def _count(parameters: list[FreeVariable]) -> int:
    return sum(each.freedom for each in parameters)


def _names(parameters: list[FreeVariable], most: int = 6) -> str:
    names = [each.name for each in parameters]
    *first, last = names if len(names) <= most else [*names[: most - 1], "others"]
    return f"{', '.join(first)} and {last}" if first else last
