"""The page and the terminal text of the ``predict`` command."""

from ...workflows.classify.predictions import PredictResult
from ..page import Block, Callout, Page, Section, TextTable, count, take_care

NAMES = {"ml": "ML", "map": "MAP", "bayes": "Bayes", "gibbs": "Gibbs"}
LISTED = 20
"""As many lines as are read at a glance. ``result.json`` has the rest."""


def predict_summary(result: PredictResult) -> list[Block]:
    """Say what was predicted, beside the classes' shares in training."""
    trained = sum(result.class_rows)
    text = (
        f"They were classified by the {NAMES[result.rule]} rule in {result.classifier}, which was "
        f"fitted to {trained:,.10g} rows."
    )
    if result.rows_empty:
        text += f" No label was given to {count(result.rows_empty, 'row')} with no values."
    counts = zip(result.classes, result.class_predictions, result.class_rows, strict=True)
    rows = [
        [str(name), f"{n:,}", f"{n / result.rows_predicted:.1%}", f"{before / trained:.1%}"]
        for name, n, before in sorted(counts, key=lambda each: -each[1])[:LISTED]
    ]
    caption = "The commonest predictions" if result.classes[LISTED:] else "The predictions"
    return [
        Callout("note", f"predictions.csv has {count(result.rows_predicted, 'row')}", text),
        *take_care(result.warnings),
        TextTable(caption, ["Class", "Rows", "Share", "In training"], rows),
        *result.notes,
    ]


def predict_page(result: PredictResult) -> Page:
    """Lay out the report."""
    blocks = [*predict_summary(result), f"Columns used: {', '.join(result.columns)}."]
    return Page("Predictions", result.source, [Section("Result", blocks)])
