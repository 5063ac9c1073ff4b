"""What a family gives to be sampled by PyMC: a generative model, and a fast one.

Both are prior times likelihood. Neither may use the family's update, which they are to check.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import pymc as pm

from ...aliases import Array, Columns
from ...conjugate.family import Conjugate
from ...conjugate.operations import altered


class Reparameterisation(Protocol):
    """A family and its sufficient statistics, as a model in coordinates of unit scale.

    The centre and the scale are only a change of variables: a poor choice could slow the sampler,
    but cannot move the distribution.
    """

    @property
    def layout(self) -> Hashable:
        """All that the compiled graph depends on. Equal layouts share one compilation."""

    def numbers(self) -> Array:
        """Return all that differs among priors and data with one layout."""

    def model(self) -> pm.Model:
        """Build a model of the free vector "standardised", with the ``pm.Data`` "numbers"."""

    def to_natural(self, points: Array) -> tuple[Array, ...]:
        """Map sampled vectors to the family's variables, in their order."""


class FamilyModel(NamedTuple):
    """A family in PyMC.

    Attributes
    ----------
    declare : function of the prior, the rows and their sufficient statistics
        Adds the family's variables, and an observation for each row, to the model that is open.
    reparameterise : function of the prior and the sufficient statistics
    """

    declare: Callable[[Any, Any, Any], None]
    reparameterise: Callable[[Any, Any], Reparameterisation]


def rows_dim(count: int) -> str:
    """Give the open model a dimension for its rows, and return its name."""
    pm.modelcontext(None).add_coord("row", range(count))
    return "row"


def dimensions(
    prior: Conjugate, columns: Columns | None
) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """Return the dimensions of each variable that has any, and the labels along each."""
    variables = altered(prior, columns=columns).variables
    found = {name: variables.dimensions(name) for name in variables if variables[name]}
    coords = {dim: labels for _, own in found.values() for dim, labels in own.items()}
    return {name: dims for name, (dims, _) in found.items()}, coords
