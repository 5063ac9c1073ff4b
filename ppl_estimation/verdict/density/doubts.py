"""Why a lack of drift may prove nothing: what the kernels could not reach, or could not weigh."""

import numpy as np

from ...digits import number
from ...mcmc.geometry import Geometry
from ..wording import in_sd
from .invariance import BUDGET, MOST_AUTOCORRELATION, InvarianceTest

_WEIGHTY = 0.01
_VALLEY = 5.0
_MOST_BUDGETS = 10


def too_costly(geometry: Geometry, count: int) -> str | None:
    """Say if moving so many draws along one axis at a time would take far too long."""
    discrete = geometry.density.discrete
    axes = discrete.sum() / 4 + (0 if geometry.has_gradient else np.sum(~discrete))
    if axes * count * geometry.density.cost < _MOST_BUDGETS * BUDGET:
        return None
    return (
        "There are too many scalars to move one at a time, as those that are discrete or have "
        "no gradient must be. Give a gradient, or sum the discrete variables out."
    )


def doubts_about(test: InvarianceTest, geometry: Geometry, labels: list[str]) -> list[str]:
    """List the reasons why the test may have missed an error."""
    return [*_slow_mixing(test, labels), *_unweighed_mode(test, geometry, labels)]


def _slow_mixing(test: InvarianceTest, labels: list[str]) -> list[str]:
    autocorrelation = test.tests.autocorrelation
    if autocorrelation.max() <= MOST_AUTOCORRELATION:
        return []
    return [
        f"The check could not move the draws of {labels[autocorrelation.argmax()]} far enough: "
        f"after {test.ensemble.transitions:,} transitions, {in_sd(100 * autocorrelation.max())}% "
        "of an error would still be hidden. The posterior is hard to move through, as a funnel or "
        "a narrow ridge is. Reparameterise the model."
    ]


def _unweighed_mode(test: InvarianceTest, geometry: Geometry, labels: list[str]) -> list[str]:
    if (jump := geometry.jump) is None:
        return []
    density, autocorrelation = geometry.density, np.ones(len(jump.modes))
    visited = np.union1d(test.before.modes, test.after.modes)
    autocorrelation[visited] = test.tests.membership.autocorrelation[visited]
    home = jump.modes[np.bincount(test.before.modes.ravel()).argmax()]
    for mode, weight, kept in zip(jump.modes, jump.weights, autocorrelation, strict=True):
        if weight < _WEIGHTY or kept < 0.5 or mode is home:
            continue
        line = np.linspace(home.point, mode.point, 30)
        line = np.where(density.discrete, line.round(), line)
        log_density = density.log_density(line)
        if log_density.min() < min(log_density[0], log_density[-1]) - _VALLEY:
            ours, its = density.variables.stack(density.constrain(line[[0, -1]]))
            spread = test.before.scalars.std(axis=(0, 1)) + 1e-300
            at = np.argmax(np.abs(its - ours) / spread)
            return [
                f"The posterior has another mode, near {labels[at]} = "
                f"{number(its[at], spread[at], 2)}. It may hold about {weight:.0%} of the "
                "mass, and the check could not weigh it."
            ]
    return []
