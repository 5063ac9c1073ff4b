"""The ``mixture`` command."""

from enum import StrEnum
from typing import Annotated

import typer

from ..io.tables.options import ReadOptions
from .reading import reads_tables
from .running import DEFAULT_OUT, Columns, Json, Out, Outcome, Seed, split_names


class _Covariance(StrEnum):
    full = "full"
    shared = "shared"
    diagonal = "diagonal"


class _Rule(StrEnum):
    auto = "auto"
    ml = "ml"
    map = "map"


@reads_tables
def mixture(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Files, globs, or - for standard input.")
    ],
    columns: Columns = None,
    components: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="How many components or states. Default: by BIC."),
    ] = None,
    covariance: Annotated[
        _Covariance, typer.Option(help="The covariances' shape.")
    ] = _Covariance.full,
    rule: Annotated[_Rule, typer.Option(help="auto: ML, or MAP where ML collapses.")] = _Rule.auto,
    time_series: Annotated[
        bool, typer.Option("--time-series", help="Rows are in time order: fit a Markov model.")
    ] = False,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Names the steps of a time series.")
    ] = None,
    sequence: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Says which series each row is part of.")
    ] = None,
    max_rows: Annotated[
        int,
        typer.Option(
            min=2, metavar="N", help="Fit to a sample of this size, or to a series' first N rows."
        ),
    ] = 20_000,
    out: Out = DEFAULT_OUT,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: ReadOptions,
) -> Outcome:
    """Find the Gaussian components of a table, or the hidden states of a time series.

    Each row's membership is written to memberships.csv.
    """
    from ..output import MEMBERSHIPS, Output

    output = Output(out, [data], {MEMBERSHIPS: True})

    from ..io.tables.table import open_table
    from ..io.tables.writing import csv_content
    from ..reporting.mixture.page import mixture_page, mixture_summary
    from ..workflows.mixture.run import MixtureSettings, study_mixture

    settings = MixtureSettings(
        columns=split_names(columns),
        components=components,
        covariance=covariance.value,
        rule=rule.value,
        time_series=time_series,
        sequence=sequence,
        time=time,
        max_rows=max_rows,
        seed=seed,
    )
    # The table is read again as the memberships are written, so it stays open until the end.
    table = context.with_resource(open_table(output.to_read(data), reading))
    result, memberships = study_mixture(table, settings)
    extra = {out / MEMBERSHIPS: csv_content(*memberships)}
    return Outcome(output, result, mixture_page(result), mixture_summary(result), extra)
