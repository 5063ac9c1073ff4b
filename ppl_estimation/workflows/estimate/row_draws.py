"""The rows behind a fit, with their log likelihood and a simulated copy at each draw."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from ...aliases import Values
from ...criticism.arviz_groups import require_room, with_group
from ...errors import InputError
from ...targets.variables import Axis, Variables
from .problem import Problem

if TYPE_CHECKING:
    import xarray as xr

_RESERVED = ("chain", "draw", "row")


def with_rows(tree: "xr.DataTree", problems: Sequence[Problem], seed: int) -> "xr.DataTree":
    """Add what ArviZ needs, with all groups' rows in the table's order, or else say why not."""
    posterior, outcomes = tree["posterior"].to_dataset(), problems[0].outcomes
    try:
        size = sum(int(each.data.n) for each in problems) * len(outcomes)
        require_room(posterior.sizes["chain"] * posterior.sizes["draw"], size)
        if any(len(each.sample[2]) != each.data.n for each in problems):
            raise InputError("some of the rows are incomplete, or were not kept in memory")
    except InputError as reason:
        tree.attrs["left_out"] = f"log_likelihood and posterior_predictive: {reason}"
        return tree
    rng, parts = np.random.default_rng([seed, 7]), []
    for at, problem in enumerate(problems):
        own = posterior if problem.group.label is None else posterior.isel(group=at)
        shapes = problem.posterior.variables.items()
        parts.append(_rows(problem, {n: own[n].values.reshape(-1, *s) for n, s in shapes}, rng))
    index = np.concatenate([each.sample[2] for each in problems])
    order = np.argsort(index)
    is_single = len(outcomes) == 1
    name = outcomes[0] if is_single and outcomes[0] not in _RESERVED else "rows"
    axes = [Axis("row", index[order].tolist()), Axis("outcome", outcomes)]
    data = Variables({name: (len(index), len(outcomes))[: 2 - is_single]}, {name: axes})
    groups = ("observed_data", "log_likelihood", "posterior_predictive")
    for group, pieces in zip(groups, zip(*parts, strict=True), strict=True):
        joined = np.concatenate(pieces, axis=1)[:, order]
        joined = joined[..., 0] if is_single and joined.ndim == 3 else joined
        tree = with_group(tree, group, {name: joined[0] if group == groups[0] else joined}, data)
    return tree


def _rows(problem: Problem, values: Values, rng: np.random.Generator) -> tuple[Any, ...]:
    """Return arrays (draw, row, ...): the data as one draw, their log likelihood, and copies."""
    design, rows, _ = problem.sample
    location, *noise = values.values()
    shape = (len(location), len(rows))
    if "rate" in values:
        counts, rate = rows[:, 0].round().astype(int), location[:, None]
        return counts[None], stats.poisson.logpmf(counts, rate), rng.poisson(rate, shape)
    if "p" in values:
        codes, edges = rows.argmax(axis=1), location.cumsum(axis=1)[:, :-1]
        copies = [np.searchsorted(each, rng.random(len(rows))) for each in edges]
        return codes[None], np.log(location[:, codes]), np.array(copies)
    dim = rows.shape[1]
    means = design @ location.reshape(len(location), -1, dim)
    cov: Any = noise[0] if noise else problem.known_noise
    root = np.linalg.cholesky(cov.reshape(-1, dim, dim))
    white = (rows - means) @ np.linalg.inv(root).mT
    log_det = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
    log_likelihood = -(white**2).sum(axis=2) / 2 - log_det[:, None] - dim / 2 * np.log(2 * np.pi)
    return rows[None], log_likelihood, means + rng.standard_normal((*shape, dim)) @ root.mT
