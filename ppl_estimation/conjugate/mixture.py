"""Mixtures of a Gaussian family: the exact predictive density, and undoing label switching."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_base import dict_to_dataset
from scipy import special
from scipy.optimize import linear_sum_assignment

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..validation import as_count, as_finite, as_positive
from .mv_normal_mean import MvNormalMean
from .normal_inverse_gamma import NormalInverseGamma
from .normal_inverse_wishart import NormalInverseWishart
from .normal_mean import NormalMean
from .operations import aligned_rows, altered

ComponentPrior = NormalMean | MvNormalMean | NormalInverseGamma | NormalInverseWishart

MAX_ROWS = 14
"""There is a posterior for each of the 2ⁿ subsets of the rows."""
_OF_A_COMPONENT = ("mu", "sigma2", "cov", "weights")
_MAX_ROUNDS = 100
"""A guard against cycling. Relabelling is like k-means, and stops once no draw moves."""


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
    posteriors = [
        prior.update(prior._summarise(rows[subset])) if subset.any() else prior
        for subset in members
    ]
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


def relabel_mixture(draws: Any, variables: Sequence[str] | None = None) -> xr.Dataset:
    """Permute the components of each draw so that a label means the same one in all draws.

    Each draw is matched to the components' averages over all draws, on every variable at once,
    until nothing moves. Components then ascend in the first entry of the first variable. Those
    that overlap in the posterior have no identity to recover, and seem further apart than they
    are: summarise such a mixture by its density.

    Parameters
    ----------
    draws : DataTree, InferenceData, Dataset or {name: array (chain, draw, component, ...)}
    variables : sequence of str, optional
        Those that have a value for each component, along the axis after chain and draw. By
        default, whichever of ``mu``, ``sigma2``, ``cov`` and ``weights`` the draws have.

    Returns
    -------
    xarray.Dataset
        These variables alone, so that nothing with the old labels can be read beside them.

    Examples
    --------
    >>> switched = {"mu": np.array([[[55.0, 80.0]] * 3, [[80.0, 55.0]] * 3])}
    >>> relabel_mixture(switched)["mu"].mean(("chain", "draw")).values
    array([55., 80.])
    """
    posterior = _chosen(draws, variables)
    values = {str(name): as_finite(posterior[name].values, str(name)) for name in posterior}
    shapes = {name: array.shape[:3] for name, array in values.items()}
    shape = next(iter(shapes.values()))
    if len(shape) < 3 or len(set(shapes.values())) > 1:
        raise InputError(f"variables must share the axes (chain, draw, component), not {shapes}")
    flat = [array.reshape(-1, shape[2], array[0, 0, 0].size) for array in values.values()]
    orders = _match(np.concatenate(flat, axis=2)).reshape(shape)
    chain, draw = np.indices(shape[:2])[..., None]
    return posterior.copy(data={name: array[chain, draw, orders] for name, array in values.items()})


def _chosen(draws: Any, variables: Sequence[str] | None) -> xr.Dataset:
    posterior = getattr(draws, "posterior", draws)
    if isinstance(posterior, xr.DataTree):
        posterior = posterior.to_dataset()
    elif isinstance(posterior, Mapping) and not isinstance(posterior, xr.Dataset):
        posterior = dict_to_dataset({name: np.asarray(each) for name, each in posterior.items()})
    if not isinstance(posterior, xr.Dataset) or not {"chain", "draw"} <= set(posterior.dims):
        raise InputError("draws must be a posterior with the dimensions chain and draw")
    if variables is None:
        variables = [name for name in _OF_A_COMPONENT if name in posterior]
    names = [variables] if isinstance(variables, str) else list(variables)
    if not names or not all(name in posterior for name in names):
        raise InputError(f"variables must name some of {list(posterior.data_vars)}, not {names}")
    return posterior[names].transpose("chain", "draw", ...)


def _match(features: Array) -> Index:
    """Return the order (draws, k) that makes features (draws, k, f) most alike across draws."""
    features = features - features.mean(axis=(0, 1))
    spread = features.std(axis=(0, 1))
    features = features[..., spread > 0] / spread[spread > 0]
    centres, variances = features[-1], np.ones(features.shape[2])
    orders = np.full(features.shape[:2], -1)
    for _ in range(_MAX_ROUNDS):
        # The squares in a distance are the same for every permutation, which leaves the products.
        costs = -(centres / variances) @ features.mT
        orders, before = np.array([linear_sum_assignment(cost)[1] for cost in costs]), orders
        if np.array_equal(orders, before):
            break
        matched = np.take_along_axis(features, orders[..., None], axis=1)
        centres = matched.mean(axis=0)
        variances = np.maximum(matched.var(axis=0).mean(axis=0), 1e-12)
    return orders[:, np.lexsort([np.zeros(len(centres)), *centres.T[::-1]])]
