"""Renaming the variables of draws, and deriving new ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from ...errors import InputError
from ...validation import as_floats
from ...verdict.alignment import has_labels

Formula = str | Callable[[Mapping[str, Any]], Any]
"""An expression in the variables of one draw, or a function of them."""

_FUNCTIONS = {
    **{name: each for name, each in vars(np).items() if isinstance(each, np.ufunc)},
    **{"np": np, "expit": special.expit, "logit": special.logit},
}


def renamed(posterior: xr.Dataset, names: Mapping[str, str]) -> xr.Dataset:
    """Give variables new names. Two may swap."""
    for old in names:
        if old not in posterior.data_vars:
            raise InputError(
                f"cannot rename {old!r}: the draws hold {list(posterior.data_vars)}; for one "
                "entry of a variable, use derive"
            )
    try:
        return posterior.rename_vars(names)
    except ValueError as error:
        raise InputError(f"cannot rename the draws: {error}") from error


def derived(posterior: xr.Dataset, formulas: Mapping[str, Formula], notes: list[str]) -> xr.Dataset:
    """Add or replace variables, in order, so that a formula may use those before it."""
    labelled = any(map(has_labels, posterior.values()))
    for name, formula in formulas.items():
        try:
            posterior = _derive(posterior, name, formula)
        except Exception as error:
            raise InputError(
                f"cannot derive {name!r} from draws of {list(posterior.data_vars)}: "
                f"{type(error).__name__}: {error}"
            ) from error
        if labelled and posterior[name].ndim > 2:
            notes.append(
                f"The derived {name!r} has no labels, so it is matched by position, in the order "
                "in which the draws were stored."
            )
    return posterior


def _derive(posterior: xr.Dataset, name: str, formula: Formula) -> xr.Dataset:
    """Apply a formula to one draw at a time, so that no sum or product can run across draws."""
    arrays = {
        str(key): each.values
        for key, each in posterior.items()
        if each.dims[:2] == ("chain", "draw")
    }
    code = compile(formula.strip(), name, "eval") if isinstance(formula, str) else None
    runs = posterior.sizes["chain"], posterior.sizes["draw"]
    results = []
    with np.errstate(all="ignore"):
        for at in np.ndindex(runs):
            draw = {key: array[at] for key, array in arrays.items()}
            results.append(formula(draw) if callable(formula) else eval(code, _FUNCTIONS | draw))  # type: ignore[arg-type]
    values = as_floats(results, "the result")
    shape = values.shape[1:]
    dims = [f"{name}_dim_{axis}" for axis in range(len(shape))]
    others = posterior.drop_vars([name, *dims], errors="ignore")
    return others.assign({name: (("chain", "draw", *dims), values.reshape(runs + shape))})
