"""From a run and the tests of it to a verdict, by rules that hold for any target."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..aliases import Array
from ..digits import number
from ..targets.variables import Variables
from .convergence import MOST_DIVERGENT, MOST_R_HAT, divergence_notes, r_hat, reasons_not_to_test
from .draws import Draws, as_arrays, divergent
from .record import Finding, Verdict
from .rounding import rounding_steps

_FINE_ROUNDING = 0.02
"""The widest step between rounded draws, in posterior sd, that leaves every test honest."""


class Criteria(NamedTuple):
    """What is asked of a verdict."""

    alpha: float = 0.01
    resolution: float = 0.25


@dataclass(frozen=True)
class Run:
    """Checked draws: ``arrays`` by variable, and ``values`` as (chain, draw, scalar)."""

    arrays: dict[str, Array]
    labels: list[str]
    values: Array
    divergences: int | None

    @classmethod
    def of(cls, draws: Draws, variables: Variables) -> "Run":
        arrays, marks = as_arrays(draws, variables), divergent(draws)
        labels = [element.label for element in variables.elements()]
        divergences = None if marks is None else int(marks.sum())
        return cls(arrays, labels, variables.stack(arrays), divergences)


@dataclass(frozen=True)
class Tests:
    """What a basis found. The arrays have an entry for each label, the run's own first."""

    p_value: float
    """The least, corrected for the number of tests."""
    findings: list[Finding]
    labels: list[str]
    times: Array
    """Autocorrelation times."""
    detectable: Array
    scales: Array
    """The posterior sd of each of the run's scalars."""
    hints: list[str] = field(default_factory=list)
    """Slips in handing over the draws that would explain a rejection."""


class Basis(Protocol):
    """A way to test draws, by what is known of their target."""

    variables: Variables
    notes: list[str]

    def impossible(self, run: Run) -> list[Finding]:
        """Report draws that the target cannot produce."""

    def test(self, run: Run, criteria: Criteria) -> Tests:
        """Test series whose means are known if the draws are right."""


def decide(run: Run, basis: Basis, criteria: Criteria) -> Verdict:
    """Give the verdict on a run."""
    chains, length, _ = run.values.shape
    diagnostics = {"chains": chains, "draws": length, "divergences": run.divergences}
    blank = Verdict(
        "inconclusive",
        "These draws can neither confirm nor refute the exact posterior.",
        notes=(*divergence_notes(run.divergences, chains * length), *basis.notes),
        alpha=criteria.alpha,
        diagnostics=diagnostics | dict.fromkeys(["ess", "r_hat", "p_value"]),
    )
    if findings := basis.impossible(run):
        return _disagree(blank, findings)
    if reasons := reasons_not_to_test(run.values, run.labels):
        return _noting(blank, reasons)

    tests, r_hats = basis.test(run, criteria), r_hat(run.values)
    ess, detectable = chains * length / tests.times, tests.detectable
    figures = {"ess": float(ess.min()), "r_hat": float(r_hats.max()), "p_value": tests.p_value}
    tested = replace(
        blank, detectable_error=float(detectable.max()), diagnostics=diagnostics | figures
    )
    if r_hats.max() > MOST_R_HAT:
        reasons.append(
            f"The chains have not mixed: R-hat is {r_hats.max():.2f} for "
            f"{run.labels[r_hats.argmax()]}. Tune and run them for longer, or reparameterise."
        )
    steps = rounding_steps(run.values) / tests.scales
    if findings := [each for each in tests.findings if _beyond_rounding(each, run, steps)]:
        return _disagree(_noting(tested, reasons + tests.hints), findings)
    if tests.findings or steps.max() > criteria.resolution:
        reasons.append(
            f"The draws of {run.labels[steps.argmax()]} are rounded to steps of "
            f"{_sd(steps.max())} posterior sd, which is too coarse to judge. Save more digits, or "
            "subtract a constant from the data."
        )
    if detectable[at := detectable.argmax()] > criteria.resolution:
        reasons.append(_too_few(tests.labels[at], ess[at], detectable[at], criteria.resolution))
    if reasons or (run.divergences or 0) > MOST_DIVERGENT * chains * length:
        return _noting(tested, reasons)
    summary = (
        "The draws match the exact posterior. An error as small as "
        f"{_sd(detectable.max())} posterior sd, in any mean or sd, would have been seen."
    )
    return replace(tested, status="agree", summary=summary)


def _disagree(verdict: Verdict, findings: list[Finding]) -> Verdict:
    summary = "The draws do not match the exact posterior."
    return replace(
        verdict, status="disagree", summary=summary, findings=tuple(findings), cause="draws"
    )


def _noting(verdict: Verdict, reasons: list[str]) -> Verdict:
    return replace(verdict, notes=(*reasons, *verdict.notes))


def _beyond_rounding(finding: Finding, run: Run, steps: Array) -> bool:
    """Tell whether a finding stands, given the steps to which the draws were rounded."""
    if finding.aspect in ("correlation", "dependence"):
        step = float(steps.max())
    else:
        step = steps[run.labels.index(finding.variables[0])]
    return step <= _FINE_ROUNDING or (finding.aspect != "tails" and abs(finding.size) > step)


def _sd(error: float) -> str:
    return number(error, error, digits=2)


def _too_few(label: str, effective: float, detectable: float, resolution: float) -> str:
    # With little to go on, the t reference overstates the need; 50 / resolution² is ample.
    factor = min((detectable / resolution) ** 2, max(50 / resolution**2 / effective, 2))
    seen = f"an error below {_sd(detectable)}" if detectable < 1 else "even an error of 1"
    return (
        f"The draws of {label} are worth about {effective:,.0f} independent ones, too few to see "
        f"{seen} posterior sd, where {resolution:g} was asked for. "
        f"Run about {np.ceil(1.2 * factor):,.0f} times as many draws."
    )
