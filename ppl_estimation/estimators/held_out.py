"""The four rules, fitted to the same rows and tried on others."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator

from ..aliases import Array, Columns, Index
from ..errors import EstimationWarning, InputError
from .base_classifier import BaseClassifier
from .class_stats import check_labels, encode_labels, sort_labels
from .classifier import GaussianClassifier
from .decision import Rule, average_mode, plug_in_rule
from .gibbs import GibbsClassifier
from .inputs import check_rows, fitted_columns
from .priors import Prior

RULES = ("ml", "map", "bayes", "gibbs")


@dataclass(frozen=True)
class Labelled:
    """Rows (n, d) with NaN for missing cells, and the position in ``classes`` of each one's."""

    rows: Array
    codes: Index
    classes: NDArray[Any]
    columns: Columns | None

    @classmethod
    def of(cls, x: Any, y: Any) -> Self:
        """Check the arguments as ``fit`` does. Rows with no values are left out."""
        holder = BaseEstimator()
        rows = check_rows(holder, x, reset=True)
        labels = check_labels(y, rows)
        has_values = ~np.isnan(rows).all(axis=1)
        if not has_values.any():
            raise InputError("X has no values")
        codes, names = encode_labels(labels[has_values])
        classes = sort_labels(names, labels.dtype)
        codes = np.searchsorted(classes, np.array(names, labels.dtype))[codes]
        return cls(rows[has_values], codes, classes, fitted_columns(holder))

    @property
    def frame(self) -> Any:
        """The rows, under their names if they have any."""
        return pd.DataFrame(self.rows, columns=self.columns) if self.columns else self.rows

    @property
    def labels(self) -> NDArray[Any]:
        """The class of each row."""
        return self.classes[self.codes]

    def take(self, index: Index) -> "Labelled":
        """Keep the rows at these positions."""
        return Labelled(self.rows[index], self.codes[index], self.classes, self.columns)

    def select(self, at: Index) -> "Labelled":
        """Keep the columns at these positions."""
        columns = self.columns and tuple(self.columns[i] for i in at)
        return Labelled(self.rows[:, at], self.codes, self.classes, columns)

    def shuffled(self, rng: np.random.Generator) -> "Labelled":
        """Put one row of each class first, and spread each class's other rows evenly behind.

        So the first m rows are a stratified sample with every class, for any m of at least k.
        """
        order = np.lexsort([rng.random(len(self.codes)), self.codes])
        counts, codes = np.bincount(self.codes), self.codes[order]
        ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[codes]
        places = np.where(ranks, (ranks + rng.random(len(order))) / counts[codes], -1.0)
        return self.take(order[np.argsort(places, kind="stable")])

    def split(self, size: int) -> tuple["Labelled", "Labelled"]:
        """Return the first ``size`` rows, and the others."""
        index = np.arange(len(self.codes))
        return self.take(index[:size]), self.take(index[size:])

    def ranked_columns(self) -> Index:
        """Order the columns by the share of their variance that lies between the classes."""
        gaps = pd.DataFrame(self.rows)
        gaps -= gaps.mean()
        between = gaps.groupby(self.codes).transform("mean").where(gaps.notna())
        shares = ((between**2).sum() / (gaps**2).sum()).where(gaps.max() > gaps.min(), -1.0)
        return np.argsort(-shares.to_numpy(), kind="stable")


class Predictions(NamedTuple):
    """Arrays (draws, n) for held-out rows. Only the Gibbs rule has more than one draw."""

    codes: Index
    confidence: Array
    """The probability of the class that was predicted."""
    loss: Array
    """Minus the log probability of the true class."""


def try_rules(
    train: Labelled,
    test: Labelled,
    covariance: str,
    prior: Prior,
    n_draws: int,
    rng: np.random.Generator,
) -> dict[str, Predictions | InputError]:
    """Return each rule's predictions, or why it cannot be fitted. ``train`` has every class."""
    results: dict[str, Predictions | InputError] = {}
    ml = GaussianClassifier(covariance, "ml", prior)
    if not (fault := _fit(ml, train)):
        results["ml"] = _predict(ml, [ml._fitted.rule], test)
    else:
        results["ml"] = fault
    # The other three rules share one posterior.
    bayes = GibbsClassifier(covariance, prior=prior, random_state=rng, draw="label")
    if fault := _fit(bayes, train):
        return results | dict.fromkeys(RULES[1:], fault)
    training, rule, sampler = bayes._fitted
    mode = plug_in_rule(training.shape, average_mode(sampler.weighted))
    for name, rules in ("map", [mode]), ("bayes", [rule]), ("gibbs", sampler.single_rules(n_draws)):
        results[name] = _predict(bayes, rules, test)
    return results


def _fit(model: BaseClassifier, train: Labelled) -> InputError | None:
    """Fit, and return any complaint about the rows. One about the arguments is raised."""
    model._check_parameters()
    with warnings.catch_warnings():
        # A few rows often have a constant column, where the data as a whole have none.
        warnings.simplefilter("ignore", EstimationWarning)
        try:
            model.fit(train.frame, train.labels)
        except InputError as error:
            return error
    return (
        None if len(model.classes_) == len(train.classes) else InputError("a class has no values")
    )


def _predict(model: BaseClassifier, rules: Iterable[Rule], test: Labelled) -> Predictions:
    def under(rule: Rule) -> Array:
        parts = []
        for where, scores in model._chunks(test.rows, rule.scores):
            logs = special.log_softmax(scores, axis=0)
            own = np.take_along_axis(logs, test.codes[None, where], axis=0)[0]
            parts.append([logs.argmax(axis=0), np.exp(logs.max(axis=0)), -own])
        return np.hstack(parts)

    codes, confidence, loss = np.stack([under(rule) for rule in rules], axis=1)
    return Predictions(codes.astype(np.intp), confidence, loss)
