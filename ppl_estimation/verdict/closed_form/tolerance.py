"""Whether the means and sds of a closed form that is not exactly right are near enough."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...aliases import Distribution
from ...errors import NoExactPosterior
from ...targets.exact import ExactPosterior, variables_of
from ..record import Aspect, BasisName, Finding, Verdict
from ..run import Criteria, Run
from ..tolerance import within_tolerance
from ..wording import seriousness
from .claims import SampledForm
from .target import Target

_MOST_DRAWS, _MOST_CELLS = 40_000, 8_000_000
"""The draws know a mean to 0.005 sd, and their values take at most 64 MB."""


def moments_within(claimed: ExactPosterior, target: Target, criteria: Criteria) -> Verdict:
    """Compare exact moments where both sides have them, and samples where they do not."""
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
