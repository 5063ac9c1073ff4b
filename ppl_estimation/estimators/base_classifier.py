"""What the classifiers share: fitting to statistics, and predicting in chunks."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array, Columns, Index
from ..conjugate.dirichlet_categorical import DirichletCategorical
from ..errors import EstimationWarning, InputError
from ..gaussian.shapes import get_shape
from ..saving import CLASSIFIER, Document, Provenance, save, saved_text
from ..validation import as_finite, reject_non_finite
from . import storage
from .class_stats import ClassStats, sort_labels, spelt_as
from .decision import Rule, softmax
from .inputs import by_partition, fitted_columns, record_columns
from .levels import advice_on_late_text, read_cells
from .priors import (
    ClassPriors,
    Prior,
    central_intervals,
    check_prior,
    class_probabilities,
    posteriors,
)
from .summarising import summarise_classes
from .training import Training

_CHUNK_CELLS = 1 << 16
"""Scores worked out at a time. At 512 kB they stay in the processor's cache."""

_NAMED_LEVELS = 5
"""A warning names this many, to stay on a line or two."""


class Fitted(NamedTuple):
    """The data as they were used, the rule, and whatever else a subclass keeps."""

    training: Training
    rule: Rule
    parameters: Any


class BaseClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that keeps statistics, and makes its rule from them when it is needed."""

    covariance: str
    prior: Prior
    class_priors: ClassPriors
    _stats: ClassStats
    _declared: NDArray[Any] | None
    _provenance = Provenance()
    _blank = np.nan
    """What fills the row that is tried before a Dask collection is predicted."""

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows, in which NaN marks a missing cell.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Text, category and boolean columns are categorical.
            With Dask's, the partitions are summarised where they are, and merged in a tree.
        y : labels of shape (n,)
        sample_weight : array of shape (n,), optional
            A weight counts as that many copies of its row, so its scale matters to a prior.
        """
        self.__dict__.pop("classes_", None)
        self.__dict__.pop("_provenance", None)
        return finish_fit(self.partial_fit(X, y, sample_weight=sample_weight))

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The result is that of ``fit`` on all rows so far.

        A batch may lack classes or bring new ones. If ``classes`` are given, no others are
        accepted from then on, and one that has had no rows yet has probability 0. If the rows so
        far are too few for the rule, that is said when it is first used. The first batch's types
        settle which columns are categorical.
        """
        self._check_parameters()
        first = not self.__sklearn_is_fitted__()
        diagonal = self.covariance == "diagonal"
        known, y = (None, y) if first else (self._stats.known, spelt_as(self.classes_, y))
        with nullcontext() if first else advice_on_late_text():
            stats = summarise_classes(
                self, X, y, sample_weight, reset=first, diagonal=diagonal, known=known
            )
        declared = None if first else self._declared
        if not first:
            stats = self._stats + stats
        if classes is not None:
            given = sort_labels(np.ravel(classes).tolist())
            if declared is not None and not np.array_equal(given, declared):
                raise InputError(
                    f"classes are {given.tolist()}, but were {declared.tolist()} before"
                )
            declared = given
        return self._hold(stats, declared)

    def _hold(self, stats: ClassStats, declared: NDArray[Any] | None) -> Self:
        """Take these for the statistics of all rows so far."""
        labels = sort_labels(stats.groups, stats.label_type)
        if declared is not None:
            for label in set(stats.groups).difference(declared.tolist()):
                raise InputError(f"y has the class {label!r}, which is not among classes")
        self._stats, self._declared = stats, declared
        self.classes_: NDArray[Any] = labels if declared is None else declared
        self.__dict__.pop("_fitted", None)
        groups = [stats.groups.get(label) for label in self.classes_.tolist()]
        self.class_counts_ = np.array([group.n if group else 0.0 for group in groups], dtype=float)
        return self

    @cached_property
    def _fitted(self) -> Fitted:
        return self._build(self._training())

    def _training(self) -> Training:
        check_is_fitted(self)
        if self._stats.diagonal and self.covariance != "diagonal":
            raise InputError("earlier rows were kept for covariance='diagonal' only; fit afresh")
        training = Training.of(self._stats, get_shape(self.covariance))
        self._class_priors = class_probabilities(
            self.class_priors, self.classes_, self.class_counts_
        )
        return training

    @abstractmethod
    def _build(self, training: Training) -> Fitted:
        """Make the rule."""

    def _check_parameters(self) -> None:
        get_shape(self.covariance)
        check_prior(self.prior)

    @property
    def class_priors_(self) -> Array:
        """The probability of each class before a row is seen."""
        self._fitted  # noqa: B018
        return self._class_priors

    @property
    def category_posteriors_(self) -> dict[str | int, dict[Any, DirichletCategorical]]:
        """The posterior of each categorical column in use, by name or position, and by class."""
        training, found = self._fitted.training, {}
        for category in training.categories:
            column = training.stats.levels[category.index]
            name = column.position if column.name is None else column.name
            found[name] = dict(zip(training.labels, category.posteriors, strict=True))
        return found

    def mean_intervals(self, level: float = 0.9) -> tuple[Array, Array]:
        """Return the ends (classes, columns) of central posterior intervals for the class means.

        They allow for missing cells, and are NaN in a column that is categorical or was ignored.
        """
        if not 0 < as_finite(level, "level", ()) < 1:
            raise InputError(f"level must be between 0 and 1, not {level}")
        weighted = posteriors(self.prior, self._fitted.training).weighted
        lower, upper = central_intervals(weighted, level) if weighted else (np.nan, np.nan)
        return self._by_class_and_column(lower), self._by_class_and_column(upper)

    def _by_class_and_column(self, values: Array | float) -> Array:
        """Spread values for the classes with rows and the numeric columns in use over them all."""
        training = self._fitted.training
        table = np.full((len(self.classes_), self.n_features_in_), np.nan)
        columns = training.stats.numeric[training.used]
        table[np.ix_(np.flatnonzero(self.class_counts_), columns)] = values
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, from which ``load`` makes a classifier that can go on learning.

        The file holds up to 2,000 of the training rows, on which the automatic prior is weighed.
        It replaces only an earlier saved classifier.
        """
        save(path, CLASSIFIER, self._document(), self._provenance)

    def _document(self) -> Document:
        check_is_fitted(self)
        kind = type(self)
        if kind.__module__.rpartition(".")[0] != __package__:
            raise InputError(
                f"only GaussianClassifier and GibbsClassifier can be saved, not {kind.__name__}"
            )
        return {
            "classifier": kind.__name__,
            "parameters": storage.saved_parameters(self.get_params(deep=False)),
            "columns": fitted_columns(self),
            "declared_type": None if self._declared is None else self._declared.dtype.str,
            **storage.saved_stats(self._stats, self.classes_.tolist()),
            "drawn": self._saved_draws(),
        }

    def _saved_draws(self) -> Document | None:
        """Return whatever the rule holds that the statistics do not determine."""
        return None

    def _restore_draws(self, saved: storage.SavedDraws) -> None:
        """Make the rule from the result of ``_saved_draws``."""

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row. NaN cells are marginalised out."""
        rows = self._rows(X)
        labels, seen = (
            np.empty(len(rows), self.classes_.dtype),
            self.classes_[self.class_counts_ > 0],
        )
        for where, scores in self._chunks(rows, self._fitted.rule.scores):
            labels[where] = seen[self._choose(scores)]
        return labels

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Return the probability (n, classes) of each class. NaN cells are marginalised out."""
        return self._table(X, self._fitted.rule.scores, softmax, unseen=0.0)

    @by_partition
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of ``predict_proba``, which do not underflow as it does."""
        return self._table(X, self._fitted.rule.scores, partial(special.log_softmax, axis=0))

    def _rows(self, x: Any, training: Training | None = None) -> Array:
        """Return the numeric columns, and then the codes of the categorical ones in use."""
        training = training or self._fitted.training
        numbers, _, texts = read_cells(self, x, training.stats.known, reset=False)
        columns = []
        for category in training.categories:
            own = texts[category.index]
            codes, unseen = category.encode(own)
            columns.append(codes)
            if unseen:
                more = ", ..." if len(unseen) > _NAMED_LEVELS else ""
                message = (
                    f"column {own.position if own.name is None else own.name!r} has levels that "
                    "were not seen in training, and count as missing: "
                    f"{', '.join(map(repr, unseen[:_NAMED_LEVELS]))}{more}"
                )
                warnings.warn(message, EstimationWarning, stacklevel=2)
        return np.column_stack([numbers, *columns]) if columns else numbers

    def _choose(self, scores: Array) -> Index:
        return scores.argmax(axis=0)

    def _table(
        self,
        x: Any,
        score: Callable[[Array, Array], Array],
        finish: Callable[[Array], Array] = np.asarray,
        unseen: float = -np.inf,
    ) -> Array:
        rows, seen = self._rows(x), self.class_counts_ > 0
        table = np.empty((len(seen), len(rows)))
        table[~seen] = unseen
        for where, scores in self._chunks(rows, score):
            table[slice(None) if seen.all() else seen, where] = finish(scores)
        return table.T

    def _chunks(
        self, rows: Array, score: Callable[[Array, Array], Array]
    ) -> Iterator[tuple[slice, Array]]:
        """Yield slices of the rows with their scores (k, n), so that memory does not grow."""
        stats = self._stats
        used = np.r_[self._fitted.training.used, stats.dim : rows.shape[1]]
        with np.errstate(divide="ignore"):
            log_priors = np.log(self._class_priors[self.class_counts_ > 0])[:, None]
        step = max(_CHUNK_CELLS // len(log_priors), 256)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            whole = len(used) == rows.shape[1]
            scores = score(chunk if whole else chunk[:, used], log_priors)
            if np.isnan(scores[0]).any() or (not whole and np.isinf(chunk).any()):
                reject_non_finite(rows[:, : stats.dim], stats.columns)
            yield slice(start, start + step), scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Inputs(NamedTuple):
    """A classifier's columns, the positions of those that it uses, and any levels by position."""

    columns: Columns
    used: list[int]
    levels: dict[int, Sequence[str]]


def inputs_of(classifier: BaseClassifier) -> Inputs:
    """Say what a table must have to be classified by name."""
    training, columns = classifier._fitted.training, fitted_columns(classifier)
    if columns is None:
        raise InputError("the classifier has no column names; fit it to a data frame that has them")
    positions = training.stats.positions
    levels = {positions[category.index]: category.levels for category in training.categories}
    used = sorted([*training.stats.numeric[training.used].tolist(), *levels])
    return Inputs(columns, used, levels)


Classifier = TypeVar("Classifier", bound=BaseClassifier)


def finish_fit(classifier: Classifier) -> Classifier:
    """Raise any fault now, and leave the estimator unfitted if there is one."""
    try:
        classifier._fitted  # noqa: B018
    except InputError:
        del classifier.classes_
        raise
    return classifier


def dumps(classifier: BaseClassifier) -> str:
    """Return the text of a saved classifier."""
    return saved_text(CLASSIFIER, classifier._document(), classifier._provenance)


def restored_classifier(
    kind: type[Classifier], saved: storage.SavedClassifier, provenance: Provenance
) -> Classifier:
    """Build a saved classifier. Damage raises ``LookupError``, ``TypeError`` or ``ValueError``."""
    model = kind(**storage.restored_parameters(saved))
    model._check_parameters()
    model._provenance = provenance
    stats, declared = storage.restored_stats(saved), saved.declared_type
    record_columns(model, stats.dim + len(stats.levels), saved.columns, reset=True)
    model._hold(stats, None if declared is None else storage.restored_labels(saved, declared))
    # The warnings were given when it was fitted. If its rows are too few, its first use says so.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimationWarning)
        if saved.drawn is not None:
            model._restore_draws(saved.drawn)
        with suppress(InputError):
            model._fitted  # noqa: B018
    return model
