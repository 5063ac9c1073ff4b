"""From a classifier's ``prior`` and ``class_priors`` arguments to its posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from ..aliases import Array, Index
from ..conjugate.family import Conjugate
from ..conjugate.mv_normal_mean import MvNormalMean
from ..conjugate.normal_inverse_gamma import NormalInverseGamma
from ..conjugate.normal_inverse_wishart import NormalInverseWishart
from ..conjugate.normal_mean import NormalMean
from ..conjugate.operations import altered, noninformative_like
from ..errors import InputError
from ..gaussian.boundaries import as_probabilities
from ..gaussian.stats import column_order
from .auto_prior import AutomaticPrior, kept_rows
from .categories import Discount, as_index, best_overlap
from .class_posterior import (
    BlockPrior,
    ClassPosterior,
    KnownCovariance,
    NoNumbers,
    Parameters,
    UnknownCovariance,
)
from .incomplete_posterior import IncompleteRows, observe
from .training import Training

Prior = str | NormalMean | MvNormalMean | NormalInverseGamma | NormalInverseWishart
ClassPriors = ArrayLike | Mapping[Any, float] | None

_KNOWN = NormalMean, MvNormalMean
_UNKNOWN = NormalInverseGamma, NormalInverseWishart

_HALVINGS = 50
"""Bisection then has about all 53 bits of a float."""


class Weighted(NamedTuple):
    """One of the posteriors that a rule averages over. An explicit prior gives only one."""

    weight: float
    posterior: ClassPosterior


def check_prior(prior: object) -> None:
    """Refuse anything that is not a prior for a class."""
    if not isinstance(prior, _KNOWN + _UNKNOWN) and not (
        isinstance(prior, str) and prior == "auto"
    ):
        families = ", ".join(family.__name__ for family in _KNOWN + _UNKNOWN)
        raise InputError(f"prior must be 'auto' or an instance of {families}, not {prior!r}")


class Posterior(NamedTuple):
    """The data as they were used, the Gaussian posteriors, and any discount.

    If no column is of any use, there are no posteriors.
    """

    training: Training
    weighted: Sequence[Weighted]
    discount: Discount | None = None


def posteriors(prior: Prior, training: Training) -> Posterior:
    """Update the prior. The categorical columns' own posteriors are those of ``training``."""
    if isinstance(prior, _KNOWN) and training.used.size:
        known = KnownCovariance(_of_means(prior, training), training)
        return Posterior(replace(training, shape=known.shape), [Weighted(1.0, known)])
    training = training.without_idle_columns(keep_constant=getattr(prior, "is_proper", False))
    automatic = None
    if not training.used.size:
        training = replace(training, shape=(nothing := NoNumbers(len(training.labels))).shape)
        weighted = [Weighted(1.0, nothing)] if training.categories else []
    elif isinstance(prior, _UNKNOWN):
        (only,) = _updated(training, [_of_blocks(prior, training)], is_tuned=False)
        enough = (only.df > 0).reshape(len(only.df), -1).all(axis=1)
        training.require_regular(only.psi, enough, "use prior='auto' or a proper prior")
        weighted = [Weighted(1.0, only)]
    else:
        automatic = AutomaticPrior(training, training.completed(regularise=True))
        weights, priors = zip(*automatic.priors(), strict=True)
        found = _updated(training, priors, is_tuned=True)
        weighted = list(map(Weighted, weights, found))
    is_discounted = training.categories and isinstance(prior, str)
    return Posterior(training, weighted, _discount(training, automatic) if is_discounted else None)


def _updated(
    training: Training, priors: Sequence[BlockPrior], *, is_tuned: bool
) -> Sequence[UnknownCovariance | IncompleteRows]:
    """Update each prior. Missing cells are filled once for them all."""
    if training.is_complete:
        groups = training.completed(regularise=True)
        return [UnknownCovariance(prior, groups, training.shape) for prior in priors]
    observed = observe(training, priors[0], is_tuned=is_tuned)
    return [IncompleteRows(prior, observed, training.shape) for prior in priors]


def _discount(training: Training, automatic: AutomaticPrior | None) -> Discount:
    """Predict each kept row from the others, part by part, and see how far the parts overlap."""
    rows = kept_rows(training)
    texts = np.vstack([group.texts for group in training.groups if group.texts is not None])
    evidence = np.zeros((len(training.labels), len(texts)))
    parts, removed = np.zeros(len(texts), dtype=np.intp), rows.weights.clip(max=1)
    if automatic:
        evidence, has_numbers = automatic.left_out(rows)
        parts += has_numbers
    for category in training.categories:
        codes = category.codes(texts[:, category.index])
        has = category.recurs(codes, removed)
        evidence[:, has] += category.left_out(as_index(codes[has]), rows.classes[has], removed[has])
        parts += has
    overlap = best_overlap(evidence, parts, rows.classes, rows.weights)
    return Discount(len(training.categories), overlap)


def maximum_likelihood(
    prior: Prior, training: Training, ddof: float
) -> tuple[Training, Parameters | None]:
    """Return the data as they were used, and the estimate. A known covariance stays known."""
    if isinstance(prior, _KNOWN) and training.used.size:
        posterior = KnownCovariance(noninformative_like(_of_means(prior, training)), training)
        return replace(training, shape=posterior.shape), posterior.mode()
    training, shape = training.without_idle_columns(), training.shape
    if not training.used.size:
        nothing = NoNumbers(len(training.labels))
        estimate = nothing.mode() if training.categories else None
        return replace(training, shape=nothing.shape), estimate
    groups = training.completed(regularise=False)
    counts = shape.tie(np.array([group.n - ddof for group in groups], dtype=float))
    scatters = shape.tie(np.array([shape.split(group.scatter) for group in groups]))
    training.require_regular(
        scatters,
        counts > 0,
        "use rule='bayes' or rule='map', whose prior keeps it regular",
    )
    means = np.array([group.mean for group in groups])
    return training, Parameters(means, scatters / counts[:, None, None, None])


def _positions(prior: Conjugate, training: Training) -> Index:
    """Find the prior's column for each one in use. One column serves all, if they are apart."""
    dim, used = training.stats.dim, training.used
    columns = training.stats.columns if training.stats.names else None
    if prior.dim == 1 and training.shape.split(np.empty((dim, dim))).shape[-1] == 1:
        return np.zeros_like(used)
    if prior.dim == dim + len(training.stats.levels) > dim:
        # It may cover flags too, which are then not Gaussian.
        dim, columns, used = prior.dim, training.stats.names, training.stats.numeric[used]
    if prior.dim != dim:
        others = " that hold numbers" if training.stats.levels else ""
        raise InputError(f"prior has {prior.dim} column(s), but X has {dim}{others}")
    if columns and prior.columns and set(columns) != set(prior.columns):
        raise InputError(f"prior has the columns {list(prior.columns)}, but X has {list(columns)}")
    return np.array(column_order(prior.columns, dim, columns, dim))[used]


def _of_means(prior: NormalMean | MvNormalMean, training: Training) -> MvNormalMean:
    at = _positions(prior, training)
    if isinstance(prior, NormalMean):
        mean, cov, noise_cov = (
            np.array([prior.mean]),
            np.array([[prior.sd**2]]),
            np.array([[prior.noise_sd**2]]),
        )
    else:
        mean, cov, noise_cov = prior.mean, prior.cov, prior.noise_cov
    flat = MvNormalMean.noninformative(_take(noise_cov, at))
    return altered(flat, mean=mean[at], cov=_take(cov, at))


def _of_blocks(prior: NormalInverseGamma | NormalInverseWishart, training: Training) -> BlockPrior:
    """Give each block the prior's marginal. A noninformative prior stays so in fewer columns."""
    at = _positions(prior, training)
    if isinstance(prior, NormalInverseGamma):
        mean, nu, psi = np.array([prior.mean]), 2 * prior.alpha, np.array([[2 * prior.beta]])
    else:
        mean, nu, psi = prior.mean, prior.nu, prior.psi
    blocks = training.shape.split(_take(psi, at))
    fewer = prior.dim - blocks.shape[-1] if prior.is_proper else 0
    return BlockPrior(mean[at], prior.kappa, nu - fewer, blocks)


def _take(matrix: Array, at: Index) -> Array:
    """Reorder a covariance. Copies of one column are independent of each other."""
    copies = (at[:, None] == at) & ~np.eye(len(at), dtype=bool)
    return np.where(copies, 0.0, matrix[np.ix_(at, at)])


def class_probabilities(given: Any, classes: NDArray[Any], counts: Array) -> Array:
    """Return the probability of each class beforehand: as given, or else its frequency."""
    if given is None:
        return counts / counts.sum()
    labels = classes.tolist()
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        # A series is matched by its index, as value_counts returns it in another order.
        given = dict(given.items())
        if set(given) != set(labels):
            raise InputError(f"class_priors has the classes {list(given)}, but y has {labels}")
        given = [given[label] for label in labels]
    probabilities = as_probabilities(given, "class_priors", len(labels))
    if not probabilities[counts > 0].any():
        raise InputError("class_priors gives probability 0 to every class that has rows")
    return probabilities


def central_intervals(weighted: Sequence[Weighted], level: float) -> Array:
    """Bisect for the ends (2, k, d) of the class means' intervals, in their mixture of t's."""
    weights = np.array([weight for weight, _ in weighted])
    centres, scales, df = np.stack([each.mean_marginals() for _, each in weighted], 1)[:, :, None]
    tails = np.array([1 - level, 1 + level])[:, None, None] / 2
    # A mixture's quantile lies among those of its parts.
    own = stats.t.ppf(tails, df, centres, scales)
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(_HALVINGS if len(weights) > 1 else 0):
        middle = (low + high) / 2
        is_low = np.tensordot(weights, stats.t.cdf(middle, df, centres, scales), 1) < tails
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
