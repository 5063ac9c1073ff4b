"""What each kind of target must offer for a verdict."""

from dataclasses import dataclass, field
from typing import Protocol

from ..aliases import Array, Mask
from ..targets.variables import Variables
from .moments import Reference
from .record import BasisName, Finding
from .run import Criteria, Run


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
    """What would explain a rejection, or qualifies it."""
    doubts: list[str] = field(default_factory=list)
    """Why the lack of a finding does not amount to agreement."""
    notes: list[str] = field(default_factory=list)
    """What goes with an agreement."""
    figures: dict[str, float] = field(default_factory=dict)


class Basis(Protocol):
    """A way to test draws, by what is known of their target."""

    name: BasisName
    subject: str
    """What a summary calls the target."""
    variables: Variables
    notes: list[str]

    def admit(self, run: Run) -> tuple[Run, list[Finding]]:
        """Undo what saving did to the draws, and report those that the target cannot produce."""

    def continuous(self, run: Run) -> Mask:
        """Mark the scalars that a working sampler changes by less than whole steps."""

    def test(self, run: Run, criteria: Criteria) -> Tests:
        """Test series whose means are known if the draws are right."""

    def reference(self, run: Run, criteria: Criteria) -> Reference:
        """Return a sample of the target."""

    def limits(self) -> list[str]:
        """Say what an agreement on this basis cannot rule out."""
