"""Held-out error of the four rules, against the number of rows or of features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..aliases import Array, Index, Seed
from ..errors import InputError
from ..validation import as_count
from .held_out import RULES, Labelled, try_rules
from .inputs import as_generator
from .priors import Prior

_POINTS = 8
"""Sizes on a curve: enough to show its shape, where each costs a fit of every rule."""

_GIBBS_DRAWS = 3
"""Draws for each fit. Few are needed, since the repeats average them too."""

_MOST_HELD_OUT = 2000
"""With this many rows an error rate has a standard error of 0.011 at most."""


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """What `learning_curve` and `feature_curve` return.

    Attributes
    ----------
    sizes : array of shape (m,)
        The numbers of training rows, or of features.
    error, log_loss : {"ml", "map", "bayes", "gibbs"} → array of shape (repeats, m)
        On the held-out rows of each random split. NaN where the rule could not be fitted.
    """

    sizes: Index
    error: dict[str, Array]
    log_loss: dict[str, Array]


def learning_curve(
    X: Any,
    y: Any,
    sizes: ArrayLike | None = None,
    *,
    covariance: str = "full",
    prior: Prior = "auto",
    repeats: int = 10,
    seed: Seed = None,
) -> ErrorCurve:
    """Return the held-out error of the ML, MAP, Bayes and Gibbs rules as the rows grow.

    Each repeat holds out some rows, and trains on growing stratified samples of the others.

    Parameters
    ----------
    X, y
        As for ``GaussianClassifier.fit``.
    sizes : numbers of training rows, in all classes together
        By default, from two for each class to three quarters of the rows.
    covariance, prior
        As for ``GaussianClassifier``.
    repeats : int
    seed : int, generator or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> curve = learning_curve(*load_iris(return_X_y=True), [9, 90], repeats=3, seed=0)
    >>> np.isnan(curve.error["ml"][0]), curve.error["bayes"].shape
    (array([ True, False]), (3, 2))
    """
    data = Labelled.of(X, y)
    k, n = len(data.classes), len(data.codes)
    if sizes is None:
        sizes = spaced(2 * k, max(3 * n // 4, k))
    checked = _checked(sizes, "sizes", k, n - 1)

    def problems(train: Labelled, test: Labelled) -> Iterable[tuple[Labelled, Labelled]]:
        return ((train.split(size)[0], test) for size in checked)

    return _curve(data, int(checked.max()), checked, problems, covariance, prior, repeats, seed)


def feature_curve(
    X: Any,
    y: Any,
    n: int,
    sizes: ArrayLike | None = None,
    *,
    rank: bool = False,
    covariance: str = "full",
    prior: Prior = "auto",
    repeats: int = 10,
    seed: Seed = None,
) -> ErrorCurve:
    """Return the held-out error of the four rules as features are added.

    Parameters
    ----------
    n : int
        The number of training rows, in all classes together.
    sizes : numbers of features
        By default, from one to all.
    rank : bool
        Add first the features that best separate the classes of the training rows, in place of
        going from left to right.
    X, y, covariance, prior, repeats, seed
        As for `learning_curve`.
    """
    data = Labelled.of(X, y)
    dim = data.rows.shape[1]
    (n,) = _checked([n], "n", len(data.classes), len(data.codes) - 1)
    checked = _checked(spaced(1, dim) if sizes is None else sizes, "sizes", 1, dim)

    def problems(train: Labelled, test: Labelled) -> Iterable[tuple[Labelled, Labelled]]:
        order = train.ranked_columns() if rank else np.arange(dim)
        return ((train.select(order[:size]), test.select(order[:size])) for size in checked)

    return _curve(data, n, checked, problems, covariance, prior, repeats, seed)


def spaced(least: int, most: int, points: int = _POINTS) -> list[int]:
    """Return whole numbers up to ``most`` that rise by about the same factor, or all if few."""
    least = min(least, most)
    if most - least < points:
        return list(range(least, most + 1))
    return sorted({round(size) for size in np.geomspace(least, most, points)})


def _checked(sizes: ArrayLike, name: str, least: int, most: int) -> Index:
    checked = np.array([as_count(size, name, least) for size in np.ravel(sizes).tolist()], np.intp)
    if not checked.size or checked.max() > most:
        raise InputError(f"{name} must be from {least} to {most} for these data")
    return checked


def _curve(
    data: Labelled,
    n: int,
    sizes: Index,
    problems: Callable[[Labelled, Labelled], Iterable[tuple[Labelled, Labelled]]],
    covariance: str,
    prior: Prior,
    repeats: int,
    seed: Seed,
) -> ErrorCurve:
    """Split off ``n`` training rows again and again, and try the rules on each size's problem."""
    rng, shape = as_generator(seed), (as_count(repeats, "repeats"), len(sizes))
    error, loss = ({rule: np.full(shape, np.nan) for rule in RULES} for _ in range(2))
    faults = []
    for repeat in range(repeats):
        pool, others = data.shuffled(rng).split(n)
        for at, (train, test) in enumerate(problems(pool, others.split(_MOST_HELD_OUT)[0])):
            for rule, found in try_rules(train, test, covariance, prior, _GIBBS_DRAWS, rng).items():
                if isinstance(found, InputError):
                    faults.append(found)
                else:
                    error[rule][repeat, at] = np.mean(found.codes != test.codes)
                    loss[rule][repeat, at] = found.loss.mean()
    if np.isnan(error["bayes"]).all():
        raise faults[-1]
    return ErrorCurve(sizes, error, loss)
