"""What is learnt of a density before any draw is moved: its gradient, its modes, its labels."""

import numpy as np

from ...aliases import Array
from ...digits import number
from ...targets.log_density import Density
from ..run import Run
from .ensemble import Terrain
from .gradients import wrong_gradients
from .labels import Labels
from .modes import ModeJump, Search, can_search
from .trial import Trial

_WEIGHTY = 0.01
"""A mode with this share of the weight, by Laplace's approximation, must be accounted for."""
_VALLEY, _FAR_BELOW = 5.0, 25.0
"""Drops in log density: one that separates two modes, and one that no right draw makes."""
_MOST_BUDGETS = 10


class Survey:
    """Looks over a density from some points (chain, draw, size), all inside the support.

    Attributes
    ----------
    terrain : Terrain
    notes : what the user should know, whatever the verdict
    limit : what an agreement cannot rule out
    """

    def __init__(self, density: Density, points: Array, rng: np.random.Generator) -> None:
        self._density, self._rng, self.notes = density, rng, []
        has_gradient = density.has_gradient
        flat = points.reshape(-1, points.shape[-1])
        if has_gradient and (wrong := wrong_gradients(density, flat, rng)):
            has_gradient = False
            self.notes.append(
                f"The gradient for {', '.join(wrong)} is not that of the log density: differences "
                "of the density give another. Mend it. The draws were judged without it."
            )
        is_searched = can_search(density, has_gradient)
        modes = Search(density, points, has_gradient, rng).modes() if is_searched else []
        self._labels = labels = Labels(modes, density)
        if len(labels.key):
            elements = density.variables.elements()
            self.notes.append(
                f"The posterior has modes that differ only by a relabelling of "
                f"{', '.join(elements[at].label for at in labels.key[:6])}, as a mixture's do. "
                "That is no fault: the draws were judged within one labelling."
            )
        jump = ModeJump(labels.distinct, density) if len(labels.distinct) > 1 else None
        jump = jump if jump and len(jump.modes) > 1 else None
        self.terrain = Terrain(
            density, has_gradient, jump, labels.cells if len(labels.key) else None
        )
        search = (
            "a search from scattered starts missed" if is_searched else "lies far from the draws"
        )
        self.limit = (
            "The basis is the log density alone: the draws did not drift under further, exact MCMC "
            f"transitions. That cannot rule out a separate mode that {search}, nor tell whether "
            "the model is the one that you meant."
        )

    def relabelled(self, run: Run) -> dict[str, Array] | None:
        """Give every chain the labels of the first, if any has others."""
        if not self._labels.of_chains:
            return None
        arrays = {name: each.copy() for name, each in run.arrays.items()}
        elements = self._density.variables.elements()
        for chain, relabel in self._labels.of_chains.items():
            for element, series in zip(elements, relabel(run.values[chain]).T, strict=True):
                element.of(arrays)[chain] = series
        return arrays

    def lifted(self, points: Array) -> Array:
        """Replace by draws from around the heaviest mode the points that are stuck or far below."""
        if not self._labels.distinct:
            return points
        mode, free = self._labels.distinct[0], ~self._density.discrete
        flat = points.reshape(-1, len(free))
        fresh = np.tile(mode.point, (len(flat), 1))
        fresh[:, free] += mode.spread(self._rng.standard_normal((len(flat), free.sum())))
        heights = self._density.log_density(fresh)
        gains = heights - self._density.log_density(flat)
        is_stuck = (np.ptp(points, axis=1)[:, free] == 0).any(axis=1).repeat(points.shape[1])
        replaced = (gains > _FAR_BELOW + 2 * free.sum()) | (is_stuck & (heights > -np.inf))
        flat[replaced] = fresh[replaced]
        return points

    def obstacle(self, count: int, budget: float) -> str | None:
        """Say if moving so many draws along one axis at a time would take far too long."""
        discrete = self._density.discrete
        axes = discrete.sum() / 4 + (0 if self.terrain.has_gradient else np.sum(~discrete))
        if axes * count * self._density.cost < _MOST_BUDGETS * budget:
            return None
        return (
            "There are too many scalars to move one at a time, as those that are discrete or have "
            "no gradient must be. Give a gradient, or sum the discrete variables out."
        )

    def doubts(self, trial: Trial, labels: list[str]) -> list[str]:
        """Name a weighty mode whose share the moves could not settle."""
        if (jump := self.terrain.jump) is None:
            return []
        memory = np.ones(len(jump.modes))
        visited = np.union1d(trial.before.modes, trial.after.modes)
        memory[visited] = trial.tests.membership.memory[visited]
        home = jump.modes[np.bincount(trial.before.modes.ravel()).argmax()]
        for mode, weight, kept in zip(jump.modes, jump.weights, memory, strict=True):
            if weight < _WEIGHTY or kept < 0.5 or mode is home:
                continue
            line = np.linspace(home.point, mode.point, 30)
            line = np.where(self._density.discrete, line.round(), line)
            heights = self._density.log_density(line)
            if heights.min() < min(heights[0], heights[-1]) - _VALLEY:
                ours, its = self._density.variables.stack(self._density.constrain(line[[0, -1]]))
                spread = trial.before.scalars.std(axis=(0, 1)) + 1e-300
                at = np.argmax(np.abs(its - ours) / spread)
                return [
                    f"The posterior has another mode, near {labels[at]} = "
                    f"{number(its[at], spread[at], 2)}. It may hold about {weight:.0%} of the "
                    "mass, and the check could not weigh it."
                ]
        return []
