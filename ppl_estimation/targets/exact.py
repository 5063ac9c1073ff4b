"""What every exact posterior offers, whether it is conjugate or derived from a model."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ..aliases import Array, Distribution, Seed, Values
from ..validation import as_count
from .display import as_html, as_text
from .variables import Variables

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

INTERVAL = (0.025, 0.975)
"""The ends of every interval that is reported."""

Scores = dict[str, Array]
"""A vector with one score for each draw, under the name of the scalar that it describes."""


class ExactPosterior(ABC):
    """A posterior that is known without MCMC, and so can judge MCMC draws.

    Attributes
    ----------
    log_evidence : float or None
        The log marginal likelihood of the data, or None under an improper prior.
    """

    log_evidence: float | None

    @property
    @abstractmethod
    def variables(self) -> Variables:
        """The shape of each variable that draws must hold."""

    @abstractmethod
    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry of a variable, as a frozen SciPy distribution.

        It has ``mean``, ``std``, ``pdf``, ``cdf``, ``sf``, ``ppf`` and ``support``, which
        broadcast against the variable's shape. A moment that does not exist is not finite.
        """

    @abstractmethod
    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        """Return independent exact draws, with ``size`` as each array's first axis."""

    @abstractmethod
    def log_density(self, values: Values) -> Array:
        """Return the normalised joint log density of each draw."""

    @abstractmethod
    def scores(self, values: Values) -> Scores:
        """Map draws to scores that are independent N(0, 1) if the draws are right.

        A draw outside the support has NaN among its scores.
        """

    def summary(self) -> "pd.DataFrame":
        """Return a row for each scalar, with its ``mean``, ``sd``, ``lower`` and ``upper``.

        The interval is 95% and equal-tailed. A moment that does not exist is NaN.
        """
        import pandas as pd

        variables = variables_of(self)
        rows: dict[str, Array] = {}
        for name, shape in variables.items():
            marginal = self.marginal(name)
            ends = marginal.ppf(np.reshape(INTERVAL, (2,) + (1,) * len(shape)))
            moments = [np.broadcast_to(each, shape) for each in (marginal.mean(), marginal.std())]
            table = np.concatenate([np.where(np.isfinite(moments), moments, np.nan), ends])
            rows |= variables.by_label({name: table})
        return pd.DataFrame(list(rows.values()), list(rows), ["mean", "sd", "lower", "upper"])

    def to_datatree(self, draws: int = 1000, chains: int = 4, seed: Seed = 0) -> "xr.DataTree":
        """Return independent exact draws in a ``posterior`` group, as ArviZ expects them."""
        import xarray as xr

        leading = as_count(chains, "chains"), as_count(draws, "draws")
        variables, values = variables_of(self), self.sample(chains * draws, seed)
        arrays, coords = {}, {"chain": list(range(chains)), "draw": list(range(draws))}
        for name, shape in variables.items():
            dims, labels = variables.dimensions(name)
            arrays[name] = ("chain", "draw", *dims), np.reshape(values[name], leading + shape)
            coords |= labels
        return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, coords)})

    def _title(self) -> str | None:
        """Head the display, or return None if there is no distribution to show."""
        return "Exact posterior"

    def __str__(self) -> str:
        return as_text(title, self.summary()) if (title := self._title()) else repr(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        return as_html(title, self.summary()) if (title := self._title()) else None

    def _marginal_scores(self, name: str, values: Array) -> Array:
        return normal_scores(self.marginal(name), values)

    def _joint_groups(self) -> list[list[str]] | None:
        return None


def variables_of(posterior: ExactPosterior) -> Variables:
    """Return a posterior's variables. A user's own subclass may give a plain dictionary."""
    variables = posterior.variables
    return variables if isinstance(variables, Variables) else Variables(variables)


def marginal_scores(posterior: ExactPosterior, name: str, values: Array) -> Array:
    """Score each entry of a variable against its own marginal, keeping the shape."""
    return posterior._marginal_scores(name, values)


def independent_groups(posterior: ExactPosterior) -> list[list[str]] | None:
    """List the sets of normal scores known to be independent, or give None if all of them are."""
    return posterior._joint_groups()


def normal_scores(distribution: Distribution, values: Array) -> Array:
    """Return Φ⁻¹(F(value)): NaN outside the support, and ±∞ where a tail underflows."""
    lowest, highest = distribution.support()
    inside = np.clip(values, np.nextafter(lowest, np.inf), np.nextafter(highest, -np.inf))
    # Where the density is infinite at a bound, right draws get rounded onto it. They are spread
    # over the probability that lies nearer to the bound than any other float.
    share = np.ones(np.shape(inside))
    share[inside != values] = np.random.default_rng(0).random(np.count_nonzero(inside != values))
    below = np.asarray(distribution.cdf(inside))
    scores = np.array(special.ndtri(below * share))
    if (far := (below > 1 - 1e-9) | (values == highest)).any():
        scores[far] = -special.ndtri((distribution.sf(inside) * share)[far])
    return np.where((values < lowest) | (values > highest), np.nan, scores)
