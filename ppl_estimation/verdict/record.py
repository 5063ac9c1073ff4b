"""The outcome of a check."""

import html
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal["agree", "disagree", "inconclusive"]
Cause = Literal["closed_form", "draws"]
Aspect = Literal["centre", "spread", "tails", "correlation", "dependence", "support", "density"]

_COLOURS = {"agree": "#1a7f37", "disagree": "#cf222e", "inconclusive": "#9a6700"}


@dataclass(frozen=True)
class Finding:
    """One way in which the thing checked differs from the exact posterior.

    Attributes
    ----------
    variables : tuple of str
        The scalars concerned, such as ``("mu[body_mass_g]",)``.
    aspect : str
        "centre", "spread", "tails", "correlation", "dependence", "support" or "density".
    size : float
        The signed error: in posterior sd for a centre, relative for a spread or a density, and
        a plain difference for a correlation or for a share of the draws.
    p_value : float
        Corrected for the number of comparisons. Zero where chance plays no part.
    message : str
        The same, as a sentence.
    """

    variables: tuple[str, ...]
    aspect: Aspect
    size: float
    p_value: float
    message: str


@dataclass(frozen=True)
class Verdict:
    """Whether draws match the exact posterior. ``str(verdict)`` says why.

    Attributes
    ----------
    status : {"agree", "disagree", "inconclusive"}
    summary : str
        The outcome in a sentence or two.
    findings : tuple of Finding
        What is wrong, worst first. Empty unless the status is "disagree".
    notes : tuple of str
        Why the check is inconclusive and what to do, and anything else worth knowing.
    cause : {None, "closed_form", "draws"}
        What is at fault, when the status is "disagree".
    alpha : float
        The greatest chance that right draws get "disagree".
    detectable_error : float or None
        The smallest error in a mean or an sd, in posterior sd, that is found nine times in ten.
    diagnostics : dict
        Figures about the run, such as ``ess``, ``r_hat`` and ``divergences``.
    """

    status: Status
    summary: str
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    cause: Cause | None = None
    alpha: float = 0.01
    detectable_error: float | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain Python values, as ``result.json`` holds them."""
        return asdict(self)

    def __bool__(self) -> bool:
        """Be true only for "agree", so that ``assert validate(...)`` cannot pass by mistake."""
        return self.status == "agree"

    def __str__(self) -> str:
        return "\n- ".join([f"{self.status}: {self.summary}", *details(self)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour = _COLOURS[self.status]
        items = "".join(f"<li>{html.escape(line)}</li>" for line in details(self))
        return (
            '<div class="tex2jax_ignore mathjax_ignore" '
            f'style="border-left:4px solid {colour};padding:0.3em 0.8em">'
            f'<strong style="color:{colour}">{self.status.capitalize()}.</strong> '
            f'{html.escape(self.summary)}<ul style="margin:0.3em 0 0">{items}</ul></div>'
        )


def details(verdict: Verdict, most: int = 8) -> list[str]:
    """List the first few findings, and then the notes."""
    lines = [finding.message for finding in verdict.findings[:most]]
    if len(verdict.findings) > most:
        lines.append(f"There are {len(verdict.findings) - most} more findings.")
    return [*lines, *verdict.notes]
