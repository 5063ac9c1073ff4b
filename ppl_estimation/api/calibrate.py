"""``calibrate``, whose verdict can write its own report."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..checking.calibration import run_calibration
from ..checking.calibration.replicates import Sampler
from ..output import Output
from ..verdict.sbc import Calibration


def calibrate(
    model: Any,
    *,
    rows: Any = None,
    sampler: Sampler | None = None,
    replicates: int = 500,
    alpha: float = 0.01,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Calibration:
    """Fit many data sets simulated from a model, and test whether the fits find the truth.

    Every scalar is tested, and so is the log-likelihood, which exposes a sampler that ignores
    some or all of the data. At Ctrl-C, the replicates that are done are judged, with a note.

    Parameters
    ----------
    model : pm.Model, or a proper prior of one of the conjugate families
        A model needs proper priors and no potentials. Its observed values give only their shape.
    rows : int or array, optional
        For a family: the number of rows to simulate (20 by default), or a regression's matrix X.
    sampler : callable, optional
        ``sampler(data, seed)`` returns draws in any form that ``validate`` takes. ``data`` is
        {observed variable: array}, or what a family's ``update`` takes. By default it is NUTS,
        compiled once, with PyMC's own step methods for discrete variables.
    replicates : int
        The number of data sets.
    alpha : float
        The greatest chance that a right sampler gets "disagree".
    seed : int, optional
    n_jobs : int, optional
        The number of worker processes, as in joblib. It does not change the result.
    progress : bool
        Whether to report progress and the time left, on standard error.

    Returns
    -------
    Verdict
        With two more attributes: ``ranks``, {quantity: a number in (0, 1) for each replicate},
        and ``failures``, {replicate: the reason that its ranks are NaN}.

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018). Validating Bayesian inference algorithms
    with simulation-based calibration. arXiv:1804.06788.

    Modrák and others (2025). Simulation-based calibration checking for Bayesian computation: the
    choice of test quantities shapes sensitivity. Bayesian Analysis 20, 461–488.

    Examples
    --------
    >>> from ppl_estimation import NormalMean
    >>> prior = NormalMean(mean=0, sd=1, noise_sd=1)
    >>> def ignores_the_data(x, seed):
    ...     return {"mu": prior.sample(200, seed)["mu"][None]}
    >>> verdict = calibrate(prior, sampler=ignores_the_data, replicates=60, seed=0, progress=False)
    >>> verdict.status, verdict.findings[0].variables
    ('disagree', ('log-likelihood',))
    """
    verdict = run_calibration(model, rows, sampler, replicates, seed, alpha, n_jobs, progress)
    name = getattr(model, "name", "") or "a model"
    return CalibrateVerdict(
        **vars(verdict), model_name=name, seed=None if seed is None else int(seed)
    )


@dataclass(frozen=True, eq=False, repr=False)
class CalibrateVerdict(Calibration):
    """A calibration, with what its report says of the run."""

    model_name: str = field(kw_only=True, compare=False)
    seed: int | None = field(kw_only=True, compare=False)

    def report(self, folder: str | os.PathLike[str] = "report") -> Path:
        from ..reporting.calibrate import calibrate_page
        from ..reporting.output import write_output
        from ..workflows.calibrate import CalibrateResult

        output = Output(Path(folder))
        result = CalibrateResult.of(self, self.model_name, self.seed)
        write_output(output, result, calibrate_page(result))
        return Path(folder, "report.html")
