"""Undoing label switching in draws of a mixture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_base import dict_to_dataset
from scipy.optimize import linear_sum_assignment

from ...aliases import Array, Index
from ...errors import InputError
from ...validation import as_finite

_OF_A_COMPONENT = ("mu", "sigma2", "cov", "weights")
_MAX_ROUNDS = 100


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
