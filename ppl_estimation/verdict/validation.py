"""The verdict on whether draws come from an exact posterior."""

import dataclasses
from typing import Any

import numpy as np

from ..digits import number
from ..errors import InputError
from ..gaussian.arrays import Array, as_positive
from .defects import reasons_not_to_test, rounding_steps
from .draws import as_arrays, count_divergences
from .evidence import Evidence, Scored
from .findings import Explanation, outside_support
from .mixing import r_hat
from .record import Finding, Verdict
from .reference import as_reference

_MOST_R_HAT = 1.05
_MOST_DIVERGENT = 0.01
_FINE_ROUNDING = 0.02
"""The widest step between rounded draws, in posterior sd, that leaves every test honest."""


def validate(
    draws: Any, reference: Any, alpha: float = 0.01, *, resolution: float = 0.25
) -> Verdict:
    """Say whether MCMC draws match an exact posterior.

    Parameters
    ----------
    draws : DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}
        Variables that the reference does not name are ignored.
    reference : ExactPosterior or {name: frozen SciPy distribution}
        A dictionary states each variable's own distribution, and nothing about their dependence.
    alpha : float
        The greatest chance that right draws get "disagree", over all comparisons.
    resolution : float
        "agree" needs enough draws to have seen an error of this many posterior sd.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> from scipy import stats
    >>> draws = {"theta": np.random.default_rng(0).normal(size=(4, 1000))}
    >>> validate(draws, {"theta": stats.norm(0, 1)}).status
    'agree'
    >>> print(validate(draws, {"theta": stats.norm(0.3, 1)}))
    disagree: The draws do not match the exact posterior.
    - The centre of theta is 0.32 posterior sd too low:
      the draws' mean is -0.02, and should be 0.30.
    """
    alpha, resolution = as_positive(alpha, "alpha"), as_positive(resolution, "resolution")
    if alpha >= 1:
        raise InputError(f"alpha must be between 0 and 1, not {alpha:g}")
    reference = as_reference(reference)
    scored = Scored.of(as_arrays(draws, reference), reference)
    chains, length, _ = scored.values.shape
    divergences = count_divergences(draws)
    diagnostics: dict[str, Any] = {"chains": chains, "draws": length, "divergences": divergences}
    diagnostics |= {"ess": None, "r_hat": None, "p_value": None}
    remarks = _divergence_notes(divergences, chains * length)
    largest_group = max(map(len, scored.groups), default=1)
    if reference._joint_groups() is not None and largest_group < len(scored.elements):
        remarks.append("The reference gives marginals, so dependence between them was not checked.")
    blank = Verdict("inconclusive", "", notes=tuple(remarks), alpha=alpha, diagnostics=diagnostics)

    if findings := outside_support(scored):
        return _disagree(blank, findings)
    if reasons := reasons_not_to_test(scored):
        return _inconclusive(blank, reasons)

    evidence = Evidence(scored)
    detectable, r_hats = evidence.detectable_errors(alpha), r_hat(scored.values)
    diagnostics |= {
        "ess": float(chains * length / evidence.times.max()),
        "r_hat": float(r_hats.max()),
        "p_value": evidence.p_value,
    }
    tested = dataclasses.replace(blank, detectable_error=float(detectable.max()))
    reasons = []
    if r_hats.max() > _MOST_R_HAT:
        reasons.append(
            f"The chains have not mixed: R-hat is {r_hats.max():.2f} for "
            f"{scored.labels[r_hats.argmax()]}. Tune and run them for longer, or reparameterise."
        )
    steps = rounding_steps(scored)
    findings = []
    if rejected := evidence.p_value < alpha:
        findings = Explanation(scored, evidence, reference, alpha).findings()
        findings = [each for each in findings if _beyond_rounding(each, scored, steps)]
    if findings:
        reasons += _hints(scored)
        return _disagree(dataclasses.replace(tested, notes=(*reasons, *remarks)), findings)
    if rejected or steps.max() > resolution:
        reasons.append(
            f"The draws of {scored.labels[steps.argmax()]} are rounded to steps of "
            f"{_sd(steps.max())} posterior sd, which is too coarse to judge. Save more digits, or "
            "subtract a constant from the data."
        )
    if detectable.max() > resolution:
        worst = int(detectable.argmax())
        effective = chains * length / evidence.times[worst]
        reasons.append(_too_few(scored.labels[worst], effective, detectable[worst], resolution))
    if reasons or (divergences or 0) > _MOST_DIVERGENT * chains * length:
        return _inconclusive(tested, reasons)
    summary = (
        "The draws match the exact posterior. An error as small as "
        f"{_sd(detectable.max())} posterior sd, in any mean or sd, would have been seen."
    )
    return dataclasses.replace(tested, status="agree", summary=summary)


def _disagree(verdict: Verdict, findings: list[Finding]) -> Verdict:
    summary = "The draws do not match the exact posterior."
    return dataclasses.replace(
        verdict, status="disagree", summary=summary, findings=tuple(findings), cause="draws"
    )


def _inconclusive(verdict: Verdict, reasons: list[str]) -> Verdict:
    summary = "These draws can neither confirm nor refute the exact posterior."
    return dataclasses.replace(verdict, summary=summary, notes=(*reasons, *verdict.notes))


def _beyond_rounding(finding: Finding, scored: Scored, steps: Array) -> bool:
    """Tell whether a finding stands, given the steps to which the draws were rounded."""
    if finding.aspect in ("correlation", "dependence"):
        step = float(steps.max())
    else:
        step = steps[scored.labels.index(finding.variables[0])]
    return step <= _FINE_ROUNDING or (finding.aspect != "tails" and abs(finding.size) > step)


def _hints(scored: Scored) -> list[str]:
    """Point to slips in handing over the draws that would explain a rejection."""
    chains, length, _ = scored.scores.shape
    if chains > length:
        return [f"There are {chains:,} chains of {length:,} draws. Are the axes (chain, draw)?"]
    wild = np.flatnonzero((np.abs(scored.scores) > 5.5).any(axis=(0, 2)))
    if wild.size and wild[0] == 0 and wild[-1] < length / 2:
        return ["The farthest draws all come at the start of their chains. Was warm-up left in?"]
    return []


def _sd(error: float) -> str:
    return number(error, error, digits=2)


def _divergence_notes(divergences: int | None, total: int) -> list[str]:
    if not divergences:
        return []
    note = f"{divergences:,} of {total:,} transitions diverged"
    if divergences > _MOST_DIVERGENT * total:
        return [f"{note}, which is too many to trust. Reparameterise, or raise target_accept."]
    return [f"{note}. So few do not by themselves count against the draws."]


def _too_few(label: str, effective: float, detectable: float, resolution: float) -> str:
    # With little to go on, the t reference overstates the need; 50 / resolution² is ample.
    factor = min((detectable / resolution) ** 2, max(50 / resolution**2 / effective, 2))
    seen = f"an error below {_sd(detectable)}" if detectable < 1 else "even an error of 1"
    return (
        f"The draws of {label} are worth about {effective:,.0f} independent ones, too few to see "
        f"{seen} posterior sd, where {resolution:g} was asked for. "
        f"Run about {np.ceil(1.2 * factor):,.0f} times as many draws."
    )
