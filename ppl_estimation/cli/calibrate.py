"""The ``calibrate`` command."""

from typing import Annotated

import typer

from ..errors import InputError
from .check import ModelFile
from .running import DEFAULT_OUT, Json, Out, Outcome, Seed


def calibrate(
    model: ModelFile,
    replicates: Annotated[int, typer.Option(min=1, help="Data sets to simulate and fit.")] = 500,
    jobs: Annotated[int, typer.Option(min=1, help="Worker processes on this machine.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the fits over a Dask cluster.")
    ] = None,
    out: Out = DEFAULT_OUT,
    seed: Seed = 0,
    json: Json = False,
) -> Outcome:
    """Check a sampler on data simulated from the model itself."""
    if scheduler is not None and jobs > 1:
        raise InputError("give --jobs or --scheduler, not both")
    from ..io.model_file import run_model_file
    from ..output import Output

    output = Output(out, [model])
    with output.watching():
        defined = run_model_file(model)

    from ..reporting.calibrate import calibrate_page, calibrate_summary
    from ..workflows.calibrate import calibrate_file

    result = calibrate_file(
        model.name, defined, replicates=replicates, seed=seed, jobs=jobs, scheduler=scheduler
    )
    return Outcome(output, result, calibrate_page(result), calibrate_summary(result))
