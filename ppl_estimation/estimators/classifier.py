"""Gaussian classes under the ML, MAP and Bayes-predictive rules."""

from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import InputError
from ..validation import as_finite
from .base_classifier import BaseClassifier, Fitted
from .decision import average_mode, bayes_rule, map_rule, plug_in_rule
from .inputs import by_partition
from .priors import ClassPriors, Prior, maximum_likelihood, posteriors
from .training import Training

RULES = ("ml", "map", "bayes")


class GaussianClassifier(BaseClassifier):
    """Quadratic or linear discriminant analysis or naive Bayes, with or without a prior.

    Text, category and boolean columns are modelled as independent given the class, beside the
    Gaussian of the numeric ones.

    Parameters
    ----------
    covariance : {"full", "shared", "diagonal"}
        One for each class (QDA), one for all (LDA), or independent columns (naive Bayes).
    rule : {"bayes", "map", "ml"}
        Average over the posterior, or plug in its joint mode or the ML estimate.
    prior : "auto" or a conjugate prior
        "auto" shrinks toward the pooled and a diagonal covariance, by amounts that are weighed
        by leaving out one row at a time. Otherwise every class has the prior given.
        ``NormalMean`` and ``MvNormalMean`` state a known covariance, which "ml" also uses.
    class_priors : array or mapping from label to probability, optional
        An array is in the order of ``classes_``. The default is the classes' frequencies.
    ddof : float
        Under "ml", this many rows are discounted from each class. 1 is unbiased.

    Attributes
    ----------
    classes_, class_counts_, class_priors_ : arrays of shape (k,)
    means_ : array of shape (k, d)
    covariances_ : array of shape (k, d, d)
        The ML estimates under "ml", and otherwise the posterior's mode. They are NaN for a class
        with no rows, and in a column that is categorical, or was ignored.
    category_posteriors_ : {column: {class: DirichletCategorical}}

    References
    ----------
    Geisser (1964). Posterior odds for multivariate normal classifications. JRSS B 26, 69–76.

    Friedman (1989). Regularized discriminant analysis. JASA 84, 165–175.

    Examples
    --------
    >>> X, y = [[-1], [1], [0], [2], [1], [3]], ["a", "a", "b", "b", "c", "c"]
    >>> GaussianClassifier("shared", rule="ml").fit(X, y).predict_proba([[1]]).round(5)
    array([[0.27407, 0.45186, 0.27407]])
    >>> GaussianClassifier().fit(X, y).predict([[-2], [4]]).tolist()
    ['a', 'c']
    """

    def __init__(
        self,
        covariance: str = "full",
        rule: str = "bayes",
        prior: Prior = "auto",
        class_priors: ClassPriors = None,
        ddof: float = 0,
    ) -> None:
        self.covariance = covariance
        self.rule = rule
        self.prior = prior
        self.class_priors = class_priors
        self.ddof = ddof

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.rule not in RULES:
            raise InputError(f"rule must be one of {list(RULES)}, not {self.rule!r}")
        if as_finite(self.ddof, "ddof", ()) < 0:
            raise InputError(f"ddof must not be negative, and is {self.ddof}")

    def _build(self, training: Training) -> Fitted:
        if self.rule == "ml":
            training, estimate = maximum_likelihood(self.prior, training, self.ddof)
            tables = [category.frequencies for category in training.categories]
            return Fitted(training, plug_in_rule(training.shape, estimate, tables), estimate)
        training, weighted, discount = posterior = posteriors(self.prior, training)
        is_map = self.rule == "map"
        rule = (
            map_rule(posterior) if is_map else bayes_rule(weighted, training.categories, discount)
        )
        return Fitted(training, rule, average_mode(weighted))

    @property
    def means_(self) -> Array:
        estimate = self._fitted.parameters
        return self._by_class_and_column(estimate.means if estimate else np.nan)

    @property
    def covariances_(self) -> Array:
        training, _, estimate = self._fitted
        covs = np.full((len(self.classes_), self.n_features_in_, self.n_features_in_), np.nan)
        if estimate:
            at = training.stats.numeric[training.used]
            where = np.ix_(np.flatnonzero(self.class_counts_), at, at)
            covs[where] = training.shape.join(estimate.blocks)
        return covs

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """Return the log odds (n,) of the second of two classes, or else ``predict_log_proba``."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    @by_partition
    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return log P(class) + log p(row | class), of shape (n, classes).

        Where "auto" averages over several priors, these are the mean of their densities, and
        ``predict_proba`` is the mean of their probabilities. Any discount is included.
        """
        rule: Any = self._fitted.rule
        return self._table(
            X, lambda rows, log_priors: np.zeros(len(rows)) + log_priors + rule.log_densities(rows)
        )
