"""What stands beside the answer: the sampler's check, the model's fit and the prior's weight."""

from collections.abc import Iterator

from ...verdict.record import details
from ...workflows.estimate.record import EstimateResult, Fit
from ..numbers import count
from ..page import Block, Callout

_MOST_GROUPS = 6
"""Warnings name this many groups, so that they do not bury the answer."""
_MODEL_FIT = {
    "fits": ("agree", "fits"),
    "fails": ("warning", "does not fit"),
    "untested": ("note", "is untested"),
}


def about(fit: Fit, text: str) -> str:
    """Say which group a sentence is of."""
    return text if fit.group is None else f"{fit.group}: {text[0].lower()}{text[1:]}"


def doubts(result: EstimateResult) -> Iterator[Block]:
    """Give every reason not to take the answer as it stands."""
    if result.warnings:
        yield Callout("warning", "Check the columns", items=result.warnings)
    if warnings := [about(fit, text) for fit in result.fits for text in fit.warnings]:
        items = warnings[:_MOST_GROUPS]
        if more := len(warnings[_MOST_GROUPS:]):
            items.append(f"So it does in {count(more, 'more group')}.")
        yield Callout("warning", "Check the prior", items=items)
    failing = [fit for fit in result.fits if fit.model_fit.status == "fails"]
    yield from (model_callout(result, fit, most=3) for fit in failing[:_MOST_GROUPS])
    if more := len(failing[_MOST_GROUPS:]):
        yield f"The {result.model.title} model fails in {count(more, 'more group')}."
    if failing and len(result.fits) > _MOST_GROUPS:
        share = f"{len(failing):,} of {len(result.fits):,} groups"
        yield f"That is {share}; chance alone would fail up to 1 in 100."


def model_callout(result: EstimateResult, fit: Fit, most: int = 12) -> Callout:
    """State whether the model describes one group."""
    (tone, outcome), findings = _MODEL_FIT[fit.model_fit.status], fit.model_fit.findings
    if more := len(findings[most:]):
        findings = (*findings[:most], f"result.json has {count(more, 'more finding')}.")
    title = about(fit, f"The {result.model.title} model {outcome}")
    return Callout(tone, title, fit.model_fit.summary, findings)


def prior_weight(result: EstimateResult) -> Iterator[str]:
    """Say in a sentence how much a prior that was given matters."""
    found = [(fit, each) for fit in result.fits for each in fit.shown_sensitivity]
    if not found:
        return
    fit, most = max(found, key=lambda pair: pair[1].prior)
    name = most.name if fit.group is None else f"{most.name} in {fit.group}"
    measure = f"a power-scaling sensitivity of {most.prior:.2f}, where 0.05 or more counts"
    yield {
        "data": f"The result is not sensitive to the prior. Nearest is {name}, with {measure}.",
        "both": f"The prior matters beside the data, most of all for {name}, with {measure}.",
        "prior": f"The prior outweighs the data for {name}, with {measure}.",
    }[most.rests_on]


def sampler_check(result: EstimateResult) -> Iterator[Block]:
    """Say whether PyMC got the exact posterior, in words that cannot pass for a finding."""
    verdicts = [(fit, fit.verdict) for fit in result.fits if fit.verdict is not None]
    if not verdicts:
        limits = [result.sampling_refusal] if result.sampling_refusal else []
        yield Callout("note", "Not sampled", "These results are exact, and need no draws.", limits)
    elif result.status == "agree":
        error = max(verdict.detectable_error or 0 for _, verdict in verdicts)
        whose = "each group's own" if len(verdicts) > 1 else "the"
        text = (
            f"PyMC's draws reproduce {whose} exact posterior; an error of {error:.2g} posterior sd "
            "would have been seen. This tests the computation, and says nothing about the data."
        )
        notes = [about(fit, note) for fit, verdict in verdicts for note in verdict.notes]
        yield Callout("agree", "Sampler check passed", text, notes[:_MOST_GROUPS])
    for fit, verdict in verdicts:
        if not verdict:
            outcome = "failed" if verdict.status == "disagree" else verdict.status
            text = f"{verdict.summary} The results above are exact, and do not use these draws."
            yield Callout(
                verdict.status, about(fit, f"Sampler check {outcome}"), text, details(verdict)
            )
