"""Fisher's discriminant directions, from each class's ``GaussianStats``."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..errors import EstimationWarning, InputError
from ..validation import column_name
from .class_stats import ClassStats, sort_labels
from .projection import Axes, Projection, count_components, fix_signs, independent_axes
from .summarising import summarise_classes


class FisherDiscriminant(Projection):
    """The directions that best separate the class means, against the spread within classes.

    Parameters
    ----------
    n_components : int, optional
        The default is all: one fewer than the classes, or ``rank_`` if that is less.

    Attributes
    ----------
    components_ : array of shape (n_components, d)
        Scaled so that the variance within classes, with divisor n − classes, is 1. In each, the
        largest entry in standard deviations is positive.
    explained_variance_ : array of shape (n_components,)
        Fisher's criterion: the scatter between classes over that within them.
    explained_variance_ratio_ : array of shape (n_components,)
    classes_ : array of shape (k,)
    mean_ : array of shape (d,)
    rank_ : int
        The number of directions in which rows vary within their classes. Only these are searched,
        with a warning if the classes also differ in others.

    References
    ----------
    Duda, Hart and Stork (2001). Pattern Classification, 2nd edition, section 3.8.

    Examples
    --------
    >>> X = [[0, 0], [2, 0], [1, 3], [1, -3], [4, 0], [6, 0], [5, 3], [5, -3]]
    >>> FisherDiscriminant().fit(X, list("aaaabbbb")).components_.round(4) + 0
    array([[1.2247, 0.    ]])
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array or data frame (Dask's too). A weight counts as copies of its row."""
        self.__dict__.pop("_stats", None)
        self.partial_fit(X, y, sample_weight=sample_weight)._solve_now()
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of ``fit`` on all rows so far."""
        first = not self.__sklearn_is_fitted__()
        stats = summarise_classes(self, X, y, sample_weight, reset=first)
        patterns = {pattern for group in stats.groups.values() for pattern in group.stats.parts}
        for index in range(stats.dim):
            if stats.empty or any(index not in pattern for pattern in patterns):
                name = column_name(stats.columns, index)
                raise InputError(f"{name} has missing (NaN) values; drop those rows, or impute")
        self._stats: ClassStats = stats if first else self._stats + stats
        self.classes_ = sort_labels(self._stats.groups, self._stats.label_type)
        self.__dict__.pop("_axes", None)
        return self

    def _solve(self) -> Axes:
        groups = [self._stats.groups[label].stats.complete for label in self.classes_.tolist()]
        if len(groups) < 2:
            raise InputError(f"y has {len(groups)} class(es), but more than one class is needed")
        total = sum(groups[1:], groups[0])
        within = np.sum([group.scatter for group in groups], axis=0)
        values, vectors, scale = independent_axes(within)
        rank = len(values)
        if total.n <= len(groups) or not rank:
            raise InputError("X does not vary within classes: it needs more samples than classes")
        if rank < len(independent_axes(total.scatter)[0]):
            message = (
                f"the classes also differ in directions where no class varies (rank {rank} of "
                f"{total.dim}), and those are left out; use more rows or fewer columns"
            )
            warnings.warn(message, EstimationWarning, stacklevel=2)

        whitener = vectors / np.sqrt(values) / scale[:, None]
        gaps = np.array([np.sqrt(group.n) * (group.mean - total.mean) for group in groups])
        _, singular, axes = np.linalg.svd(gaps @ whitener, full_matrices=False)
        most = min(len(groups) - 1, rank)
        count = count_components(self.n_components, most, most, "the classes and the rank")
        components = fix_signs(axes[:count] @ whitener.T * np.sqrt(total.n - len(groups)), scale)
        ratios = singular[:most] ** 2
        shares = ratios / (ratios.sum() or 1.0)
        return Axes(total.mean, components.T, components, ratios[:count], shares[:count], rank)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
