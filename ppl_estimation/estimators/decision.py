"""From class densities to class probabilities."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ..aliases import Array
from ..gaussian.densities import Densities
from ..gaussian.shapes import Shape
from .class_posterior import Parameters
from .priors import Weighted


class Rule(Protocol):
    """Whatever scores the classes that have rows, from the columns in use."""

    def scores(self, rows: Array, log_priors: Array) -> Array:
        """Return log probabilities (k, n), up to a term for each row. Infinite cells give NaN."""


class Model(NamedTuple):
    """Class densities, which are the mean of ``members``, and the weight that they get."""

    weight: float
    members: Sequence[Densities]

    def logs(self, rows: Array) -> Array:
        """Return the log densities (k, n)."""
        return _log_sum(each.logs(rows) for each in self.members) - np.log(len(self.members))


class Average:
    """The weighted mean of the class probabilities under some models. With none, the priors."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models
        members = [member for model in models for member in model.members]
        self._only = members[0].relative() if len(members) == 1 else None

    def scores(self, rows: Array, log_priors: Array) -> Array:
        if self._only is not None:
            logs = self._only.logs(rows)
            logs += log_priors
            return logs
        if not self.models:
            return np.repeat(log_priors, len(rows), axis=1)
        return _log_sum(
            np.log(model.weight) + special.log_softmax(model.logs(rows) + log_priors, axis=0)
            for model in self.models
        )

    def log_densities(self, rows: Array) -> Array | float:
        """Return the log of the weighted mean of the models' densities (k, n)."""
        if not self.models:
            return 0.0
        return _log_sum(np.log(model.weight) + model.logs(rows) for model in self.models)


def bayes_rule(weighted: Sequence[Weighted]) -> Average:
    """Return the rule that uses the predictive densities."""
    return Average([Model(weight, [posterior.predictive()]) for weight, posterior in weighted])


def plug_in_rule(shape: Shape, estimate: Parameters | None) -> Average:
    """Return the rule that takes one set of parameters for the truth."""
    return Average([Model(1.0, [shape.densities(*estimate)])] if estimate else [])


def average_mode(weighted: Sequence[Weighted]) -> Parameters | None:
    """Return the weighted mean of the modes of posteriors that differ only in covariance."""
    if not weighted:
        return None
    blocks = np.sum([weight * each.mode().blocks for weight, each in weighted], axis=0)
    return Parameters(weighted[0].posterior.mode().means, blocks)


def _log_sum(logs: Iterable[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return reduce(np.logaddexp, logs)


def softmax(scores: Array) -> Array:
    """Turn scores (k, n) into probabilities, in place."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores
