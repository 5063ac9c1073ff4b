"""Hold-out validation of the ML, MAP, Bayes and Gibbs rules, fitted to the same rows."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator

from ..aliases import Array, Columns, Index
from ..errors import EstimationWarning, InputError
from ..names import similar_pair
from ..validation import reject_non_finite
from .base_classifier import BaseClassifier, finish_fit
from .categories import as_index
from .class_stats import check_labels, encode_labels, sort_labels
from .classifier import GaussianClassifier
from .decision import Rule, map_rule
from .gibbs import GibbsClassifier
from .inputs import fitted_columns
from .levels import read_cells, require_one_spelling
from .priors import Posterior, Prior

RULES = ("ml", "map", "bayes", "gibbs")


@dataclass(frozen=True)
class Labelled:
    """Rows (n, d) with NaN for missing cells, and the position in ``classes`` of each one's.

    A categorical column holds codes, and has its ``levels`` under its position.
    """

    rows: Array
    codes: Index
    classes: NDArray[Any]
    columns: Columns | None
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, x: Any, y: Any) -> Self:
        """Check the arguments as ``fit`` does. Rows with no values are left out."""
        holder = BaseEstimator()
        rows, names, texts = read_cells(holder, x, None, reset=True)
        if np.isinf(rows).any():
            reject_non_finite(rows, names)
        for own in texts:
            rows = np.insert(rows, own.position, np.where(own.codes < 0, np.nan, own.codes), axis=1)
        labels = check_labels(y, rows)
        has_values = ~np.isnan(rows).all(axis=1)
        if not has_values.any():
            raise InputError("X has no values")
        codes, found = encode_labels(labels[has_values])
        require_one_spelling(found, getattr(y, "dtype", None), "y")
        classes = sort_labels(found, labels.dtype)
        codes = np.searchsorted(classes, np.array(found, labels.dtype))[codes]
        levels = {own.position: own.levels for own in texts}
        return cls(rows[has_values], codes, classes, fitted_columns(holder), levels)

    @property
    def frame(self) -> Any:
        """The rows, under their names if they have any."""
        return as_frame(self.rows, self.columns, self.levels)

    @property
    def numeric(self) -> Index:
        """The positions of the numeric columns."""
        return np.delete(np.arange(self.rows.shape[1]), list(self.levels))

    @property
    def labels(self) -> Any:
        """The class of each row. Similar classes are declared, so that they are kept apart."""
        labels = self.classes[self.codes]
        return pd.Categorical(labels) if similar_pair(map(str, self.classes)) else labels

    def take(self, index: Index) -> "Labelled":
        """Keep the rows at these positions."""
        return replace(self, rows=self.rows[index], codes=self.codes[index])

    def select(self, at: Index) -> "Labelled":
        """Keep the columns at these positions."""
        columns = self.columns and tuple(self.columns[i] for i in at)
        levels = {
            new: self.levels[old] for new, old in enumerate(at.tolist()) if old in self.levels
        }
        return Labelled(self.rows[:, at], self.codes, self.classes, columns, levels)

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
        for at in self.levels:
            shares[at] = _association(self.level_counts(at))
        return np.argsort(-shares.to_numpy(), kind="stable")

    def level_counts(self, at: int) -> Index:
        """Count the rows (classes, levels) of a categorical column."""
        has, size = ~np.isnan(self.rows[:, at]), len(self.levels[at])
        cells = self.codes[has] * size + self.rows[has, at].astype(np.intp)
        return np.bincount(cells, minlength=len(self.classes) * size).reshape(len(self.classes), -1)


def _association(counts: Index) -> float:
    """Return χ² / n, which is that share for two levels, less what more levels gain by chance."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if counts.shape[1] < 2:
        return -1.0
    share = np.sum(counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))) - 1
    chance = (len(counts) - 1) * (counts.shape[1] - 2) / counts.sum()
    return (share - chance) / max(min(counts.shape) - 1, 1)


def as_frame(rows: Array, columns: Columns | None, levels: Mapping[int, Sequence[str]]) -> Any:
    """Give rows their names and levels, if they have any."""
    if not levels:
        return pd.DataFrame(rows, columns=columns) if columns else rows
    cells = [
        pd.Categorical.from_codes(as_index(own), list(levels[at])) if at in levels else own
        for at, own in enumerate(rows.T)
    ]
    return pd.DataFrame(dict(zip(columns or range(len(cells)), cells, strict=True)))


class HeldOutScores(NamedTuple):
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
) -> dict[str, HeldOutScores | InputError]:
    """Return each rule's predictions, or why it cannot be fitted. ``train`` has every class."""
    # All four rules share one summary of the rows, and the last three one posterior.
    bayes = GibbsClassifier(covariance, prior=prior, random_state=rng, draw="label")
    bayes._check_parameters()
    with warnings.catch_warnings():
        # A few rows often have a constant column or lack a level, where the whole data do not.
        warnings.simplefilter("ignore", EstimationWarning)
        try:
            bayes.partial_fit(train.frame, train.labels)
            if len(bayes.classes_) < len(train.classes):
                raise InputError("a class has no values")
        except InputError as error:
            return dict.fromkeys(RULES, error)
        ml = GaussianClassifier(covariance, "ml", prior)._hold(bayes._stats, None)
        faults = _fault(ml), _fault(bayes)
        fitted = [model for model, fault in zip((ml, bayes), faults, strict=True) if not fault]
        rows = test.rows
        if fitted and test.levels:
            rows = bayes._rows(test.frame, fitted[0]._fitted.training)
    results = {"ml": faults[0] or _predict(ml, [ml._fitted.rule], rows, test.codes)}
    if faults[1]:
        return results | dict.fromkeys(RULES[1:], faults[1])
    training, rule, sampler = bayes._fitted
    mode = map_rule(Posterior(training, sampler.weighted, sampler.discount))
    for name, rules in ("map", [mode]), ("bayes", [rule]), ("gibbs", sampler.single_rules(n_draws)):
        results[name] = _predict(bayes, rules, rows, test.codes)
    return results


def _fault(model: BaseClassifier) -> InputError | None:
    """Make the rule, and return any complaint about the rows."""
    try:
        finish_fit(model)
    except InputError as error:
        return error
    return None


def _predict(
    model: BaseClassifier, rules: Iterable[Rule], rows: Array, truth: Index
) -> HeldOutScores:
    def under(rule: Rule) -> Array:
        parts = []
        for where, scores in model._chunks(rows, rule.scores):
            logs = special.log_softmax(scores, axis=0)
            own = np.take_along_axis(logs, truth[None, where], axis=0)[0]
            parts.append([logs.argmax(axis=0), np.exp(logs.max(axis=0)), -own])
        return np.hstack(parts)

    codes, confidence, loss = np.stack([under(rule) for rule in rules], axis=1)
    return HeldOutScores(codes.astype(np.intp), confidence, loss)
