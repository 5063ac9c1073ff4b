"""The ``predict`` command."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from ..io.tables.options import ReadOptions
from .reading import reads_tables
from .running import DEFAULT_OUT, Json, Out, Outcome


@reads_tables
def predict(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From classify --save, or save().")],
    new: Annotated[
        list[str], typer.Argument(metavar="NEW...", help="Tables, globs, or - for standard input.")
    ],
    out: Out = DEFAULT_OUT,
    json: Json = False,
    *,
    reading: ReadOptions,
) -> Outcome:
    """Classify a table's rows with a saved classifier, into predictions.csv.

    Columns are found by name. Cells mean what they did in training, unless a flag says otherwise.
    """
    from ..output import PREDICTIONS, Output

    output = Output(out, [file, new], {PREDICTIONS: True})

    from ..reporting.classify.predicted import predict_page, predict_summary
    from ..workflows.classify.predictions import predict_saved

    scratch = Path(context.with_resource(TemporaryDirectory()))
    result, written = predict_saved(file, output.to_read(new), reading, scratch)
    extra = {out / PREDICTIONS: written.write}
    return Outcome(output, result, predict_page(result), predict_summary(result), extra)
