"""What a small model has learnt: how its posterior sharpened, and what it predicts."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import elementwise

from ..aliases import Array
from ..criticism.curves import Curve, Sharpening, Stage, window
from ..criticism.parameters import exact_parameters
from ..errors import InputError, NoExactPosterior
from ..targets.exact import variables_of
from ..targets.solution import ModelSolution, PredictiveDistribution

_MOST_SCALARS = 12
"""Each stage of sharpening solves the model again, which for a larger one takes too long."""
_MOST_FOLLOWED, _MOST_PREDICTED = 4, 3
"""One row of panels each."""
_SHARES = (1 / 16, 1 / 4, 1 / 2, 1)
_POINTS = 100
"""Enough for a smooth curve. Each is an integral over the posterior."""


def sharpening(exact: ModelSolution) -> Sharpening:
    """Follow a few scalars through the first observations, where those give a posterior."""
    elements = variables_of(exact).elements()
    if len(elements) > _MOST_SCALARS:
        raise InputError(f"it is shown for models of up to {_MOST_SCALARS} scalars")
    scalars = [element for element in elements if not element.position]
    names = [element.label for element in scalars if len(scalars) > 1] or [
        element.label for element in elements
    ]
    if exact.observations < 2:
        raise InputError("the model has no rows to take one at a time")
    names, stages, sds = names[:_MOST_FOLLOWED], [], []
    for n in sorted({round(share * exact.observations) for share in _SHARES} - {0}):
        with suppress(NoExactPosterior):
            found = [each for each in exact_parameters(exact.after(n), drawn=names) if each.density]
            if all(each.summary.sd for each in found):
                stages.append(Stage(n, [e.density for e in found if e.density], None, None))
                sds.append([each.summary.sd for each in found])
    if len(stages) < 2:
        raise InputError("fewer of the model's observations give no exact posterior with an sd")
    sizes, sd = np.array([stage.n for stage in stages]), np.array(sds)
    return Sharpening(names, sizes, sd, sd[-1] * np.sqrt(sizes[-1] / sizes)[:, None], stages)


@dataclass(frozen=True)
class Prediction:
    """The distribution of a new observation. ``row`` is set if the rows' distributions differ."""

    name: str
    row: int | None
    discrete: bool
    interval: tuple[float, float] | None
    density: Curve | None
    observed: Array

    def to_dict(self) -> dict[str, Any]:
        lower, upper = self.interval or (None, None)
        return {"name": self.name, "row": self.row, "lower": lower, "upper": upper}


def predictions(exact: ModelSolution, names: list[str], with_density: bool) -> list[Prediction]:
    """Predict each of the first few observed variables for which the posterior can."""
    found = []
    for name in names[:_MOST_PREDICTED]:
        for row in (None, 0):
            with suppress(InputError, NoExactPosterior):
                found.append(_predict(exact.predictive(name, row=row), row, with_density))
                break
    return found


def _predict(predictive: PredictiveDistribution, row: int | None, with_density: bool) -> Prediction:
    everything = np.ravel(predictive.observed).astype(float)
    observed = everything if row is None else everything[[row]]
    interval, density = _interval(predictive, everything), None
    if with_density:
        density = _density(
            predictive, *window(*(interval or np.quantile(everything, [0.025, 0.975])))
        )
    return Prediction(predictive.name, row, predictive.discrete, interval, density, observed)


def _density(predictive: PredictiveDistribution, low: Array, high: Array) -> Curve:
    x = np.linspace(low, high, _POINTS)
    if predictive.discrete:
        x = np.unique(np.round(x))
    y = predictive.pdf(x)
    # One point of zero density is kept at each end, so that an edge is seen as one.
    (positive,) = np.nonzero(y > 0)
    margin = 0 if predictive.discrete else 1
    kept = slice(
        max(positive.min(initial=len(y)) - margin, 0), positive.max(initial=0) + 1 + margin
    )
    return Curve(x[kept], y[kept])


def _interval(predictive: PredictiveDistribution, observed: Array) -> tuple[float, float] | None:
    """Return the central 95% of the distribution, if PyMC has its distribution function."""
    centre = np.median(observed)
    step = np.ptp(observed) or abs(centre) or 1.0
    chances = (np.array([0.025, 0.975]),)

    def excess(t: Array, chance: Array) -> Array:
        return predictive.cdf(centre + step * t) - chance

    try:
        bracket = elementwise.bracket_root(excess, -1.0, 1.0, args=chances, maxiter=40)
    except InputError:
        return None
    if not bracket.success.all():
        return None
    precision = 0.1 / step if predictive.discrete else 1e-12
    tolerances = {"xatol": precision, "fatol": 0 if predictive.discrete else 1e-7}
    roots = elementwise.find_root(excess, bracket.bracket, args=chances, tolerances=tolerances)
    ends = centre + step * roots.x
    lower, upper = (ends.round() + 0.0 if predictive.discrete else ends).tolist()
    return lower, upper
