"""Where one Gaussian class stops being more probable than another."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..aliases import Array
from ..errors import InputError
from ..validation import as_finite, as_floats
from .linalg import as_covariance, inverse, log_det, symmetrise


def as_probabilities(value: Any, name: str, size: int) -> Array:
    """Return ``size`` probabilities that add up to 1. None gives equal ones."""
    if value is None:
        return np.full(size, 1 / size)
    probabilities = as_finite(value, name, (size,))
    if probabilities.min() < 0 or abs(probabilities.sum() - 1) > 1e-5:
        raise InputError(
            f"{name} must not be negative and must add up to 1, not {probabilities.tolist()}"
        )
    return probabilities / probabilities.sum()


def as_two_means(means: ArrayLike) -> Array:
    """Return the means (2, d) of two classes. Two numbers are the means of one column."""
    array = as_finite(means, "means")
    if array.ndim not in (1, 2) or len(array) != 2 or not array.size:
        raise InputError(
            f"means must have one row for each of two classes, not shape {array.shape}"
        )
    return array.reshape(2, -1)


def log_prior_odds(class_priors: ArrayLike | None) -> float:
    """Return log P(first class) − log P(second class)."""
    priors = as_probabilities(class_priors, "class_priors", 2)
    if not priors.all():
        raise InputError("class_priors must both be positive")
    return float(np.log(priors[0]) - np.log(priors[1]))


def boundary_points(
    means: ArrayLike, sds: ArrayLike, class_priors: ArrayLike | None = None
) -> Array:
    """Return the two, one or no values of one feature at which two classes are equally probable.

    Parameters
    ----------
    means, sds : two numbers each
    class_priors : two probabilities, equal by default

    Returns
    -------
    array
        In rising order. As the sds approach each other one point tends to the linear boundary,
        with no loss of digits, and the other moves off to infinity.

    Examples
    --------
    >>> boundary_points([0, 2], [1, 2]).round(6)
    array([-2.570917,  1.237584])
    >>> boundary_points([0, 0.5], [1, 2], class_priors=[0.1, 0.9])
    array([], dtype=float64)
    """
    means, sds = as_finite(means, "means", (2,)), as_finite(sds, "sds", (2,))
    if sds.min() <= 0:
        raise InputError(f"sds must be positive, not {sds.tolist()}")
    odds = log_prior_odds(class_priors)
    if sds[0] > sds[1]:
        means, sds, odds = means[::-1], sds[::-1], -odds
    # In sds of the narrower class from its mean, solve z² − (ratio · z − gap)² = level.
    ratio, gap = sds[0] / sds[1], (means[1] - means[0]) / sds[1]
    excess = sds[1] - sds[0]
    level = 2 * (odds + np.log1p(excess / sds[0]))
    a, half_b, c = excess / sds[1] * (1 + ratio), ratio * gap, -(gap**2) - level
    if not (a or half_b or c):
        raise InputError("the two classes are the same, so every point is on the boundary")
    discriminant = gap**2 + a * level
    if discriminant < 0 or not (a or half_b):
        return np.empty(0)
    # The root that would cancel is taken from the product of the two.
    q = -(half_b + np.copysign(np.sqrt(discriminant), half_b))
    roots = [q / a] if not discriminant else [c / q, q / a] if a else [c / q]
    return np.sort(means[0] + sds[0] * np.array(roots))


class Quadric(NamedTuple):
    """The log odds of the first class: zᵀ ``quadratic`` z + ``linear`` · z + ``constant``.

    Here z = x − ``origin``. Call it on rows to evaluate it. The boundary is where it is zero.
    """

    quadratic: Array
    linear: Array
    constant: float
    origin: Array

    def __call__(self, x: ArrayLike) -> Array:
        rows = as_floats(x, "x")
        rows = rows[..., None] if len(self.origin) == 1 and rows.ndim < 2 else rows
        if rows.shape[-1:] != self.origin.shape:
            raise InputError(f"x must have {len(self.origin)} columns, not shape {rows.shape}")
        z = rows - self.origin
        return np.sum((z @ self.quadratic + self.linear) * z, axis=-1) + self.constant


def boundary_quadric(
    means: ArrayLike,
    covs: ArrayLike,
    class_priors: ArrayLike | None = None,
    *,
    origin: ArrayLike | None = None,
) -> Quadric:
    """Return the coefficients of the boundary between two classes in d dimensions.

    Parameters
    ----------
    means : array of shape (2, d)
    covs : array of shape (2, d, d)
        If they are equal, the quadratic term is exactly zero.
    class_priors : two probabilities, equal by default
    origin : array of shape (d,), zero by default
        For data far from zero give a point near them, or the terms will cancel.

    Examples
    --------
    >>> quadric = boundary_quadric([[0, 0], [2, 0]], [np.eye(2), np.eye(2)])
    >>> quadric.linear, quadric.constant, quadric([[1, 5], [0, 0]])
    (array([-2.,  0.]), 2.0, array([0., 2.]))
    """
    means, covs = as_two_means(means), as_finite(covs, "covs")
    dim = means.shape[1]
    if covs.shape[:1] != (2,) or covs.size != 2 * dim**2:
        raise InputError(f"covs must have shape {(2, dim, dim)}, not {covs.shape}")
    first, second = (as_covariance(cov, "covs", dim) for cov in covs)
    origin = np.zeros(dim) if origin is None else as_finite(origin, "origin", (dim,))
    # Written about the first mean, where nothing cancels, and then moved to the origin.
    precision, gap, shift = inverse(second), means[1] - means[0], origin - means[0]
    quadratic = symmetrise(precision @ (first - second) @ inverse(first)) / 2
    linear = -precision @ gap
    constant = (log_det(second) - log_det(first) - linear @ gap) / 2 + log_prior_odds(class_priors)
    constant += (shift @ quadratic + linear) @ shift
    return Quadric(quadratic, linear + 2 * quadratic @ shift, float(constant), origin)
