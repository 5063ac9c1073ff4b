"""The ``compare`` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .running import DEFAULT_OUT, Json, Out, Outcome, Seed


def compare(
    models: Annotated[
        list[Path],
        typer.Argument(metavar="A.py B.py ...", help="Each defines `model`, and is run as Python."),
    ],
    out: Out = DEFAULT_OUT,
    seed: Seed = 0,
    json: Json = False,
) -> Outcome:
    """Rank PyMC models of the same data by leave-one-out prediction, and by exact evidence."""
    if len({path.resolve() for path in models}) < max(len(models), 2):
        raise InputError("give two or more different model files to compare")
    from ..io.model_file import run_model_file
    from ..output import DRAWS, Output

    output = Output(out, models, {DRAWS: True})
    is_clear = len({path.stem for path in models}) == len(models)
    with output.watching():
        named = {p.stem if is_clear else str(p): run_model_file(p)["model"] for p in models}

    from ..reporting.compare import compare_page, compare_summary
    from ..workflows.compare import compare_models

    result = compare_models(named, seed, with_draws=True)
    return Outcome(output, result, compare_page(result), compare_summary(result))
