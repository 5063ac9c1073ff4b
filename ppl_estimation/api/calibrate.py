"""``calibrate``, whose verdict can write its own report."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec

from ..checking import calibration
from ..output import Output
from ..verdict.record import with_source
from ..verdict.sbc import Calibration

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class _Source:
    verdict: Calibration
    name: str
    seed: int | None
    draws = None

    def write(self, folder: Path) -> None:
        from ..reporting.calibrate import calibrate_page
        from ..reporting.output import write_output
        from ..workflows.calibrate import CalibrateResult

        output = Output(folder)
        result = CalibrateResult.of(self.verdict, self.name, self.seed)
        write_output(output, result, calibrate_page(result))


def _reporting(work: Callable[Arguments, Calibration]) -> Callable[Arguments, Calibration]:
    @functools.wraps(work, assigned=("__name__", "__qualname__", "__doc__"))
    def run(*args: Arguments.args, **options: Arguments.kwargs) -> Calibration:
        verdict, seed = work(*args, **options), options.get("seed")
        name = getattr(args[0] if args else options["model"], "name", "") or "a model"
        return with_source(verdict, _Source(verdict, name, seed if isinstance(seed, int) else None))

    return run


calibrate = _reporting(calibration.calibrate)
