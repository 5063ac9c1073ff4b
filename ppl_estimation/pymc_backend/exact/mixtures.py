"""The marginals of conditionally Gaussian scalars: mixtures over the nodes of the scales' grid."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from ...aliases import Array
from .limits import EPSILON
from .linear_gaussian import Moments
from .quadrature.grid import PanelGrid
from .quadrature.integration import Quadrature
from .quadrature.table import TabulatedLaw, moments
from .quadrature.transforms import Bounds
from .quadrature.whitening import AxisMap


class Mixtures:
    """Mixtures of Gaussians that share their weights.

    A grid that is fine enough for the scales may be too coarse here, if a conditional mean moves
    by more than its sd from node to node. So it is refined until it also integrates each
    conditional distribution function, at three places.
    """

    def __init__(self, quadrature: Quadrature, given: Moments) -> None:
        self._quadrature, self._given, grid = quadrature, given, quadrature.layout.grid
        while True:
            means, variances = given(quadrature.layout.values(grid.points()), grid.values.size)
            self._grid, self._means, self._variances = grid, means, variances
            self._used = np.flatnonzero(np.isfinite(means + variances).all(axis=1))
            masses = np.ravel(grid.values * grid.weights)[self._used]
            self._weights: Array = masses / masses.sum()
            self._centres, self._spreads = self._locate()
            errors = self._panel_errors()
            self.error = float(sum(map(np.sum, errors)))
            if (
                not self.error > 2e-5
                or grid.values.size * means.shape[1] > 5e6
                or grid.values.size > 5e4
            ):
                break
            finer = grid.on(grid.halving(errors))
            if finer.shape == grid.shape:
                break
            grid = finer
        self.error += float(np.max(EPSILON * np.abs(self._centres) / self._spreads))

    def _locate(self) -> tuple[Array, Array]:
        """Return a centre and a spread for each mixture that exist whatever its tails."""
        means, variances = self._means[self._used], self._variances[self._used]
        median = {"q": 0.5, "axis": 0, "weights": self._weights, "method": "inverted_cdf"}
        centres = np.quantile(means, **median)  # type: ignore[call-overload]
        return centres, np.sqrt(np.quantile(variances + (means - centres) ** 2, **median))  # type: ignore[call-overload]

    def _panel_errors(self) -> list[Array]:
        grid, errors = self._grid, []
        for place in (-1, 0, 1):
            scores = (self._centres + place * self._spreads - self._means) / self._variances**0.5
            excess = np.nan_to_num(special.ndtr(scores) - special.ndtr(place))
            errors.append(
                grid.panel_errors(grid.values[..., None] * excess.reshape(*grid.shape, -1))
            )
        return [np.max(each, axis=0) for each in zip(*errors, strict=True)]

    def law(self, index: int) -> TabulatedLaw:
        """Return the distribution of one scalar."""
        means, variances = self._means[:, index], self._variances[:, index]

        def quantity(t: Array) -> tuple[Array, Array]:
            found = self._given(self._quadrature.layout.values(t), len(t))
            return found[0][:, index], found[1][:, index]

        own = partial(moments, self._grid, quantity, self._quadrature.work, (means, variances))
        heaviest = np.argsort(-self._weights)[: np.sum(self._weights > 1e-16)]
        used = self._used[heaviest]
        axis_map = AxisMap(Bounds(), self._centres[index], self._spreads[index])
        return mixture_law(
            axis_map, self._weights[heaviest], means[used], variances[used] ** 0.5, own
        )


def mixture_law(
    axis_map: AxisMap,
    weights: Array,
    means: Array,
    sds: Array,
    own_moments: Callable[[], tuple[float, float]],
) -> TabulatedLaw:
    """Tabulate a mixture of Gaussians, whose heaviest components come first."""
    offsets, widths = (means - axis_map.centre) / axis_map.width, sds / axis_map.width
    peaks = weights / widths

    def log_sum(places: Array) -> Array:
        exponents = -0.5 * ((places[:, None] - offsets) / widths) ** 2
        top = exponents.max(axis=1)
        return top + np.log(np.exp(np.maximum(exponents - top[:, None], -600)) @ peaks)

    def density(t: Array) -> Array:
        parts = np.array_split(axis_map.offset(t[:, 0]), 1 + len(t) * len(weights) // 2**16)
        return np.concatenate([*map(log_sum, parts)]) + axis_map.log_stretch(t[:, 0])

    heavy = weights > 1e-8
    grid = PanelGrid(density, [axis_map.axis(offsets[heavy], widths[heavy])]).refined(len(weights))
    return TabulatedLaw(grid, 0, axis_map, len(weights), own_moments)
