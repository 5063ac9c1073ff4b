"""What the exact posterior of a model knows, beyond what any exact posterior does."""

from abc import abstractmethod
from typing import Protocol

from numpy.typing import ArrayLike

from ..aliases import Array
from .exact import ExactPosterior
from .variables import Variables


class PredictiveDistribution(Protocol):
    """That of one new value of the variable ``name``, whose data are ``observed``."""

    name: str
    observed: Array
    discrete: bool

    def pdf(self, x: ArrayLike) -> Array: ...
    def cdf(self, x: ArrayLike) -> Array: ...


class ModelSolution(ExactPosterior):
    """A model's exact posterior, found by some ``method`` to a ``numerical_error`` in sd."""

    method: str
    numerical_error: float

    @property
    @abstractmethod
    def deterministics(self) -> Variables:
        """Those that ``sample`` includes."""

    @property
    @abstractmethod
    def observations(self) -> int:
        """The number of rows of data."""

    @abstractmethod
    def after(self, n: int) -> ExactPosterior:
        """Return the posterior given only the first rows."""

    @abstractmethod
    def predictive(
        self, name: str | None = None, *, row: int | None = None
    ) -> PredictiveDistribution:
        """Return the posterior predictive distribution of an observation like one row."""
