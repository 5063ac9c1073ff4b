"""The ``predict`` command: a saved classifier, applied to a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...estimators.base_classifier import inputs_of
from ...io.tables.options import ReadOptions
from ...io.tables.table import open_table
from ...loading import load_classifier
from ..cautions import collected_warnings, split_notes
from .final import saved_reading
from .predictions import Predictions, predict


@dataclass(frozen=True)
class PredictResult:
    """What was predicted. Each field is a key of the JSON."""

    classifier: str
    source: str
    rule: str
    covariance: str
    columns: list[str]
    classes: list[Any]
    class_rows: list[float]
    class_predictions: list[int]
    rows_predicted: int
    rows_empty: int
    notes: list[str]
    warnings: list[str]

    status = "done"
    draws = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def predict_saved(
    path: Path, new: Sequence[str], reading: ReadOptions, scratch: Path
) -> tuple[PredictResult, Predictions]:
    """Classify the tables ``new`` by the classifier saved at ``path``."""
    model, provenance = load_classifier(path)
    with (
        collected_warnings() as cautions,
        open_table(new, saved_reading(provenance, reading)) as table,
    ):
        written = predict(model, table, scratch)
    inputs, classes = inputs_of(model), model.classes_.tolist()
    notes, flagged = split_notes(written.notes)
    result = PredictResult(
        classifier=str(path),
        source=table.name,
        rule=getattr(model, "rule", "gibbs"),
        covariance=model.covariance,
        columns=[inputs.columns[at] for at in inputs.used],
        classes=classes,
        class_rows=model.class_counts_.tolist(),
        class_predictions=[written.by_class[label] for label in classes],
        rows_predicted=written.rows,
        rows_empty=written.by_class[None],
        notes=notes,
        warnings=[*flagged, *cautions],
    )
    return result, written
