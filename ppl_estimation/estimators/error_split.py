"""The three parts of a classifier's error, where the truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import clone

from ..aliases import Array, Index, Seed
from ..errors import InputError
from ..gaussian.boundaries import as_probabilities
from ..validation import as_count
from .inputs import as_generator


@dataclass(frozen=True)
class ErrorSplit:
    """What `error_split` returns.

    Attributes
    ----------
    bayes : float
        The error of the best rule there is, which comes from the overlap of the classes.
    model : float
        What the classifier adds to that with unlimited rows, by assuming the wrong family.
    estimation : float
        What it adds to both, on average, by having only n rows. Under a wrong model this can be
        negative, since the best fit to the densities need not be the best boundary.
    standard_errors : {"bayes", "model", "estimation"} → float
        Of the simulation.
    """

    bayes: float
    model: float
    estimation: float
    standard_errors: dict[str, float]

    @property
    def total(self) -> float:
        """The classifier's expected error with n rows."""
        return self.bayes + self.model + self.estimation


def error_split(
    classifier: Any,
    truth: Sequence[Any],
    n: int,
    class_priors: ArrayLike | None = None,
    *,
    repeats: int = 100,
    n_large: int = 100_000,
    seed: Seed = None,
) -> ErrorSplit:
    """Split a classifier's expected error into Bayes, model and estimation error, by simulation.

    Parameters
    ----------
    classifier : any scikit-learn classifier
        Copies of it are fitted, with the positions in ``truth`` as labels.
    truth : a frozen SciPy distribution for each class
        Or anything with ``rvs`` and ``logpdf``. They need not be Gaussian.
    n : int
        The number of training rows, which are shared among the classes as their priors are.
    class_priors : probabilities, equal by default
    repeats : int
        The number of training sets to average over.
    n_large : int
        The number of rows that stands for unlimited ones, and of those that errors are taken on.
    seed : int, generator or None

    Examples
    --------
    A shared variance is the wrong model for these classes:

    >>> from scipy.stats import norm
    >>> from ppl_estimation import GaussianClassifier
    >>> lda, truth = GaussianClassifier("shared", "ml"), [norm(0, 1), norm(1, 3)]
    >>> split = error_split(lda, truth, n=20, repeats=10, seed=0)
    >>> round(split.bayes, 2), round(split.bayes + split.model, 1)
    (0.25, 0.4)
    """
    if len(truth) < 2 or not all(hasattr(c, "rvs") and hasattr(c, "logpdf") for c in truth):
        raise InputError("truth must be two or more distributions, each with rvs and logpdf")
    priors = as_probabilities(class_priors, "class_priors", len(truth))
    n, n_large = as_count(n, "n", len(truth)), as_count(n_large, "n_large", 2 * len(truth))
    rng, repeats = as_generator(seed), as_count(repeats, "repeats", 2)
    if not priors.all():
        raise InputError("class_priors must all be positive")
    rows = _draw(truth, rng.multinomial(n_large, priors), rng)[0]
    logs = np.array([np.ravel(each.logpdf(rows)) for each in truth])
    # A row's chance of being misclassified varies less than whether it was.
    risks = 1 - special.softmax(logs + np.log(priors)[:, None], axis=0)

    def risk_after(size: int) -> Array:
        fitted = clone(classifier).fit(*_draw(truth, _shares(size, priors), rng))
        return risks[fitted.predict(rows), np.arange(n_large)]

    least, limit = risks.min(axis=0), risk_after(n_large)
    by_row, by_set = np.zeros(n_large), np.empty(repeats)
    for repeat in range(repeats):
        excess = risk_after(n) - limit
        by_row += excess / repeats
        by_set[repeat] = excess.mean()
    parts = {"bayes": least, "model": limit - least, "estimation": by_row}
    errors = {name: _standard_error(part) for name, part in parts.items()}
    errors["estimation"] = float(np.hypot(errors["estimation"], _standard_error(by_set)))
    return ErrorSplit(
        **{name: float(v.mean()) for name, v in parts.items()}, standard_errors=errors
    )


def _shares(size: int, priors: Array) -> Index:
    """Give each class one row, and share out the others as nearly as whole numbers allow."""
    wanted = np.maximum(size * priors - 1, 0) + np.finfo(float).tiny
    ends = np.rint(np.cumsum(wanted) / wanted.sum() * (size - len(priors)))
    return 1 + np.diff(ends, prepend=0).astype(np.intp)


def _draw(truth: Sequence[Any], counts: Index, rng: np.random.Generator) -> tuple[Array, Index]:
    parts = [
        np.reshape(each.rvs(size=count, random_state=rng), (count, -1))
        for each, count in zip(truth, counts.tolist(), strict=True)
        if count
    ]
    if len({part.shape[1] for part in parts}) > 1:
        raise InputError("the distributions in truth must all have the same dimension")
    return np.vstack(parts), np.repeat(np.arange(len(truth)), counts)


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
