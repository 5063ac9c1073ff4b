"""The ``classify`` command."""

from dataclasses import replace
from typing import Annotated

import typer

from ..io.tables.options import ReadOptions
from .reading import reads_tables
from .running import DEFAULT_OUT, Columns, Json, Out, Outcome, Seed, require_free, split_names


@reads_tables
def classify(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Tables, globs, or - for standard input.")
    ],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="Holds the class of each row.")],
    columns: Columns = None,
    predict: Annotated[
        str | None,
        typer.Option(metavar="NEW", help="Classify this table's rows, into predictions.csv."),
    ] = None,
    covariance: Annotated[
        str, typer.Option(metavar="full|shared|diagonal", help="QDA, LDA or naive Bayes.")
    ] = "full",
    max_rows: Annotated[
        int | None,
        typer.Option(
            min=4, metavar="N", help="Compare the rules on a sample of this size. Default: 20,000."
        ),
    ] = None,
    out: Out = DEFAULT_OUT,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: ReadOptions,
) -> Outcome:
    """Compare Gaussian classifiers under the ML, MAP, Bayes and Gibbs rules.

    NEW is read with the same options as DATA, but for --last-row. Its columns are found by name.
    """
    from ..io.tables.spreadsheet import csv_content
    from ..io.tables.table import open_table
    from ..reporting.classify.page import classify_page, classify_summary
    from ..workflows.classify.run import Settings, study_classes

    target, new = out / "predictions.csv", None
    if predict is not None:
        require_free(target, out, [*data, predict])
        # It is read again as the predictions are written, so it stays open until the end.
        new = context.with_resource(open_table(predict, replace(reading, last_row=None)))
    settings = Settings(label, split_names(columns), covariance, max_rows, seed)
    with open_table(data, reading) as table:
        result, lines = study_classes(table, new, settings)
    extra = {target: csv_content(*lines)} if lines else None
    return Outcome(result, classify_page(result), classify_summary(result), extra)
