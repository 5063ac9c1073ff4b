"""What the classifiers share: fitting to statistics, and predicting in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array, Index
from ..errors import InputError
from ..gaussian.shapes import get_shape
from ..validation import reject_non_finite
from .class_stats import ClassStats, sort_labels, summarise_classes
from .decision import Rule, softmax
from .inputs import check_rows, fitted_columns
from .partitioned import by_partition
from .priors import ClassPriors, Prior, check_prior, class_probabilities
from .training import Training

_CHUNK_CELLS = 1 << 16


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

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows, in which NaN marks a missing cell.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            With Dask's, the partitions are summarised where they are, and merged in a tree.
        y : labels of shape (n,)
        sample_weight : array of shape (n,), optional
            A weight counts as that many copies of its row, so its scale matters to a prior.
        """
        self.__dict__.pop("classes_", None)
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
        far are too few for the rule, that is said when it is first used.
        """
        self._check_parameters()
        first = not self.__sklearn_is_fitted__()
        diagonal = self.covariance == "diagonal"
        stats = summarise_classes(self, X, y, sample_weight, reset=first, diagonal=diagonal)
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
        labels = sort_labels(stats.groups, stats.label_type)
        if declared is not None:
            for label in set(stats.groups).difference(declared.tolist()):
                raise InputError(f"y has the class {label!r}, which is not among classes")
        self._stats, self._declared = stats, declared
        self.classes_: NDArray[Any] = labels if declared is None else declared
        self.__dict__.pop("_fitted", None)
        groups = [stats.groups.get(label) for label in self.classes_.tolist()]
        self.class_counts_ = np.array(
            [group.stats.n if group else 0.0 for group in groups], dtype=float
        )
        return self

    @cached_property
    def _fitted(self) -> Fitted:
        check_is_fitted(self)
        if self._stats.diagonal and self.covariance != "diagonal":
            raise InputError("earlier rows were kept for covariance='diagonal' only; fit afresh")
        training = Training.of(self._stats, get_shape(self.covariance))
        self._class_priors = class_probabilities(
            self.class_priors, self.classes_, self.class_counts_
        )
        return self._build(training)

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

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row. NaN cells are marginalised out."""
        rows = check_rows(self, X, reset=False, scan=False)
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

    def _choose(self, scores: Array) -> Index:
        return scores.argmax(axis=0)

    def _table(
        self,
        x: Any,
        score: Callable[[Array, Array], Array],
        finish: Callable[[Array], Array] = np.asarray,
        unseen: float = -np.inf,
    ) -> Array:
        rows, seen = check_rows(self, x, reset=False, scan=False), self.class_counts_ > 0
        table = np.empty((len(seen), len(rows)))
        table[~seen] = unseen
        for where, scores in self._chunks(rows, score):
            table[slice(None) if seen.all() else seen, where] = finish(scores)
        return table.T

    def _chunks(
        self, rows: Array, score: Callable[[Array, Array], Array]
    ) -> Iterator[tuple[slice, Array]]:
        """Yield slices of the rows with their scores (k, n), so that memory does not grow."""
        used = self._fitted.training.used
        with np.errstate(divide="ignore"):
            log_priors = np.log(self._class_priors[self.class_counts_ > 0])[:, None]
        step = max(_CHUNK_CELLS // len(log_priors), 256)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            whole = len(used) == rows.shape[1]
            scores = score(chunk if whole else chunk[:, used], log_priors)
            if np.isnan(scores[0]).any() or (not whole and np.isinf(chunk).any()):
                reject_non_finite(rows, fitted_columns(self))
            yield slice(start, start + step), scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


Classifier = TypeVar("Classifier", bound=BaseClassifier)


def finish_fit(classifier: Classifier) -> Classifier:
    """Raise any fault now, and leave the estimator unfitted if there is one."""
    try:
        classifier._fitted  # noqa: B018
    except InputError:
        del classifier.classes_
        raise
    return classifier
