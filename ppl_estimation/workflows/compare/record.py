"""The result of ``compare``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import special

from ...aliases import Array
from ...checking.posterior_sample import Origin
from ...errors import InputError
from ...verdict.record import Verdict

if TYPE_CHECKING:
    import xarray as xr

GOOD_K = 0.7
"""Above this Pareto shape, an observation's leave-one-out estimate cannot be trusted."""


class Score(NamedTuple):
    """Each observation's log predictive density when left out, and its Pareto shape."""

    pointwise: Array
    shapes: Array
    parameters: float

    @property
    def unreliable(self) -> int:
        return int((~(self.shapes <= GOOD_K)).sum())


@dataclass(frozen=True)
class Candidate:
    """One model. It has no ``score`` if the data are a single observation."""

    name: Any
    text: str
    origin: Origin
    verdict: Verdict | None
    score: Score | None
    log_evidence: float | None


@dataclass
class CompareResult:
    """The models, best first. ``draws`` are of the best."""

    candidates: list[Candidate]
    seed: int | None
    draws: "xr.DataTree | None" = field(default=None, repr=False)
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def ranking(cls, candidates: list[Candidate], seed: int | None) -> Self:
        """Sort by prediction, or by evidence where nothing can be left out."""
        keys: list[Any] = [
            c.score.pointwise.sum() if c.score else c.log_evidence for c in candidates
        ]
        if None in keys:
            raise InputError(
                "the data are a single observation, so none can be left out, and "
                f"{candidates[keys.index(None)].name} has no exact evidence under a proper prior"
            )
        return cls([candidates[at] for at in np.argsort(np.negative(keys), kind="stable")], seed)

    @property
    def status(self) -> str:
        """The worst verdict on draws that a score rests on, or else "done"."""
        origins = {each.origin for each in self.candidates}
        return next((each for each in ("disagree", "inconclusive") if each in origins), "done")

    @property
    def warnings(self) -> list[str]:
        """Every reason not to trust a score."""
        found = []
        for each in self.candidates:
            if each.origin in ("disagree", "inconclusive"):
                found.append(
                    f'The draws of {each.name} get "{each.origin}", so its score may be wrong. '
                    "Run check on it to see why."
                )
            if each.score and (count := each.score.unreliable):
                found.append(
                    f"In {each.name}, Pareto k̂ is above {GOOD_K} for {count:,} of "
                    f"{len(each.score.shapes):,} observations, so its score is unreliable, and "
                    "probably too high. Such observations sway the fit too much to be left out by "
                    "reweighting."
                )
        return found

    def rows(self) -> list[dict[str, Any]]:
        """Return the figures of each model. None marks one that does not exist."""
        evidences: list[Any] = [each.log_evidence for each in self.candidates]
        chances = [None] * len(evidences)
        if None not in evidences:
            chances = special.softmax(evidences).tolist()
        best, rows = self.candidates[0].score, []
        for each, chance in zip(self.candidates, chances, strict=True):
            names = ("elpd", "se", "elpd_diff", "dse", "p", "pareto_k", "unreliable")
            figures: tuple[Any, ...] = (None,) * len(names)
            if best and (own := each.score):
                sums = (*_total(own.pointwise), *_total(own.pointwise - best.pointwise))
                figures = (*sums, own.parameters, float(own.shapes.max()), own.unreliable)
            rows.append(
                {"name": each.name, **dict(zip(names, figures, strict=True))}
                | {"log_evidence": each.log_evidence, "probability": chance}
                | {"posterior_from": each.origin}
            )
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Return what ``result.json`` holds."""
        verdicts = [each.verdict for each in self.candidates]
        models = [
            row | {"verdict": None if verdict is None else verdict.to_dict()}
            for row, verdict in zip(self.rows(), verdicts, strict=True)
        ]
        more = {"seed": self.seed, "warnings": self.warnings, "left_out": self.left_out}
        return {"models": models, **more}


def _total(pointwise: Array) -> tuple[float, float]:
    """Return a sum over the observations, and its standard error."""
    return float(pointwise.sum()), float(np.sqrt(len(pointwise) * pointwise.var()))
