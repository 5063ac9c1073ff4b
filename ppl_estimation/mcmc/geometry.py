"""What is learnt of a density before any draw is moved, and so decides the kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density
from .blocks import BlockUpdates, block_updates
from .decentring import Decentred
from .jumps import Jump
from .modes import find_modes, jump_between
from .pilot import Pilot
from .reflections import Reflection, reflections
from .relabelling import Labellings
from .slow_directions import RandomWalk, slow_directions


@dataclass(frozen=True)
class Geometry:
    """The features of a posterior that defeat a sampler, each with a way to move through it.

    Attributes
    ----------
    is_searched : whether a search for modes could be made
    labels : the modes, sorted into distinct ones and relabellings
    jump : the kernel that moves between distinct modes, if there are several
    reflections : kernels that change the sign of some coordinates, where the density allows that
    decentred : coordinates without the model's funnels, if its structure shows any
    blocks : joint updates of scales and integers with the coordinates that they hold in place
    slow : kernels along directions in which the posterior is far wider than the draws
    """

    pilot: Pilot
    is_searched: bool
    labels: Labellings
    jump: Jump | None
    reflections: list[Reflection]
    decentred: Decentred | None
    blocks: BlockUpdates
    slow: list[RandomWalk]

    @classmethod
    def of(cls, pilot: Pilot, rng: np.random.Generator) -> "Geometry":
        """Explore a density from some of its draws."""
        density = pilot.density
        is_searched = pilot.gradient is not None or not len(pilot.free)
        labels = Labellings(find_modes(pilot, rng) if is_searched else [], density)
        return cls._with(pilot, is_searched, labels, rng)

    def relabelled(self, pilot: Pilot, rng: np.random.Generator) -> "Geometry":
        """Learn all but the modes again, from draws whose chains now share one labelling."""
        return self._with(pilot, self.is_searched, self.labels, rng)

    @classmethod
    def _with(
        cls, pilot: Pilot, is_searched: bool, labels: Labellings, rng: np.random.Generator
    ) -> "Geometry":
        return cls(
            pilot,
            is_searched,
            labels,
            jump_between(labels.distinct),
            reflections(pilot, [mode.point for mode in labels.distinct]),
            Decentred.suited_to(pilot),
            block_updates(pilot),
            slow_directions(pilot, rng),
        )

    @property
    def density(self) -> Density:
        return self.pilot.density

    @property
    def cells(self) -> Callable[[Array], Index] | None:
        """The function that names each point's labelling, if there are several."""
        return self.labels.cells if len(self.labels.key) else None
