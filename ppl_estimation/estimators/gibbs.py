"""The Gibbs algorithm: draw parameters from the posterior, and classify as if they were true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..aliases import Array, Index
from ..errors import InputError
from ..gaussian.densities import FARTHEST, Densities, whiten
from ..saving import Document
from ..validation import as_count, as_finite
from .base_classifier import BaseClassifier, Fitted
from .categories import Category, Discount, Tables, as_index
from .class_posterior import ClassPosterior, Parameters
from .class_stats import check_labels
from .decision import Average, Mixed, Model, Rule, bayes_rule, discounted, softmax, with_levels
from .inputs import RandomState, as_generator
from .priors import ClassPriors, Prior, Weighted, posteriors
from .storage import SavedDraw, SavedDraws, restored_generator, saved_generator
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
        The probabilities of a categorical column's levels are always drawn exactly.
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
    category_posteriors_ : {column: {class: DirichletCategorical}}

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
        training, sampler = self._sampler(training, as_generator(self.random_state))
        return Fitted(training, self._rule(sampler), sampler)

    def _sampler(self, training: Training, rng: np.random.Generator) -> "tuple[Training, Sampler]":
        training, weighted, discount = posteriors(self.prior, training)
        nuts = self.sampler == "nuts"
        return training, Sampler(weighted, rng, nuts, training.categories, discount)

    def _rule(self, sampler: "Sampler") -> Rule:
        if self.draw == "label" or not sampler.weighted:
            return sampler.bayes()
        return sampler if self.draw == "per_row" else sampler.average(self.n_draws)

    def _saved_draws(self) -> Document | None:
        """Keep the draws themselves, which another NumPy or PyMC would not make again."""
        try:
            training, rule, sampler = self._fitted
        except InputError:
            return None

        def encoded(draw: Densities | Mixed) -> Document:
            numbers, tables = draw if isinstance(draw, Mixed) else (draw, [])
            is_diagonal = numbers.covs.ndim == 2
            blocks = numbers.covs[..., None, None] if is_diagonal else numbers.covs[:, None]
            owners = len(training.shape.tie(numbers.means))
            return {"means": numbers.means, "covariances": blocks[:owners], "log_levels": tables}

        models = rule.models if self.draw == "once" and isinstance(rule, Average) else []
        return {
            "generator": saved_generator(sampler.rng),
            "models": [[encoded(draw) for draw in each.members] for each in models],
        }

    def _restore_draws(self, saved: SavedDraws) -> None:
        training, sampler = self._sampler(self._training(), restored_generator(saved.generator))
        if not saved.models:
            self._fitted = Fitted(training, self._rule(sampler), sampler)
            return
        means, blocks = sampler.weighted[0].posterior.mode()

        def like(values: Any, example: Array, name: str) -> Array:
            return as_finite(values, name, example.shape) if example.size else example

        def decoded(draw: SavedDraw) -> Densities | Mixed:
            pairs = zip(draw.log_levels, training.categories, strict=True)
            tables = [like(table, category.counts, "log_levels") for table, category in pairs]
            own = like(draw.means, means, "means"), like(draw.covariances, blocks, "covariances")
            np.linalg.cholesky(own[1])
            return with_levels(training.shape.densities(*own), tables)

        total = sum(map(len, saved.models))
        models = [Model(len(draws) / total, [*map(decoded, draws)]) for draws in saved.models]
        self._fitted = Fitted(training, Average(models, sampler.discount), sampler)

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
        rows, n_draws = self._rows(X), as_count(n_draws, "n_draws")
        truth = check_labels(y, rows)
        is_true = self.classes_[self.class_counts_ > 0][:, None].astype(object) == truth
        if not is_true.any():
            raise InputError(f"y has none of the classes {self.classes_.tolist()}")

        def error(scores: Array) -> float:
            return 1 - float(is_true[scores.argmax(axis=0), np.arange(len(rows))].mean())

        sampler = self._fitted.parameters
        bayes = np.hstack([s for _, s in self._chunks(rows, sampler.bayes().scores)])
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
    categories: Sequence[Category] = ()
    discount: Discount | None = None

    def bayes(self) -> Average:
        """Return the rule that the average of many draws tends to."""
        return bayes_rule(self.weighted, self.categories, self.discount)

    def _batches(self, size: int) -> Iterator[tuple[ClassPosterior, Index, Parameters, Tables]]:
        """Share ``size`` places among the posteriors by weight, and yield draws for them."""
        chosen = self.rng.choice(len(self.weighted), size, p=[w for w, _ in self.weighted])
        levels = sum(category.counts.size for category in self.categories)
        for index, (_, posterior) in enumerate(self.weighted):
            places, (means, blocks) = np.flatnonzero(chosen == index), posterior.mode()
            step = max(_BATCH_CELLS // (means.size + blocks.size + levels), 1)
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                draws = posterior.sample(len(batch), self.rng, nuts=self.nuts)
                tables = [category.sample(len(batch), self.rng) for category in self.categories]
                yield posterior, batch, draws, tables

    def _densities(self, size: int) -> Iterator[tuple[ClassPosterior, Densities | Mixed]]:
        for posterior, _, draws, tables in self._batches(size):
            for means, blocks, *own in zip(*draws, *tables, strict=True):
                yield posterior, with_levels(posterior.shape.densities(means, blocks), own)

    def average(self, size: int) -> Average:
        """Return the rule that stands in for each posterior's predictive with its draws."""
        members: dict[ClassPosterior, list[Densities | Mixed]] = {}
        for posterior, densities in self._densities(size):
            members.setdefault(posterior, []).append(densities)
        models = [Model(len(draws) / size, draws) for draws in members.values()]
        return Average(models, self.discount)

    def single_rules(self, size: int) -> Iterator[Average]:
        """Yield a rule for each of ``size`` draws."""
        if not self.weighted:
            return iter([Average([])] * size)
        return (Average([Model(1.0, [each])], self.discount) for _, each in self._densities(size))

    def scores(self, rows: Array, log_priors: Array) -> Array:
        scores, dim = np.zeros((len(log_priors), len(rows))), rows.shape[1] - len(self.categories)
        for _, batch, draws, tables in self._batches(len(rows)):
            if dim:
                scores[:, batch] = _paired_logs(rows[batch, :dim], draws).T
            for table, codes in zip(tables, as_index(rows[batch, dim:]).T, strict=True):
                scores[:, batch] += table[np.arange(len(batch)), :, codes].T * (codes >= 0)
        return discounted(scores, rows, self.discount) + log_priors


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
