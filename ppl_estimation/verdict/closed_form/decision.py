"""From a closed form and a model to a verdict, by the surest comparison that applies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...aliases import Array, Distribution, Values
from ...errors import NoExactPosterior
from ...targets.exact import ExactPosterior, normal_scores, variables_of
from ..exact.adapters import as_frozen
from ..exact.marginals import Marginals, log_density_of
from ..record import Aspect, BasisName, Finding, Verdict
from ..run import Criteria, Run
from ..tolerance import within_tolerance
from ..wording import seriousness
from .claims import SampledForm
from .density_ratio import Evaluations, choose_points, density_findings, slices
from .families import Family, Misfit, correction, family_of, sentence
from .quantiles import CHANCES, TOLERANCE, Quantiles, marginal_findings, quantiles_of_variable
from .target import Target

POOL = 5000
"""Points are picked from so many values of the closed form, whose extremes lie near 3.7 sd."""
_FINE = 1e-3
"""A comparison that could miss a difference of this many posterior sd says so."""
_MOST_SLICES, _MOST_CORRECTED = 300, 3
"""Entries tested for independence, and factors refitted: limits on time, set by judgement."""

_MOST_DRAWS, _MOST_CELLS = 40_000, 8_000_000
"""The draws know a mean to 0.005 sd, and their values take at most 64 MB."""


@dataclass(frozen=True)
class _Factor:
    """A part of a closed form whose density can be set against the model's."""

    labelled: Values
    evaluated: Evaluations
    form: Any
    family: Family | None

    def findings(self, form: Any) -> list[Finding]:
        return density_findings(partial(_log_density, form), self.evaluated, self.labelled)


class _Correction(NamedTuple):
    """What a factor should have been, in words, and how far it is from that member, if any."""

    sentence: str
    sizes: list[Finding] | None


def judge_closed_form(
    claimed: ExactPosterior, target: Target, criteria: Criteria
) -> tuple[Verdict, bool]:
    """Return the verdict, and whether the closed form was shown to be the whole posterior."""
    with np.errstate(all="ignore"):
        comparison = _Comparison(claimed, target, criteria)
        verdict = comparison.verdict()
        is_whole = comparison.is_whole and verdict.status == "agree"
        if criteria.tolerance and verdict.status != "agree":
            tolerated = _moments_within(claimed, target, criteria)
            corrections = verdict.notes if verdict.status == "disagree" else ()
            verdict = replace(tolerated, notes=(*corrections, *tolerated.notes))
    return verdict, is_whole


class _Comparison:
    def __init__(self, claimed: ExactPosterior, target: Target, criteria: Criteria) -> None:
        self._claimed, self._target, self._criteria = claimed, target, criteria
        self._variables = variables_of(claimed)
        self._pool = {n: each.astype(float) for n, each in claimed.sample(POOL, seed=0).items()}
        whole = self._whole()
        faults = whole.findings(claimed) if whole else []
        # Marginals multiply to the joint density only if they are independent, so their product
        # can prove them right, but never wrong.
        self.is_whole = whole is not None and (not faults or self._is_joint())
        factors = [whole] if whole and self.is_whole else list(self._independent_factors())
        self._faults = [(each, found) for each in factors if (found := each.findings(each.form))]
        settled = {label for each in factors for label in each.labelled}
        self._unsettled = [
            name
            for name in self._variables
            if any(each.label not in settled for each in self._variables.elements(name))
        ]

    def _shaped(self, values: Values) -> dict[str, Array]:
        shapes = self._target.density.variables
        return {name: each.reshape(-1, *shapes[name]) for name, each in values.items()}

    def _whole(self) -> _Factor | None:
        claimed, target = self._claimed, self._target
        if set(self._variables) == set(target.density.variables):
            points = choose_points(claimed, self._pool)
            if target.exact is None:
                points = {
                    name: np.concatenate([each, target.modes[name].reshape(-1, *each.shape[1:])])
                    for name, each in points.items()
                }
            evaluated = Evaluations(points, target.density.of_values(self._shaped(points)))
        elif derived := target.density_of_derived(claimed, self._pool):
            evaluated = Evaluations(*derived)
        else:
            return None
        labelled = self._variables.by_label(evaluated.values)
        forms = claimed.distributions.values() if isinstance(claimed, Marginals) else [claimed]
        return _Factor(labelled, evaluated, claimed, family_of(next(iter(forms))))

    def _is_joint(self) -> bool:
        """Tell whether a closed form claims to be the model's density, variable for variable."""
        claimed, (first, *others) = self._claimed, self._variables
        if not isinstance(claimed, Marginals):
            return True
        # A deterministic such as x² folds the density over, and still has a marginal.
        may_fold = set(self._variables) != set(self._target.density.variables)
        is_one = claimed.is_joint(first) or len(self._variables.elements()) == 1
        return is_one and not others and not may_fold

    def _independent_factors(self) -> Iterator[_Factor]:
        claimed, target = self._claimed, self._target
        if not isinstance(claimed, Marginals):
            return
        backgrounds = target.density.constrain(target.starts)
        for name in filter(target.density.variables.__contains__, self._variables):
            elements = {each.position: each for each in self._variables.elements(name)}
            is_one = claimed.is_joint(name) or len(elements) == 1
            parts: list[tuple[int, ...]] = [()] if is_one else [*elements][:_MOST_SLICES]
            family, shape = family_of(claimed.distributions[name]), self._variables[name]
            for part, evaluated in slices(
                claimed, name, parts, target.density, self._pool, backgrounds
            ):
                if is_one:
                    evaluated = evaluated._replace(
                        values={name: evaluated.values[name].reshape(-1, *shape)}
                    )
                    alone = Marginals({name: claimed.distributions[name]})
                    yield _Factor(
                        self._variables.by_label(evaluated.values), evaluated, alone, family
                    )
                elif family:
                    own, labelled = (
                        family.at(part, shape),
                        {elements[part].label: evaluated.values[name]},
                    )
                    yield _Factor(labelled, evaluated, own.member({}), own)

    def verdict(self) -> Verdict:
        """Compare the densities and the quantiles. The notes of "disagree" are corrections."""
        target, findings = self._target, [each for _, found in self._faults for each in found]
        refitted = [self._correct(factor) for factor, _ in self._faults[:_MOST_CORRECTED]]
        corrections = [each.sentence for each in refitted if each]
        mended = [each.sizes if each else None for each in refitted]
        # An exact posterior gives every marginal. A run is made only where it is needed.
        names = list(self._variables if target.exact else self._unsettled)
        if findings and not target.exact and not self._criteria.tolerance:
            names = list(self._variables) if None in mended else []
        basis: BasisName = "exact" if target.exact else "density"
        doubts = target.doubts if names else []
        level = self._criteria.alpha / len(CHANCES) / len(self._variables.elements())
        truths = {} if doubts else {name: target.quantiles(name, level) for name in names}
        allowed = _FINE if self.is_whole and not findings else TOLERANCE
        marginal = marginal_findings(self._claimed, truths, allowed)
        if not corrections and not self.is_whole and target.exact:
            corrections = list(self._correct_marginals(marginal, truths))
        if not truths:
            marginal = [each for sizes in mended for each in sizes or ()]
        is_sampled = bool(truths) and not target.exact and not findings
        alpha = self._criteria.alpha if is_sampled else 0.0
        if findings := marginal + findings:
            summary = "The closed form is not this model's posterior."
            if not truths or target.exact:
                summary += " No sampling was involved."
            notes = tuple(corrections)
            return Verdict(
                "disagree", summary, tuple(findings), notes, "closed_form", alpha, basis=basis
            )
        precisions = {
            name: each.precision + quantiles_of_variable(self._claimed, name, 0).precision
            for name, each in truths.items()
            if not self.is_whole
        }
        notes = tuple(
            f"The closed form of {name} could be checked only to {precision:.2g} posterior sd, "
            f"the precision of {'the quantiles' if target.exact else 'a reference run'}."
            for name, precision in precisions.items()
            if precision > _FINE
        )
        if doubts or max(precisions.values(), default=0) > self._criteria.resolution:
            summary = "The closed form's marginals could be neither confirmed nor refuted."
            return Verdict("inconclusive", summary, notes=(*doubts, *notes), basis=basis)
        subject = "joint density" if self.is_whole else f"marginals of {', '.join(self._variables)}"
        summary = f"The closed form matches the model's {subject}."
        return Verdict("agree", summary, notes=notes, alpha=alpha, basis=basis)

    def _correct(self, factor: _Factor) -> _Correction | None:
        """Look for the member of its family that a factor should be, and compare the two."""
        if (family := factor.family) is None:
            return None
        own = _log_density(factor.form, factor.evaluated.values)
        rows = np.isfinite(own) & np.isfinite(factor.evaluated.log_density)
        if rows.sum() < 4:
            return None
        values = {name: each[rows] for name, each in factor.evaluated.values.items()}
        weights = 1 / (1 + np.abs(own[rows] - np.median(own[rows])))

        def misfit(member: Any) -> Array:
            ratio = _log_density(member, values) - factor.evaluated.log_density[rows]
            return weights * (ratio - np.average(ratio, weights=weights))

        of = ", ".join(factor.labelled if len(factor.labelled) == 1 else factor.evaluated.values)
        unit = max(np.subtract(*np.quantile(e, [0.8, 0.2])) for e in factor.labelled.values())
        changes = correction(family, misfit, TOLERANCE / 10, unit)
        if changes is None or (changes and factor.findings(member := family.member(changes))):
            return None
        text = sentence(family, changes, of)
        if not changes:
            return _Correction(text, None)
        given, right = (_as_posterior(each, of) for each in (factor.form, member))
        truths = {name: quantiles_of_variable(right, name, 0) for name in right.variables}
        return _Correction(text, marginal_findings(given, truths, TOLERANCE))

    def _correct_marginals(
        self, findings: list[Finding], truths: dict[str, Quantiles]
    ) -> Iterator[str]:
        """Fit univariate families to the exact quantiles, and say what each should have been."""
        claimed, elements = self._claimed, {e.label: e for e in self._variables.elements()}
        if not isinstance(claimed, Marginals):
            return
        for element in (elements[each.variables[0]] for each in findings[:_MOST_CORRECTED]):
            name, shape = element.variable, self._variables[element.variable]
            family = family_of(claimed.distributions[name])
            if family and not claimed.is_joint(name) and truths[name].precision < _FINE:
                true = element.of({name: truths[name].values.reshape(-1, *shape)})
                family, unit = family.at(element.position, shape), np.ptp(true) / 5
                allowed = TOLERANCE + truths[name].precision
                if (changes := correction(family, _off(true), allowed, unit)) is not None:
                    yield sentence(family, changes, element.label)


def _off(true: Array) -> Misfit:
    return lambda member: normal_scores(as_frozen(member), true) - special.ndtri(CHANCES)


def _as_posterior(form: Any, label: str) -> ExactPosterior:
    return form if isinstance(form, ExactPosterior) else Marginals({label: form})


def _log_density(form: Any, values: Values) -> Array:
    if isinstance(form, ExactPosterior):
        return form.log_density(values)
    return log_density_of(form, *values.values())


def _moments_within(claimed: ExactPosterior, target: Target, criteria: Criteria) -> Verdict:
    """Hold means and sds to the tolerance: exact ones if both sides have them, else sampled."""
    tolerance, doubts, alpha = criteria.tolerance, target.doubts, 0.0
    assert tolerance is not None
    findings: list[Finding] = []
    notes: list[str] = []
    try:
        errors = sorted(_exact_errors(claimed, target), key=seriousness, reverse=True)
        findings = [each for each in errors if abs(each.size) > tolerance]
        largest = max(errors, key=lambda each: abs(each.size))
        if not findings:
            notes = [f"{largest.message} Tails and dependence were not judged."]
    except NoExactPosterior:
        if not doubts:
            findings, doubts, notes = _by_samples(claimed, target, criteria)
            alpha = criteria.alpha
    within = f"within {tolerance:g} posterior sd of the model's posterior, in every mean and sd."
    basis: BasisName = "exact" if target.exact else "density"
    verdict = Verdict("agree", f"The closed form is {within}", alpha=alpha, basis=basis)
    if findings:
        summary = f"The closed form is not {within}"
        return replace(
            verdict,
            status="disagree",
            summary=summary,
            findings=tuple(findings),
            cause="closed_form",
        )
    if doubts:
        summary = f"The closed form may or may not be {within}"
        return replace(verdict, status="inconclusive", summary=summary, notes=tuple(doubts))
    return replace(verdict, notes=tuple(notes))


def _moments(marginal: Distribution, shape: tuple[int, ...]) -> np.ndarray:
    moments = np.array([np.reshape(each, shape) for each in (marginal.mean(), marginal.std())])
    if getattr(marginal, "count", np.inf) < np.inf or not np.isfinite(moments).all():
        raise NoExactPosterior
    return moments


def _exact_errors(claimed: ExactPosterior, target: Target) -> Iterator[Finding]:
    if target.exact is None:
        raise NoExactPosterior
    for name, shape in claimed.variables.items():
        both = {
            name: np.array(
                [_moments(each.marginal(name), shape) for each in (claimed, target.exact)]
            )
        }
        for element in variables_of(claimed).elements(name):
            (mean, sd), (true_mean, true_sd) = element.of(both).tolist()
            shift, stretch, label = (mean - true_mean) / true_sd, sd / true_sd - 1, element.label
            aspects: dict[Aspect, float] = {"centre": shift, "spread": stretch}
            for (aspect, size), moment in zip(aspects.items(), ("mean", "sd"), strict=True):
                message = (
                    f"The closed form's {moment} of {label} is off by {size:+.2g} posterior sd."
                )
                yield Finding((label,), aspect, size, 0.0, message)


def _by_samples(
    claimed: ExactPosterior, target: Target, criteria: Criteria
) -> tuple[list[Finding], list[str], list[str]]:
    variables = variables_of(claimed)
    labels = [each.label for each in variables.elements()]
    true = {n: e.reshape(-1, *variables[n]) for n, e in target.draws(variables).items()}
    if isinstance(claimed, SampledForm):
        if claimed.reference.doubts:
            return [], claimed.reference.doubts, []
        values = claimed.reference.values
    else:
        count = min(_MOST_DRAWS, _MOST_CELLS // len(labels)) // 4
        values = variables.stack(claimed.sample(4 * count, seed=1)).reshape(4, count, -1)
    run = Run({}, labels, labels, values.astype(float), None)
    tests = within_tolerance(run, target.reference(variables.stack(true)), criteria)
    findings = [
        replace(each, message=each.message.replace("the draws'", "the closed form's"))
        for each in tests.findings
    ]
    return findings, tests.doubts, tests.notes
