"""What is learnt of a density before any draw is moved: its gradient, its modes, their labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density
from .gradients import wrong_gradients
from .modes import ModeJump, Search, can_search
from .relabelling import Labels


@dataclass(frozen=True)
class Geometry:
    """A density, and what the choice of kernels for it rests on.

    Attributes
    ----------
    wrong_gradients : the variables whose gradient is not that of the log density
    is_searched : whether a search for modes could be made
    labels : the modes, sorted into distinct ones and relabellings
    jump : the kernel that moves between distinct modes, if there are several
    """

    density: Density
    wrong_gradients: list[str]
    is_searched: bool
    labels: Labels
    jump: ModeJump | None

    @classmethod
    def around(cls, density: Density, points: Array, rng: np.random.Generator) -> "Geometry":
        """Explore a density from some points (chain, draw, size), all inside its support."""
        flat = points.reshape(-1, points.shape[-1])
        wrong = wrong_gradients(density, flat, rng) if density.has_gradient else []
        has_gradient = density.has_gradient and not wrong
        is_searched = can_search(density, has_gradient)
        modes = Search(density, points, has_gradient, rng).modes() if is_searched else []
        labels = Labels(modes, density)
        jump = ModeJump(labels.distinct, density) if len(labels.distinct) > 1 else None
        jump = jump if jump and len(jump.modes) > 1 else None
        return cls(density, wrong, is_searched, labels, jump)

    @property
    def has_gradient(self) -> bool:
        """Whether there is a gradient that can be trusted."""
        return self.density.has_gradient and not self.wrong_gradients

    @property
    def cells(self) -> Callable[[Array], Index] | None:
        """The function that names each point's labelling, if there are several."""
        return self.labels.cells if len(self.labels.key) else None
