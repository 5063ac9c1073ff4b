"""Placing draws on a density's own scale, with allowance for the digits that saving lost."""

import numpy as np

from ...aliases import Array, Index, Mask, Values
from ...mcmc.ensemble import evenly_thinned
from ...targets.log_density import Density
from ...targets.variables import Variables
from ..draws import flattened
from ..record import Finding
from ..rounding import Precision
from ..run import Run

_ATTEMPTS = 24
"""Dithers of a draw that was rounded out of the support. If half succeed, one in 10⁷ is lost."""
_SINGLE_PRECISION = 1e-5
"""A sampler that works in float32 keeps a constraint to about this share of the values."""
_BLOCK_CELLS = 1 << 20
"""Draws are placed eight megabytes at a time, so that the work holds no second copy of them."""


class Placement:
    """A run's draws on a density's own scale.

    Attributes
    ----------
    outside : marks the draws (chain, draw) that lie outside the support
    derived : some deterministics, at every draw
    """

    def __init__(
        self, density: Density, run: Run, derived: Variables, rng: np.random.Generator
    ) -> None:
        self._density, self._run, self._rng = density, run, rng
        self._values = flattened(run.arrays)
        self._precisions = {name: Precision.of(each) for name, each in self._values.items()}
        self._centres = {name: each.mean(axis=0) for name, each in self._values.items()}
        chains, length, _ = run.values.shape
        outside = np.empty(chains * length, bool)
        self._adjusted: dict[int, Array] = {}
        self.derived = {name: np.empty((chains, length, *shape)) for name, shape in derived.items()}
        for rows in self._blocks(np.arange(len(outside))):
            points = self._placed(rows)
            outside[rows] = np.isnan(points[:, 0])
            for name, values in density.named(derived, points).items():
                self.derived[name][np.divmod(rows, length)] = values
        self.outside: Mask = outside.reshape(chains, length)

    def points(self, most: float) -> Array:
        """Return a new array of the draws (chain, draw, size), thinned. Those outside are NaN."""
        chains, length = self.outside.shape
        rows = evenly_thinned(chains, length, most)
        points = np.empty((len(rows), len(self._density.discrete)))
        for block in self._blocks(np.arange(len(rows))):
            points[block] = self._density.unconstrain(self._of(rows[block]))
        for at, row in enumerate(rows.tolist()):
            if row in self._adjusted:
                points[at] = self._adjusted[row]
        return points.reshape(chains, -1, points.shape[1])

    def _blocks(self, rows: Index) -> list[Index]:
        return np.array_split(rows, len(rows) * len(self._density.discrete) // _BLOCK_CELLS + 1)

    def _placed(self, rows: Index) -> Array:
        """Place some draws, and remember those that had to be dithered or stayed outside."""
        points = self._points(self._of(rows))
        adjusted = left = np.flatnonzero(np.isnan(points[:, 0]))
        for attempt in range(_ATTEMPTS):
            if not len(left := left[np.isnan(points[left, 0])]):
                break
            points[left] = self._points(self._dithered(self._of(rows[left]), inwards=not attempt))
            if attempt > 2 and np.isnan(points[left, 0]).all() and len(left) > 50:
                break
        self._adjusted.update(zip(rows[adjusted].tolist(), points[adjusted], strict=True))
        return points

    def _of(self, rows: np.ndarray) -> dict[str, Array]:
        return {name: each[rows] for name, each in self._values.items()}

    def _points(self, values: Values) -> Array:
        points = self._density.unconstrain(values)
        is_inside = ~np.any([*self._breaches(values, points).values()], axis=0)
        is_inside[is_inside] = self._density.log_density(points[is_inside]) > -np.inf
        return np.where(is_inside[:, None], points, np.nan)

    def _breaches(self, values: Values, points: Array) -> dict[str, Mask]:
        """Mark, for each variable, the draws that its transform cannot give back."""
        breaches = {}
        for name, back in self._density.constrain(points).items():
            given = values[name].reshape(len(points), -1)
            largest = np.abs(given).max(axis=1)
            slack = given.shape[1] * self._precisions[name].steps(largest)
            slack += _SINGLE_PRECISION * largest
            is_finite = np.isfinite(points[:, self._density.slices[name]]).all(axis=1)
            gaps = np.abs(back.reshape(given.shape) - given).max(axis=1)
            breaches[name] = ~(is_finite & (gaps <= slack))
        return breaches

    def _dithered(self, values: Values, inwards: bool) -> dict[str, Array]:
        """Draw continuous values that would have been saved as these."""
        dithered = dict(values)
        for name, each in values.items():
            if not self._density.discrete[self._density.slices[name]].any():
                noise = self._rng.uniform(-0.5, 0.5, each.shape)
                noise = np.abs(noise) * np.sign(self._centres[name] - each) if inwards else noise
                # Just below a power of ten, the same digits make a step that is ten times finer.
                steps = self._precisions[name].steps(each + 1e-9 * np.abs(each) * np.sign(noise))
                dithered[name] = each + noise * np.maximum(steps, 4 * np.spacing(np.abs(each)))
        return dithered

    def rounded(self, values: Values) -> dict[str, Array]:
        """Save other draws with the precision of these, so that the two can be compared."""
        return {name: self._precisions[name].round(each) for name, each in values.items()}

    def blur(self) -> float:
        """Return the mean square of the change in log density that rounding may have made."""
        rows = np.flatnonzero(~self.outside)[:: self.outside.size // 300 + 1]
        first, second = (
            self._density.log_density(
                self._density.unconstrain(self._dithered(self._of(rows), True))
            )
            for _ in range(2)
        )
        return float(np.mean(np.nan_to_num(first - second).clip(-5, 5) ** 2))

    def findings(self) -> list[Finding]:
        """Report the draws that are outside the support."""
        if not len(rows := np.flatnonzero(self.outside)):
            return []
        first = self._of(rows[:1])
        breaches = self._breaches(first, self._density.unconstrain(first))
        elements = self._density.variables.elements()
        names = [name for name, breach in breaches.items() if breach.any()][:1]
        culprits = self._culprits(first) or [
            each.label for each in elements if each.variable in names
        ]
        labelled = self._density.variables.by_label(first)
        shown = culprits or list(labelled)
        values = ", ".join(f"{label} = {labelled[label].item():.6g}" for label in shown[:6])
        if len(shown) > 6:
            values += ", …"
        chain, draw = np.argwhere(self.outside)[0]
        message = (
            f"{len(rows):,} draw(s) lie outside the support, where the model's density is zero. "
            f"The first is in chain {chain}, draw {draw}: {values}."
        )
        variables = tuple(culprits or self._density.variables)
        return [Finding(variables, "support", float(self.outside.mean()), 0.0, message)]

    def _culprits(self, draw: Values) -> list[str]:
        """Name the scalars of a draw that are beyond those of all the draws inside the support."""
        inside = self._run.values[~self.outside]
        if not len(inside):
            return []
        scalars = self._density.variables.stack(draw)[0]
        is_beyond = (scalars < inside.min(axis=0)) | (scalars > inside.max(axis=0))
        return [self._run.labels[at] for at in np.flatnonzero(is_beyond)]
