"""Each variance as an sd, which has the units of the data."""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ...conjugate.family import Conjugate
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...criticism.comparison import Parameter, Summary, of_draws
from ...criticism.curves import POINTS, Curve, window


def noise_as_sd(posterior: Conjugate, parameters: Sequence[Parameter]) -> dict[str, Parameter]:
    """Return the posterior of the root of each variance, by the name of that variance."""
    if isinstance(posterior, NormalInverseWishart):
        shape, scales = (posterior.nu - posterior.dim + 1) / 2, np.diagonal(posterior.psi) / 2
        diagonal = [e for e in posterior.variables.elements("cov") if len(set(e.position)) == 1]
        columns = posterior.columns or range(posterior.dim)
        names = {e.label: f"sigma[{name}]" for e, name in zip(diagonal, columns, strict=True)}
    elif "sigma2" in posterior.variables:
        shape, scales = vars(posterior)["alpha"], np.array([vars(posterior)["beta"]])
        names = {"sigma2": "sigma"}
    else:
        return {}
    variances = [each for each in parameters if each.name in names]
    return {
        each.name: _root(names[each.name], each, shape, scale)
        for each, scale in zip(variances, scales, strict=True)
    }


def _root(name: str, variance: Parameter, shape: float, scale: float) -> Parameter:
    """Transform a variance that is InvGamma(shape, scale)."""
    mean = sd = curve = None
    if shape > 0.5:
        mean = float(np.sqrt(scale) / special.poch(shape - 0.5, 0.5))
    if mean is not None and shape > 1:
        # For many rows the difference would cancel, and its series is exact to rounding.
        spare = shape - 1
        share = 1 - mean**2 * spare / scale if spare < 1e5 else (1 - 1 / 8 / spare) / (4 * spare)
        sd = float(np.sqrt(scale / spare * share))
    exact = Summary(mean, sd, variance.exact.lower**0.5, variance.exact.upper**0.5)
    if variance.exact_density:
        low, high = window(exact.lower, exact.upper)
        x = np.linspace(max(float(low), exact.lower / 10), high, POINTS)
        curve = Curve(x, 2 * x * stats.invgamma.pdf(x**2, shape, scale=scale))
    sampled = {} if variance.draws is None else of_draws(variance.draws**0.5, exact, bool(curve))
    return Parameter(name, exact, exact_density=curve, **sampled)
