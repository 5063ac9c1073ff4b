"""The tables of ``estimate``."""

from collections.abc import Sequence

from ...aliases import Array
from ...workflows.estimate.record import EstimateResult, Fit
from ..numbers import MISSING, number
from ..page import Block, Table

MOST_ROWS = 300
_MOST_MATRIX_COLUMNS, _MOST_NAMED_COLUMNS = 20, 6


def groups_table(result: EstimateResult) -> Table:
    """List every group's rows, verdict and fit."""
    rows = [
        [
            str(fit.group),
            "not sampled" if fit.verdict is None else fit.verdict.status,
            fit.model_fit.status,
            f"{fit.rows_used:,}",
            f"{fit.rows_dropped:,}",
        ]
        for fit in result.fits
    ]
    header = [str(result.by), "Sampler", "Gaussian model", "Rows used", "Rows dropped"]
    return Table("Every group.", header, rows, text_columns=3)


def estimates_table(fit: Fit) -> Table:
    """Put ML, MAP and the posterior mean side by side, with EM where rows were left out."""
    by_kind = fit.estimates.by_kind
    kinds = {"ml": "ML", "map": "MAP"} | ({"em": "ML by EM, all rows"} if by_kind["em"] else {})
    rows = []
    for parameter in fit.parameters[:MOST_ROWS]:
        ml, mode, *em = (by_kind[kind].get(parameter.name) for kind in kinds)
        values = [ml, mode, parameter.exact.mean, *em]
        rows.append([parameter.name, *(number(value, parameter.exact.scale) for value in values)])
    ml_title, map_title, *em_title = kinds.values()
    header = ["Parameter", ml_title, map_title, "Bayes (posterior mean)", *em_title]
    missing = any(MISSING in row[1:] for row in rows)
    return Table(
        "Point estimates." + f" {MISSING} marks one that does not exist." * missing, header, rows
    )


def matrix_tables(fit: Fit, columns: Sequence[str]) -> list[Block]:
    """Show the covariance and the correlation of the complete rows."""
    covariance, correlation = fit.estimates.covariance, fit.estimates.correlation
    if covariance is None or len(columns) == 1:
        return []
    if len(columns) > _MOST_MATRIX_COLUMNS:
        scope = f"the first {_MOST_MATRIX_COLUMNS} columns; result.json has all"
    else:
        scope = "the complete rows"
    names = columns[:_MOST_MATRIX_COLUMNS]
    style = "z.3g" if len(names) > _MOST_NAMED_COLUMNS else "z.5g"
    blocks: list[Block] = [
        _matrix(f"Covariance (ML, divisor n) of {scope}.", covariance, names, style)
    ]
    if correlation is None:
        return [*blocks, "A column is constant, so there is no correlation matrix."]
    return [*blocks, _matrix("Correlation.", correlation, names, "z.2f")]


def _matrix(caption: str, matrix: Array, names: Sequence[str], style: str) -> Table:
    """Show the lower triangle. Many columns are headed by the numbers of their rows."""
    header, labels = list(names), list(names)
    if len(names) > _MOST_NAMED_COLUMNS:
        header = [str(index + 1) for index in range(len(names))]
        labels = [f"{index}. {name}" for index, name in zip(header, names, strict=True)]
    rows = [
        [label, *(format(matrix[i, j], style) if j <= i else "" for j in range(len(names)))]
        for i, label in enumerate(labels)
    ]
    return Table(caption, ["", *header], rows)
