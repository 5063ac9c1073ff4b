"""Bayes's rule: from class densities, averaged over models, to class probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ..aliases import Array
from ..gaussian.densities import Densities
from ..gaussian.shapes import Shape
from .categories import Category, Discount, Tables, as_index
from .class_posterior import Parameters
from .priors import Posterior, Weighted


class Rule(Protocol):
    """Whatever scores the classes that have rows, from the columns in use."""

    def scores(self, rows: Array, log_priors: Array) -> Array:
        """Return log probabilities (k, n), up to a term for each row. Infinite cells give NaN."""


class Mixed(NamedTuple):
    """Densities of the numbers, times the probability of each level. Rows end with the levels."""

    numbers: Densities
    tables: Tables

    def logs(self, rows: Array) -> Array:
        """Return the log densities (k, n). A missing level adds nothing."""
        dim = rows.shape[1] - len(self.tables)
        logs = self.numbers.logs(rows[:, :dim])
        for table, codes in zip(self.tables, as_index(rows[:, dim:]).T, strict=True):
            logs += np.where(codes < 0, 0.0, table[:, codes])
        return logs

    def relative(self) -> "Mixed":
        """Return densities that may lack a factor common to all classes."""
        return Mixed(self.numbers.relative(), self.tables)


def with_levels(numbers: Densities, tables: Tables) -> Densities | Mixed:
    """Join the two parts of a model, if it has two."""
    return Mixed(numbers, tables) if tables else numbers


class Model(NamedTuple):
    """Class densities, which are the mean of ``members``, and the weight that they get."""

    weight: float
    members: Sequence[Densities | Mixed]

    def logs(self, rows: Array) -> Array:
        """Return the log densities (k, n)."""
        return _log_sum(each.logs(rows) for each in self.members) - np.log(len(self.members))


class Average:
    """The weighted mean of the class probabilities under some models. With none, the priors."""

    discount: Discount | None = None

    def __init__(self, models: Sequence[Model], discount: Discount | None = None) -> None:
        self.models, self.discount = models, discount
        members = [member for model in models for member in model.members]
        self._only = members[0].relative() if len(members) == 1 else None

    def scores(self, rows: Array, log_priors: Array) -> Array:
        if self._only is not None:
            logs = discounted(self._only.logs(rows), rows, self.discount)
            logs += log_priors
            return logs
        if not self.models:
            return np.repeat(log_priors, len(rows), axis=1)
        return _log_sum(
            log_weight + special.log_softmax(logs + log_priors, axis=0)
            for log_weight, logs in self._by_model(rows)
        )

    def log_densities(self, rows: Array) -> Array | float:
        """Return the log of the weighted mean of the models' densities (k, n)."""
        if not self.models:
            return 0.0
        return _log_sum(log_weight + logs for log_weight, logs in self._by_model(rows))

    def _by_model(self, rows: Array) -> Iterator[tuple[float, Array]]:
        for model in self.models:
            yield np.log(model.weight), discounted(model.logs(rows), rows, self.discount)


def discounted(logs: Array, rows: Array, discount: Discount | None) -> Array:
    """Weigh the log likelihoods (k, n) of some rows."""
    return logs * discount.powers(rows) if discount and discount.overlap else logs


def bayes_rule(
    weighted: Sequence[Weighted], categories: Sequence[Category], discount: Discount | None
) -> Average:
    """Return the rule that uses the predictive densities."""
    tables = [category.predictive for category in categories]
    models = [Model(weight, [with_levels(each.predictive(), tables)]) for weight, each in weighted]
    return Average(models, discount)


def map_rule(posterior: Posterior) -> Average:
    """Return the rule that takes the posterior's mode for the truth."""
    training, weighted, discount = posterior
    tables = [category.predictive for category in training.categories]
    return plug_in_rule(training.shape, average_mode(weighted), tables, discount)


def plug_in_rule(
    shape: Shape, estimate: Parameters | None, tables: Tables, discount: Discount | None = None
) -> Average:
    """Return the rule that takes one set of parameters for the truth."""
    if not estimate:
        return Average([])
    return Average([Model(1.0, [with_levels(shape.densities(*estimate), tables)])], discount)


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
