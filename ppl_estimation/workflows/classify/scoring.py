"""The rules on held-out rows: cross-validation, the Gibbs errors and the curves."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ...aliases import Array
from ...errors import InputError
from ...estimators.error_curves import ErrorCurve
from ...estimators.gibbs import GibbsClassifier
from ...estimators.held_out import RULES, HeldOutScores, Labelled, try_rules
from .effort import Effort
from .record import AveragedCurve, Bin, Counts, Estimate, GibbsSpread, RuleScore

_BIN_EDGES = (0.2, 0.4, 0.6, 0.8, 0.95)
"""Fifths of the stated probability. The top one is split, since most rows tend to fall there."""
_Z = float(stats.norm.ppf(0.975))


class Validation(NamedTuple):
    """Each rule's score, or else why it has none, and the Bayes rule's confusion matrix."""

    rules: dict[str, RuleScore | None]
    not_fitted: dict[str, str]
    confusion: Counts


def cross_validate(
    data: Labelled, covariance: str, effort: Effort, rng: np.random.Generator
) -> Validation:
    """Run stratified k-fold cross-validation. The only row of a class is never held out."""
    by_class = np.argsort(data.codes, kind="stable")
    scored = by_class[np.bincount(data.codes)[data.codes[by_class]] > 1]
    tests = [scored[fold :: effort.folds] for fold in range(effort.folds)]
    found: dict[str, list[HeldOutScores]] = {rule: [] for rule in RULES}
    faults: dict[str, InputError] = {}
    for test in tests:
        train = data.take(np.setdiff1d(by_class, test))
        tried = try_rules(train, data.take(test), covariance, "auto", effort.fold_draws, rng)
        for rule, outcome in tried.items():
            if isinstance(outcome, InputError):
                faults.setdefault(rule, outcome)
            else:
                found[rule].append(outcome)
        if "bayes" in faults:
            raise faults["bayes"]

    truth, k = data.codes[np.hstack(tests)], len(data.classes)
    joined = {
        rule: HeldOutScores._make(map(np.hstack, zip(*parts, strict=True)))
        for rule, parts in found.items()
        if rule not in faults
    }
    bayes = joined["bayes"]
    return Validation(
        {rule: _score(joined[rule], bayes, truth) if rule in joined else None for rule in RULES},
        # What follows the last semicolon is a remedy in Python's terms.
        {rule: str(fault).rsplit(";", 1)[0] for rule, fault in faults.items()},
        np.bincount(truth * k + bayes.codes[0], minlength=k * k).reshape(k, k),
    )


def _score(own: HeldOutScores, bayes: HeldOutScores, truth: Counts) -> RuleScore:
    right, draws = own.codes == truth, len(own.codes)
    places = np.digitize(own.confidence, _BIN_EDGES)
    calibration = []
    for place in np.unique(places):
        within = places == place
        rows, stated = within.sum() / draws, own.confidence[within].mean()
        calibration.append(Bin(float(rows), float(stated), _share(right[within].mean(), rows)))
    return RuleScore(
        _share(1 - right.mean(), len(truth)),
        _mean(own.loss.mean(axis=0), least=0.0),
        _mean(own.loss.mean(axis=0) - bayes.loss[0]),
        calibration,
    )


def _share(share: float, rows: float) -> Estimate:
    """Give Wilson's interval, which has a width even when no row is misclassified."""
    extra = _Z**2 / rows
    centre = (share + extra / 2) / (1 + extra)
    reach = np.sqrt(extra * share * (1 - share) + extra**2 / 4) / (1 + extra)
    lower, upper = np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
    return Estimate(float(share), float(lower), float(upper))


def _mean(values: Array, least: float = -np.inf) -> Estimate:
    mean, size = float(values.mean()), np.abs(values).max() or 1.0
    # A far outlier's loss can be too large to square.
    reach = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values / size) * size)
    return Estimate(mean, max(mean - reach, least), mean + reach)


def gibbs_spread(
    train: Labelled, test: Labelled, covariance: str, n_draws: int, rng: np.random.Generator
) -> GibbsSpread:
    """Try many draws on one split. Pooling folds would average draws, and hide their spread."""
    model = GibbsClassifier(covariance, random_state=rng).fit(train.frame, train.labels)
    found = model.error_distribution(test.frame, test.labels, n_draws)
    return GibbsSpread(
        training_rows=len(train.codes),
        held_out_rows=len(test.codes),
        errors=found.errors,
        mean_error=float(found.errors.mean()),
        bayes_error=found.bayes_error,
        label_error=found.label_error,
        ratio=found.ratio,
    )


def averaged(curve: ErrorCurve) -> AveragedCurve:
    """Reduce the repeats to their means and standard errors."""

    def means(values: dict[str, Array]) -> dict[str, Array]:
        return {rule: each.mean(axis=0) for rule, each in values.items()}

    def errors(values: dict[str, Array]) -> dict[str, Array]:
        with np.errstate(over="ignore"):
            return {
                rule: each.std(axis=0, ddof=1) / np.sqrt(repeats) for rule, each in values.items()
            }

    error, loss, repeats = curve.error, curve.log_loss, len(curve.error["bayes"])
    return AveragedCurve(
        curve.sizes, repeats, means(error), errors(error), means(loss), errors(loss)
    )
