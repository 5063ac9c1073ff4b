"""The marginals of conditionally Gaussian scalars: mixtures over the nodes of the scales' grid."""

import numpy as np
from scipy import special

from ...aliases import Array
from .limits import EPSILON
from .linear_gaussian import Moments
from .quadrature.grid import Grid
from .quadrature.integration import Quadrature
from .quadrature.table import Table, TabulatedLaw
from .quadrature.transforms import Bounds
from .quadrature.whitening import Ruler


class Mixtures:
    """Mixtures of Gaussians that share their weights.

    A grid that is fine enough for the scales may be too coarse here, if a conditional mean moves
    by more than its sd from node to node. So it is refined until it also integrates each
    conditional distribution function, at three places.
    """

    def __init__(self, quadrature: Quadrature, moments: Moments) -> None:
        grid = quadrature.layout.grid
        while True:
            means, variances = moments(quadrature.layout.values(grid.points()), grid.values.size)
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
            finer = Grid(grid.function, grid.halving(errors), grid)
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
        moments = self._grid.moments(
            *(each.reshape(self._grid.shape) for each in (means, variances))
        )
        heaviest = np.argsort(-self._weights)[: np.sum(self._weights > 1e-16)]
        used = self._used[heaviest]
        ruler = Ruler(Bounds(), self._centres[index], self._spreads[index])
        return mixture_law(
            ruler, self._weights[heaviest], means[used], variances[used] ** 0.5, moments
        )


def mixture_law(
    ruler: Ruler, weights: Array, means: Array, sds: Array, moments: tuple[float, float]
) -> TabulatedLaw:
    """Tabulate a mixture of Gaussians, whose heaviest components come first."""
    offsets, widths = (means - ruler.centre) / ruler.width, sds / ruler.width
    heights = weights / widths

    def density(t: Array) -> Array:
        values = [
            np.exp(np.maximum(-0.5 * ((part[:, None] - offsets) / widths) ** 2, -600)) @ heights
            for part in np.array_split(ruler.offset(t[:, 0]), 1 + len(t) * len(weights) // 2**16)
        ]
        return np.log(np.concatenate(values)) + ruler.log_stretch(t[:, 0])

    heavy = weights > 1e-8
    grid = Grid(density, [ruler.axis(offsets[heavy], widths[heavy])]).refined(len(weights))
    return TabulatedLaw(Table(grid.axes[0], grid.values), ruler, moments)
