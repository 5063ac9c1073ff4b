"""The exact predictive density of a Bayesian mixture, summed over every assignment of the rows."""

from typing import Any

import numpy as np
from scipy import special

from ...aliases import Array, Columns, Index
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_inverse_gamma import NormalInverseGamma
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...conjugate.normal_mean import NormalMean
from ...conjugate.operations import aligned_rows, altered
from ...errors import InputError
from ...validation import as_count, as_positive

ComponentPrior = NormalMean | MvNormalMean | NormalInverseGamma | NormalInverseWishart

MAX_ROWS = 14
"""There is a posterior for each of the 2ⁿ subsets of the rows."""


def checked_rows(
    prior: ComponentPrior, x: Any, points: Any
) -> tuple[Array, Array | None, Columns | None]:
    """Return the rows and any points, with the columns in one order, and the columns' names."""
    if not isinstance(prior, ComponentPrior):
        raise InputError(
            "prior must be a NormalMean, MvNormalMean, NormalInverseGamma or "
            f"NormalInverseWishart, not {type(prior).__name__}"
        )
    if not prior.is_proper:
        raise InputError("prior must be proper, because a component may hold no rows")
    rows, columns = aligned_rows(prior, x)
    at = (
        None
        if points is None
        else aligned_rows(altered(prior, columns=columns), points, "points")[0]
    )
    for name, values in [("x", rows), ("points", at)]:
        if values is not None and not np.isfinite(values).all():
            raise InputError(f"{name} has missing or infinite values; drop those rows")
    return rows, at, columns


def exact_mixture_density(
    prior: ComponentPrior, x: Any, n_components: int, *, points: Any, concentration: float = 1.0
) -> Array:
    """Return the posterior predictive density of :func:`build_mixture_model`'s model at ``points``.

    Given which rows each component holds, everything is conjugate. The sum over all such
    assignments is exact, and has no labels to switch. ``x`` may have at most 14 rows.

    Examples
    --------
    >>> prior = NormalMean(mean=0, sd=3, noise_sd=1)
    >>> exact_mixture_density(prior, [-3.1, -2.8, 2.9, 3.2], 2, points=[-3, 0, 3]).round(3)
    array([0.162, 0.021, 0.164])
    """
    k, alpha = as_count(n_components, "n_components"), as_positive(concentration, "concentration")
    rows, at, _ = checked_rows(prior, x, points)
    n = len(rows)
    if at is None:
        raise InputError("points must be rows at which to give the density, not None")
    if n > MAX_ROWS:
        raise InputError(f"x has {n} rows, but the exact sum is limited to {MAX_ROWS}; use fewer")

    # Bit i of a subset's number says whether it has row i.
    members = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    posteriors = [prior.update(rows[subset]) if subset.any() else prior for subset in members]
    sizes = members.sum(axis=1)
    evidence = np.array([posterior.log_evidence for posterior in posteriors])
    of_one = evidence + special.gammaln(alpha + sizes)
    # The new row's component holds some subset, and the others share out its complement.
    shares = special.softmax(of_one + _shared_out(of_one, k - 1, n)[::-1] + np.log(alpha + sizes))

    where = at if prior.variables["mu"] else at[:, 0]
    density = np.zeros(len(at))
    for index in np.flatnonzero(shares):
        density += shares[index] * posteriors[index].predictive().pdf(where)
    return density


def _shared_out(of_one: Array, components: int, n: int) -> Array:
    """Return, for each subset, the log weight of all ways to divide it among ``components``."""
    taken: Index = np.zeros(1, dtype=np.intp)
    rest = taken
    for bit in 1 << np.arange(n):
        taken, rest = np.r_[taken, taken + bit, taken], np.r_[rest, rest, rest + bit]
    total = np.where(np.arange(2**n), -np.inf, 0.0)
    for _ in range(components):
        total, fewer = np.full(2**n, -np.inf), total
        np.logaddexp.at(total, taken + rest, of_one[taken] + fewer[rest])
    return total
