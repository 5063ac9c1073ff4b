"""Importance weights and the densities that give them, under one name each."""

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from ...errors import InputError
from ...validation import as_floats
from ...verdict.alignment import RUNS
from .contents import Contents

_WEIGHT = re.compile(
    r"\.?(?:(?P<log>log|ln)[._ ]?(?:importance[._ ])?(?:weights?|wts?|w)"
    r"|(?:importance|sample)[._ ](?P<late_log>log[._ ]?)?weights?|(?P<bare>weights?))",
    re.IGNORECASE,
)
_DENSITIES = {"log_q": "log_p", "log_g": "log_p", "lp_approx": "lp"}
"""Stan's names for an approximation's log density, and for the model's beside it."""


def with_densities(contents: Contents) -> xr.Dataset:
    """Return the statistics, with ``log_q`` and ``log_p`` only if they give importance ratios."""
    stats = contents.groups.get("sample_stats", xr.Dataset())
    for own, model in _DENSITIES.items():
        if own in stats and model in stats:
            log_q, log_p = stats[own], stats[model]
            stats = stats.drop_vars([own, model, "lp"], errors="ignore")
            # What Stan did not compute, it writes as NaN or 0.
            if contents.has_own_density and all(each.fillna(0).any() for each in (log_q, log_p)):
                return stats.assign(log_q=log_q, log_p=log_p)
            return stats.assign(lp_approx=log_q, lp=log_p)
    return stats


def holds_weights(stats: xr.Dataset) -> bool:
    """Tell whether a sampler's statistics include weights."""
    return bool(_candidates(stats))


def weighted(
    posterior: xr.Dataset, stats: xr.Dataset, notes: list[str], *, is_tidy: bool
) -> dict[str, xr.Dataset]:
    """Return the groups of the draws, with any weights as ``log_weight`` in ``sample_stats``.

    A model may have a variable with a name such as ``weight``. So that column stays in the
    posterior too, and the attribute ``variable`` of the weights names it.
    """
    found = [(stats[name], False) for name in _candidates(stats)]
    for name in _candidates(posterior):
        values, reserved = posterior[name], str(name).startswith(".")
        if reserved:
            posterior = posterior.drop_vars([name])
        elif _parsed(name)["bare"] and (not is_tidy or (values < 0).any()):
            continue
        found.append((values, not reserved))
    if found:
        values, is_variable = min(found, key=lambda it: (it[1], not _is_log(it[0].name)))
        log_weight = _log_weights(values)
        unless = ", unless the model has a variable of that name" if is_variable else ""
        kind = "log weights" if _is_log(values.name) else "weights"
        notes.append(f"{values.name!r} is taken for the {kind} of the draws{unless}.")
        attrs = {"variable": values.name} if is_variable else {}
        runs = {dim: posterior[dim] for dim in RUNS}
        stats = stats.assign(log_weight=(RUNS, log_weight, attrs)).assign_coords(runs)
    return {"posterior": posterior} | ({"sample_stats": stats} if stats else {})


def _candidates(group: xr.Dataset) -> list[Hashable]:
    scalars = [name for name, values in group.items() if list(values.dims) == RUNS]
    return [name for name in scalars if _parsed(name)]


def _parsed(name: Hashable) -> dict[str, str | None]:
    match = _WEIGHT.fullmatch(str(name))
    return match.groupdict() if match else {}


def _is_log(name: Hashable) -> bool:
    return any(_parsed(name)[part] for part in ("log", "late_log"))


def _log_weights(values: xr.DataArray) -> np.ndarray:
    numbers = as_floats(values, repr(values.name))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = numbers if _is_log(values.name) else np.log(numbers)
    for chain, draw in np.argwhere(~(logs < np.inf))[:1]:
        raise InputError(
            f"{values.name!r} is {numbers[chain, draw]} in chain {chain}, draw {draw}, which "
            "gives no weight; correct it, or rename the column if it does not hold weights"
        )
    if not np.isfinite(logs).any():
        raise InputError(f"{values.name!r} gives every draw a weight of zero")
    return logs
