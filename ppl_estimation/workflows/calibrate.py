"""Simulation-based calibration of the model in a file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from ..aliases import Array
from ..checking.calibration import run_calibration
from ..io.cluster import connect
from ..verdict.sbc import GRID, Calibration, RankSummary, band, summarise_ranks


@dataclass(frozen=True)
class CalibrateResult:
    """A calibration, with each quantity's departure from uniform ranks, worst first."""

    name: str
    seed: int | None
    verdict: Calibration
    quantities: list[RankSummary]
    grid: Array
    band: tuple[Array, Array]
    draws = None

    @classmethod
    def of(cls, verdict: Calibration, name: str, seed: int | None = None) -> "CalibrateResult":
        """Work out all that a report shows."""
        used = verdict.diagnostics["replicates"] - len(verdict.failures)
        limits = band(max(used, 1), len(verdict.ranks), verdict.alpha)
        return cls(name, seed, verdict, summarise_ranks(verdict.ranks), GRID, limits)

    @property
    def status(self) -> str:
        return self.verdict.status

    def to_dict(self) -> dict[str, Any]:
        verdict = self.verdict.to_dict()
        ranks, failures = verdict.pop("ranks"), verdict.pop("failures")
        return {
            "basis": self.verdict.basis,
            "model": self.name,
            "seed": self.seed,
            "verdict": verdict,
            "quantities": [
                {
                    "name": each.label,
                    "shift": each.shift,
                    "spread": each.spread,
                    "p_value": np.min(each.p_values),
                    "ranks": ranks[each.label],
                }
                for each in self.quantities
            ],
            "failures": [{"replicate": index, "reason": why} for index, why in failures.items()],
        }


def calibrate_file(
    name: str,
    names: Mapping[str, Any],
    *,
    replicates: int,
    seed: int,
    jobs: int,
    scheduler: str | None,
) -> CalibrateResult:
    """Calibrate a file's ``model``, with its ``rows`` and ``sampler`` if it defines them."""
    # In a file with a pm.Model, `rows` is likely to be a name for something else.
    rows = None if hasattr(names["model"], "free_RVs") else names.get("rows")
    with _workers(jobs, scheduler):
        verdict = run_calibration(names["model"], rows, names.get("sampler"), replicates, seed)
    return CalibrateResult.of(verdict, name, seed)


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[None]:
    """Point joblib at local processes, or at every worker of a Dask cluster."""
    if scheduler is None:
        with joblib.parallel_config(n_jobs=jobs):
            yield
    else:
        with connect(scheduler) as client, joblib.parallel_config("dask", n_jobs=-1, client=client):
            yield
