"""Choosing the method for a model, and carrying it out."""

from typing import NamedTuple

import numpy as np

from . import cost
from .graph.snapshot import Parameter, Snapshot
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
from .quadrature.transforms import Transform


class Solution(NamedTuple):
    """A posterior as a grid for some variables, and a Gaussian for the rest given those."""

    method: str
    log_total: float
    error: float
    quadrature: Quadrature | None = None
    block: LinearGaussian | None = None
    fixed: Conditional | None = None
    mixtures: Mixtures | None = None


def solve(model: Snapshot, budget: cost.Budget) -> Solution:
    """Integrate analytically what is Gaussian, and the rest numerically."""
    with budget.running():
        return _solve(model, budget)


def _solve(model: Snapshot, budget: cost.Budget) -> Solution:
    gaussian = gaussian_parameters(model)
    others = [each for each in model.parameters if each not in gaussian]
    if _count(gaussian) > MOST_GAUSSIAN:
        raise refusal(
            f"the model has {_count(gaussian):,} Gaussian parameters, and the limit is "
            f"{MOST_GAUSSIAN:,}"
        )
    if not others:
        size = _count(gaussian)
        budget.reserve(cost.of_linear_algebra(size, model.work), f"{size:,} Gaussian parameters")
        solution = _linear_gaussian(LinearGaussian(model, gaussian))
    elif gaussian and _count(others) <= MOST_SCALES:
        solution = _given_scales(model, gaussian, others, budget)
        if not solution.error < LARGEST_ERROR and _count(model.parameters) <= MOST_INTEGRATED:
            solution = by_quadrature(model, budget)
    elif _count(model.parameters) <= MOST_INTEGRATED:
        solution = by_quadrature(model, budget)
    else:
        raise refusal(
            f"of the model's {_count(model.parameters):,} scalar parameters, {_count(others):,} "
            f"(in {_names(others)}) are not linear-Gaussian; the limit is {MOST_SCALES}, or "
            f"{MOST_INTEGRATED} parameters in all"
        )
    if not solution.error < LARGEST_ERROR:
        raise refusal(
            f"the numerical error would be {solution.error:.1g} posterior sd, and the limit is "
            f"{LARGEST_ERROR:g}; centre and scale the data"
        )
    return solution


def by_quadrature(model: Snapshot, budget: cost.Budget) -> Solution:
    """Integrate over all of the parameters numerically."""
    transform, task = _transform(model.parameters), f"quadrature over {_names(model.parameters)}"
    budget.reserve(cost.of_quadrature(len(transform.axes), model.work), task)
    density = budget.metered(model.log_density, model.work)
    quadrature = integrate(density, transform, model, model.work)
    if quadrature is None:
        raise _nowhere()
    return Solution("quadrature", quadrature.log_total, quadrature.error, quadrature)


def _linear_gaussian(block: LinearGaussian) -> Solution:
    (fixed,) = block.given({}, 1)
    if not np.isfinite(fixed.log_mass[0]):
        raise _unidentified(block, fixed)
    blur = EPSILON * np.abs(fixed.means) / np.sqrt(fixed.gaussians.variances)
    error = float(fixed.rounding[0] + blur.max())
    return Solution("linear-Gaussian", float(fixed.log_mass[0]), error, block=block, fixed=fixed)


def _given_scales(
    model: Snapshot, gaussian: list[Parameter], scales: list[Parameter], budget: cost.Budget
) -> Solution:
    transform, counts = _transform(scales), (_count(scales), _count(gaussian))
    task = f"linear algebra at each node of {_names(scales)}"
    budget.foresee(cost.of_both(*counts, conditional_work(model, counts[1], coupled=1)), task)
    block = LinearGaussian(model, gaussian)
    probes = transform.values(np.random.default_rng(0).normal(size=(2, len(transform.axes))))[0]
    block.find_leaves(probes, 2)
    if block.coupled > MOST_COUPLED:
        raise refusal(
            f"{block.coupled:,} Gaussian parameters are coupled to one another, and beside "
            f"unknown scales ({_names(block.scales)}) the limit is {MOST_COUPLED}"
        )
    budget.reserve(cost.of_both(*counts, block.work), task)
    quadrature = integrate(
        budget.metered(block.log_mass, block.work / 2), transform, model, block.work
    )
    if quadrature is None:
        raise _unidentified(block, next(block.given(probes, 1)))
    mixtures = Mixtures(quadrature, block.moments)
    method = f"linear-Gaussian given {_names(block.scales)}, with quadrature"
    error = quadrature.error + mixtures.error
    return Solution(method, quadrature.log_total, error, quadrature, block, mixtures=mixtures)


def _transform(parameters: list[Parameter]) -> Transform:
    if constrained := [each for each in parameters if each.value is not each.input]:
        raise refusal(f"{_names(constrained)} must sum to zero, and is not linear-Gaussian")
    return Transform(parameters)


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


def _count(parameters: list[Parameter]) -> int:
    return sum(each.freedom for each in parameters)


def _names(parameters: list[Parameter], most: int = 6) -> str:
    names = [each.name for each in parameters]
    *first, last = names if len(names) <= most else [*names[: most - 1], "others"]
    return f"{', '.join(first)} and {last}" if first else last
