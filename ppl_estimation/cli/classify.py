"""The ``classify`` and ``predict`` commands."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from ..io.tables.options import ReadOptions
from .reading import reads_tables
from .running import DEFAULT_OUT, Json, Out, Outcome, Seed, split_names


@reads_tables
def classify(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Tables, globs, or - for standard input.")
    ],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="Holds the class of each row.")],
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Columns to use; quote one with a comma. Default: all but IDs and free text.",
        ),
    ] = None,
    predict: Annotated[
        str | None,
        typer.Option(metavar="NEW", help="Classify this table's rows, into predictions.csv."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the classifier, for predict.")
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="bayes|gibbs|map|ml", help="The rule to predict by, and to save.")
    ] = "bayes",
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
    """Compare classifiers under the ML, MAP, Bayes and Gibbs rules.

    NEW is read with the same options as DATA, but for --last-row. Its columns are found by name.
    """
    from ..output import PREDICTIONS, Output, SaveTarget
    from ..saving import CLASSIFIER

    fit = None if save is None else SaveTarget(save, CLASSIFIER)
    output = Output(out, [data, predict], {PREDICTIONS: predict is not None}, fit)

    from ..estimators.base_classifier import dumps
    from ..files import Content
    from ..io.tables.table import open_table
    from ..reporting.classify.page import classify_page, classify_summary
    from ..workflows.classify.run import ClassifySettings, study_classes

    settings = ClassifySettings(label, split_names(columns), covariance, rule, save, max_rows, seed)
    new = None
    if predict is not None:
        new = output.to_read(predict), Path(context.with_resource(TemporaryDirectory()))
    with open_table(output.to_read(data), reading) as table:
        result, model, written = study_classes(table, new, settings)
    extra: dict[Path, Content] = {out / PREDICTIONS: written.write} if written else {}
    if save is not None and model is not None:
        extra[save] = dumps(model)
    return Outcome(output, result, classify_page(result), classify_summary(result), extra)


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
