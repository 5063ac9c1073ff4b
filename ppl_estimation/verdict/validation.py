"""The verdict: do these draws come from this exact posterior?"""

import dataclasses
from typing import Any

import numpy as np

from ..digits import number
from ..errors import InputError
from ..gaussian.arrays import as_positive
from .draws import as_arrays, count_divergences
from .evidence import Evidence, Scored
from .findings import Explanation, outside_support
from .mixing import r_hat
from .record import Finding, Verdict
from .reference import as_reference

_FEWEST_DRAWS = 8
_MOST_R_HAT = 1.05
_MOST_DIVERGENT = 0.01
_COARSEST_FLOAT = 0.02
"""The widest gap between neighbouring floats, in posterior sd, that leaves the tests honest."""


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
    - The centre of theta is 0.3... posterior sd too low: the draws' mean is ..., and should be 0.30.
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
    if len(scored.elements) > max(map(len, scored.groups), default=1):
        remarks.append("The reference gives marginals, so dependence between them was not checked.")
    blank = Verdict("inconclusive", "", notes=tuple(remarks), alpha=alpha, diagnostics=diagnostics)

    if findings := outside_support(scored):
        return _disagree(blank, findings)
    if reasons := _reasons_not_to_test(scored):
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
    if evidence.p_value < alpha:
        findings = Explanation(scored, evidence, reference, alpha).findings()
        return _disagree(dataclasses.replace(tested, notes=(*reasons, *remarks)), findings)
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
    return (
        f"The draws of {label} are worth about {effective:,.0f} independent ones, too few to see "
        f"an error below {_sd(detectable)} posterior sd, where {resolution:g} was asked for. "
        f"Run about {np.ceil(1.2 * factor):,.0f} times as many draws."
    )


def _reasons_not_to_test(scored: Scored) -> list[str]:
    """Find draws for which an estimate of autocorrelation, and so any test, would be empty."""
    values, scores = scored.values, scored.clipped[..., : len(scored.elements)]
    if values.shape[1] < _FEWEST_DRAWS:
        return [
            f"There are {values.shape[0]} chain(s) of only {values.shape[1]} draw(s). Run longer "
            "chains, and check that the axes are (chain, draw, ...)."
        ]
    reasons = []
    stuck = np.ptp(values, axis=1) == 0
    for chain in np.flatnonzero(stuck.any(axis=1)):
        column = stuck[chain].argmax()
        reasons.append(
            f"The sampler is stuck in chain {chain}: every draw of {scored.labels[column]} is "
            f"{values[chain, 0, column]:.12g}. Check its step size and its initial point, and "
            "that the draws were saved with enough digits."
        )
    gaps = np.spacing(np.abs(np.median(values, axis=(0, 1)))) * np.ptp(scores, axis=(0, 1))
    coarse = np.flatnonzero(gaps > _COARSEST_FLOAT * np.ptp(values, axis=(0, 1)))
    if coarse.size:
        reasons.append(
            f"The posterior of {scored.labels[coarse[0]]} is too narrow for 64-bit floats so far "
            "from zero. Subtract a constant from the data."
        )
    return reasons
