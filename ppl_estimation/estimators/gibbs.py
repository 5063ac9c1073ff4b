"""The Gibbs algorithm: draw parameters from the posterior, and classify as if they were true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..aliases import Array, Index
from ..errors import InputError
from ..gaussian.densities import FARTHEST, Densities, whiten
from ..validation import as_count
from .base_classifier import BaseClassifier, Fitted
from .class_posterior import ClassPosterior, Parameters
from .class_stats import check_labels
from .decision import Average, Model, Rule, bayes_rule, softmax
from .inputs import RandomState, as_generator, check_rows
from .priors import ClassPriors, Prior, Weighted, posteriors
from .training import Training

_CHOICES = {"sampler": ("exact", "nuts"), "draw": ("once", "per_row", "label")}
_BATCH_CELLS = 1 << 21
"""Parameters are drawn in batches of about this many numbers."""


@dataclass(frozen=True, eq=False)
class GibbsErrors:
    """Shares of the same rows that are misclassified.

    Attributes
    ----------
    errors : array of shape (n_draws,)
        By each single draw of the parameters.
    bayes_error : float
        By the Bayes rule.
    label_error : float
        Expected when each label is drawn from the Bayes rule's probabilities.
    """

    errors: Array
    bayes_error: float
    label_error: float

    @property
    def twice_bayes(self) -> float:
        """The bound that is often claimed for the mean of ``errors``, and may not hold."""
        return 2 * self.bayes_error

    @property
    def ratio(self) -> float:
        """The mean of ``errors`` over ``bayes_error``. NaN if both are 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.errors.mean() / np.float64(self.bayes_error))


class GibbsClassifier(BaseClassifier):
    """Classify with parameters that are drawn from their posterior.

    Parameters
    ----------
    covariance : {"full", "shared", "diagonal"}
    sampler : {"exact", "nuts"}
        Draw from the closed form, or by NUTS on a PyMC model of prior times likelihood.
    random_state : int, generator or None
    prior, class_priors
        As for ``GaussianClassifier``.
    draw : {"once", "per_row", "label"}
        Draw when fitting and keep that for all rows; draw afresh for each row of each call; or
        leave the parameters integrated out, and draw each label from the Bayes probabilities.
    n_draws : int
        With ``draw="once"``, average the densities of this many draws. As it grows, the
        probabilities tend to those of the Bayes rule.

    Attributes
    ----------
    classes_, class_counts_, class_priors_ : arrays of shape (k,)

    References
    ----------
    Haussler, Kearns and Schapire (1994). Bounds on the sample complexity of Bayesian learning using
    information theory and the VC dimension. Machine Learning 14, 83–113.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(1000) % 2
    >>> X = rng.normal(size=(1000, 2)) + y[:, None]
    >>> gibbs = GibbsClassifier(random_state=0).fit(X[:40], y[:40])
    >>> result = gibbs.error_distribution(X[40:], y[40:], n_draws=100)
    >>> result.errors.shape, 1 < result.ratio < 2
    ((100,), True)
    """

    def __init__(
        self,
        covariance: str = "full",
        sampler: str = "exact",
        random_state: RandomState = None,
        *,
        prior: Prior = "auto",
        class_priors: ClassPriors = None,
        draw: str = "once",
        n_draws: int = 1,
    ) -> None:
        self.covariance = covariance
        self.sampler = sampler
        self.random_state = random_state
        self.prior = prior
        self.class_priors = class_priors
        self.draw = draw
        self.n_draws = n_draws

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {list(choices)}, not {value!r}")
        if as_count(self.n_draws, "n_draws") > 1 and self.draw != "once":
            raise InputError(f"n_draws must be 1 with draw={self.draw!r}; only 'once' averages")

    def _build(self, training: Training) -> Fitted:
        training, weighted = posteriors(self.prior, training)
        sampler = Sampler(weighted, as_generator(self.random_state), self.sampler == "nuts")
        rule: Rule
        if self.draw == "label" or not weighted:
            rule = bayes_rule(weighted)
        else:
            rule = sampler if self.draw == "per_row" else sampler.average(self.n_draws)
        return Fitted(training, rule, sampler)

    @property
    def _draws_at_prediction(self) -> bool:
        return self.draw != "once"

    def _choose(self, scores: Array) -> Index:
        if self.draw == "label":
            scores = scores - scores.max(axis=0)
            scores += self._fitted.parameters.rng.gumbel(size=scores.shape)
        return scores.argmax(axis=0)

    def error_distribution(self, X: Any, y: Any, n_draws: int = 200) -> GibbsErrors:
        """Classify held-out rows with each of ``n_draws`` fresh draws, and with the Bayes rule."""
        rows, n_draws = check_rows(self, X, reset=False), as_count(n_draws, "n_draws")
        truth = check_labels(y, rows)
        is_true = self.classes_[self.class_counts_ > 0][:, None].astype(object) == truth
        if not is_true.any():
            raise InputError(f"y has none of the classes {self.classes_.tolist()}")

        def error(scores: Array) -> float:
            return 1 - float(is_true[scores.argmax(axis=0), np.arange(len(rows))].mean())

        sampler = self._fitted.parameters
        bayes = np.hstack([s for _, s in self._chunks(rows, bayes_rule(sampler.weighted).scores)])
        return GibbsErrors(
            np.array([error(s) for s in scores_by_draw(self, rows, n_draws)]),
            error(bayes),
            1 - float(softmax(bayes)[is_true].sum()) / len(rows),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.draw != "once"
        return tags


def scores_by_draw(classifier: GibbsClassifier, rows: Array, n_draws: int) -> Iterator[Array]:
    """Yield the scores (k, n) of the rows under each of some fresh draws."""
    for rule in classifier._fitted.parameters.single_rules(n_draws):
        yield np.hstack([scores for _, scores in classifier._chunks(rows, rule.scores)])


@dataclass(frozen=True)
class Sampler:
    """Draws from weighted posteriors. As a rule, it scores each row under a draw of its own."""

    weighted: Sequence[Weighted]
    rng: np.random.Generator
    nuts: bool

    def _batches(self, size: int) -> Iterator[tuple[ClassPosterior, Index, Parameters]]:
        """Share ``size`` places among the posteriors by weight, and yield draws for them."""
        chosen = self.rng.choice(len(self.weighted), size, p=[w for w, _ in self.weighted])
        for index, (_, posterior) in enumerate(self.weighted):
            places, (means, blocks) = np.flatnonzero(chosen == index), posterior.mode()
            step = max(_BATCH_CELLS // (means.size + blocks.size), 1)
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                yield posterior, batch, posterior.sample(len(batch), self.rng, nuts=self.nuts)

    def _densities(self, size: int) -> Iterator[tuple[ClassPosterior, Densities]]:
        for posterior, _, draws in self._batches(size):
            for means, blocks in zip(*draws, strict=True):
                yield posterior, posterior.shape.densities(means, blocks)

    def average(self, size: int) -> Average:
        """Return the rule that stands in for each posterior's predictive with its draws."""
        members: dict[ClassPosterior, list[Densities]] = {}
        for posterior, densities in self._densities(size):
            members.setdefault(posterior, []).append(densities)
        return Average([Model(len(draws) / size, draws) for draws in members.values()])

    def single_rules(self, size: int) -> Iterator[Average]:
        """Yield a rule for each of ``size`` draws."""
        if not self.weighted:
            return iter([Average([])] * size)
        return (Average([Model(1.0, [densities])]) for _, densities in self._densities(size))

    def scores(self, rows: Array, log_priors: Array) -> Array:
        scores = np.empty((len(log_priors), len(rows)))
        for _, batch, draws in self._batches(len(rows)):
            scores[:, batch] = _paired_logs(rows[batch], draws).T
        return scores + log_priors


def _paired_logs(rows: Array, draws: Parameters) -> Array:
    """Return log densities (n, k), up to a term for each row, of row i under draw i."""
    (n, k, _), (b, p) = draws.means.shape, draws.blocks.shape[2:4]
    # A missing cell stands in as an independent one that is at its mean, which changes nothing.
    present = ~np.isnan(rows).reshape(n, 1, b, p, 1)
    whiteners, half_log_det = whiten(np.where(present & present.mT, draws.blocks, np.eye(p)))
    gaps = np.where(present, (rows[:, None] - draws.means).reshape(n, k, b, p, 1), 0.0)
    with np.errstate(invalid="ignore"):
        size = np.abs(gaps).max(axis=(1, 2, 3, 4), keepdims=True).clip(min=np.finfo(float).tiny)
        white = (whiteners @ (gaps / size)).reshape(n, k, -1)
        reach = FARTHEST / np.abs(white).max(axis=(1, 2), keepdims=True).clip(min=1e-200)
        white *= np.minimum(size.reshape(n, 1, 1), reach)
    return -np.sum(white**2, axis=2) / 2 - half_log_det.sum(axis=2)
