"""Importance weights: using them, and saying how far they can be trusted."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy import special

from ..aliases import Array
from ..errors import InputError
from .alignment import RUNS
from .draws import Draws, statistic

_RELIABLE_K = 0.7
"""The limit on k̂ for many draws, from Vehtari and others. For S draws it is 1 − 1/log₁₀ S."""
_FEWEST_FOR_K = 100
"""A fifth of the draws are the tail, and under 20 values say little of its shape."""
_TIED = 1e-9
"""Log weights that differ by less than this differ only by rounding."""


def unweighted(draws: Draws) -> Draws:
    """Repeat each draw in proportion to its weight, if the draws have weights.

    The resampling is systematic and keeps the order, so the copies of a draw stand together and
    count as autocorrelation, just as a Metropolis chain's do.
    """
    if (log_weights := statistic(draws, "log_weight")) is None:
        return draws
    if not np.isfinite(log_weights.max(axis=1)).all():
        raise InputError("the log weights must be finite or -inf, and not all -inf in any chain")
    weights = special.softmax(log_weights, axis=1)
    ladder = (np.arange(weights.shape[1]) + 0.5) / weights.shape[1]
    rows = np.array([np.searchsorted(each.cumsum(), ladder) for each in weights])

    def resampled(values: xr.DataArray) -> xr.DataArray:
        if not set(RUNS) <= set(values.dims):
            return values
        if (values := values.transpose(*RUNS, ...)).shape[:2] != rows.shape:
            raise InputError(f"log_weight has the shape {rows.shape}, unlike {values.name!r}")
        return values.copy(data=values.values[np.arange(len(rows))[:, None], rows])

    size = float(np.sum(1 / np.sum(weights**2, axis=1)))
    note = f"The draws were weighted. Their effective size is {size:,.0f} of {weights.size:,}."
    draws = draws._replace(
        posterior={name: resampled(values) for name, values in draws.posterior.items()},
        sample_stats={},
        notes=(*draws.notes, note),
        figures={"weights_ess": size},
    )
    return _with_pareto_k(draws, log_weights, "the weights")


def with_pareto_k(draws: Draws) -> Draws:
    """Add Pareto k̂, if the draws record their approximation's log density and the model's."""
    model, own = statistic(draws, "log_p"), statistic(draws, "log_q")
    if model is None or own is None or "pareto_k" in draws.figures:
        return draws
    return _with_pareto_k(draws, model - own, "the approximation")


def _with_pareto_k(draws: Draws, log_ratios: Array, subject: str) -> Draws:
    """Fit a generalised Pareto distribution to the upper tail of some importance ratios.

    References
    ----------
    Yao, Vehtari, Simpson and Gelman (2018). Yes, but did it work? Evaluating variational
    inference. ICML.

    Vehtari, Simpson, Gelman, Yao and Gabry (2024). Pareto smoothed importance sampling. Journal of
    Machine Learning Research 25(72).
    """
    finite = np.sort(log_ratios[np.isfinite(log_ratios)])
    # Where the largest weights are tied, as after truncation, there is no tail to fit.
    tail = finite[-int(min(len(finite) / 5, 3 * len(finite) ** 0.5)) :]
    if len(finite) < _FEWEST_FOR_K or tail[-1] - tail[1] < _TIED:
        return draws
    with np.errstate(all="ignore"):
        k = float(array_stats.psislw(-finite)[1])
    if not np.isfinite(k):
        return draws
    limit = min(1 - 1 / np.log10(len(finite)), _RELIABLE_K)
    use = "can" if k <= limit else "cannot"
    note = (
        f"Pareto k̂ of {subject} is {k:.2f}. Importance sampling {use} be relied on here, since "
        f"with {len(finite):,} draws that takes a k̂ below {limit:.2g}."
    )
    return draws._replace(notes=(*draws.notes, note), figures={**draws.figures, "pareto_k": k})
