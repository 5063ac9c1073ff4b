"""How far apart two classes with one covariance are, and the errors that follow from that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..aliases import Array, Index
from ..errors import InputError
from ..validation import as_finite, as_positive
from .boundaries import as_two_means, log_prior_odds
from .densities import whiten
from .linalg import as_covariance

_NODES, _WEIGHTS = special.roots_legendre(96)
"""Gauss-Legendre nodes, more than five to each sd of the Gaussian that is integrated over."""
_REACH = 8.5
"""A standard normal lies beyond this with a probability below rounding error."""


def feature_contributions(means: ArrayLike, cov: ArrayLike) -> Array:
    """Return what each feature adds to the squared Mahalanobis distance of those before it.

    The contributions add up to the squared distance. For independent features each is the squared
    gap between the means in standard deviations, whatever the order.

    Parameters
    ----------
    means : array of shape (2, d)
    cov : array of shape (d, d), or the variances (d,) of independent features, or one for all

    Examples
    --------
    >>> feature_contributions([[0, 0], [3, 4]], [1, 4])
    array([9., 4.])
    """
    gap = np.subtract(*as_two_means(means))
    cov = as_finite(cov, "cov")
    if cov.ndim > 1:
        return (whiten(as_covariance(cov, "cov", len(gap)))[0] @ gap) ** 2
    if cov.size not in (1, len(gap)) or cov.min() <= 0:
        raise InputError(f"cov must be a matrix, or 1 or {len(gap)} positive variance(s)")
    return gap**2 / cov


def mahalanobis_distance(means: ArrayLike, cov: ArrayLike) -> float:
    """Return the distance between two means. The arguments are as for `feature_contributions`.

    Examples
    --------
    >>> mahalanobis_distance([[0, 0], [3, 4]], 1)
    5.0
    """
    return float(np.sqrt(feature_contributions(means, cov).sum()))


def bayes_error(means: ArrayLike, cov: ArrayLike, class_priors: ArrayLike | None = None) -> float:
    """Return the least error that any rule can have on two Gaussians with one covariance.

    For equally likely classes it is Φ(−r/2), where r is the Mahalanobis distance.

    Parameters
    ----------
    means, cov
        As for `feature_contributions`.
    class_priors : two probabilities, equal by default

    Examples
    --------
    >>> round(bayes_error([-1, 1], 1), 4)
    0.1587
    """
    distance, odds = mahalanobis_distance(means, cov), log_prior_odds(class_priors)
    if not distance:
        return float(special.expit(-abs(odds)))
    each = np.array([odds, -odds])
    return float(special.expit(each) @ special.ndtr(-distance / 2 - each / distance))


class PeakingCurve(NamedTuple):
    """The Bayes error and a trained rule's expected error, with the first ``features``."""

    features: Index
    bayes_error: Array
    trained_error: Array


def peaking_curve(means: ArrayLike, cov: ArrayLike, n: float) -> PeakingCurve:
    """Return the error against the number of features, when a direction has to be learned.

    The two classes are equally likely, and their covariance and the point midway between them are
    known. Only the gap between the means is estimated. The expectation over training sets is
    taken by quadrature, to within 1e-4.

    Parameters
    ----------
    means, cov
        As for `feature_contributions`.
    n : float
        The number of labelled rows, in both classes together.

    References
    ----------
    Trunk (1979). A problem of dimensionality: a simple example. IEEE PAMI 1, 306–307.

    Examples
    --------
    >>> mean = 1 / np.sqrt(np.arange(1, 1001))
    >>> curve = peaking_curve([mean, -mean], 1, n=10)
    >>> curve.trained_error[[0, 19, 99, 999]].round(3)
    array([0.159, 0.065, 0.094, 0.236])
    """
    halves = np.sqrt(np.cumsum(feature_contributions(means, cov))) / 2
    n = as_positive(n, "n")
    errors = [_trained_error(half, others, n) for others, half in enumerate(halves)]
    return PeakingCurve(np.arange(1, len(halves) + 1), special.ndtr(-halves), np.array(errors))


def _trained_error(half: float, others: int, n: float) -> float:
    """Average Φ(−half · cos θ) over the angle θ between the true and the estimated direction.

    Times √n, the estimate is N(half · √n, 1) along the truth, and χ(others) away from it.
    """
    along = half * np.sqrt(n)
    if not others:
        return float(special.ndtr([along, -along]) @ special.ndtr([-half, half]))
    low = max(np.sqrt(others) - _REACH, 0.0)
    x, y = _REACH * _NODES, low + (np.sqrt(others) + _REACH - low) * (_NODES + 1) / 2
    x_weights = special.softmax(np.log(_WEIGHTS) - x**2 / 2)
    y_weights = special.softmax(np.log(_WEIGHTS) + (others - 1) * np.log(y) - y**2 / 2)
    cosines = (along + x[:, None]) / np.hypot(along + x[:, None], y)
    return float(x_weights @ special.ndtr(-half * cosines) @ y_weights)
