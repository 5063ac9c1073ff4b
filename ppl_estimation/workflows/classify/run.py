"""Compare the ML, MAP, Bayes and Gibbs rules on a table, and classify another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ...estimators.classifier import GaussianClassifier
from ...estimators.error_curves import feature_curve, learning_curve
from ...estimators.held_out import Labelled
from ...gaussian.shapes import get_shape
from ...io.tables.cells import listed
from ...io.tables.table import Table
from ...progress import announce
from ..cautions import collected_warnings, split_notes
from .effort import plan
from .predictions import Lines, fit_to_all, predictions
from .record import ClassifyResult
from .sample import read_sample
from .scoring import averaged, cross_validate, gibbs_spread
from .views import halves, view_of

_FEATURE_CURVE_ROWS = 10
"""For each class. With so few, one more feature can do more harm than good."""


@dataclass(frozen=True)
class Settings:
    """The options of the command, under the same names."""

    label: str
    columns: Sequence[str] | None
    covariance: str
    max_rows: int | None
    seed: int


def study_classes(
    table: Table, new_table: Table | None, settings: Settings
) -> tuple[ClassifyResult, Lines | None]:
    """Compare the rules on the table or a sample of it, and classify the rows of ``new_table``."""
    covariance, rng = get_shape(settings.covariance).name, np.random.default_rng(settings.seed)
    selection = table.select(settings.columns, label=settings.label)
    new = new_table.select(selection.columns) if new_table else None
    sample = read_sample(selection, settings.max_rows, rng)
    # A fault in the new rows is found now, and not after the long work.
    predicted = sum(len(batch.values) for batch in new.batches()) if new else None

    data, effort = sample.data, plan(sample.data)
    (n, dim), k = data.rows.shape, len(data.classes)
    with collected_warnings() as cautions:
        model = final = GaussianClassifier(covariance).fit(data.frame, data.labels)
        if new and not sample.is_whole and sample.streams:
            announce(f"Fitting to all {sample.class_rows.sum():,} rows")
            final = fit_to_all(selection, covariance)
    if np.isnan(model.means_).all():
        raise InputError(f"no column can tell the classes apart: {'; '.join(cautions)}")

    announce(f"Comparing the rules on {n:,} rows of {k:,} classes")
    # Further warnings would be of parts of the rows, and not of the user's data.
    with collected_warnings():
        validation = cross_validate(data, covariance, effort, rng)
        train, test = halves(data)
        gibbs = gibbs_spread(train, test, covariance, effort.draws, rng)
        view = view_of(data, model, rng)
        options: dict[str, Any] = {"covariance": covariance, "repeats": effort.repeats, "seed": rng}
        by_rows = averaged(learning_curve(data.frame, data.labels, **options))
        few, by_features = min(_FEATURE_CURVE_ROWS * k, len(train.codes)), None
        if dim > 1:
            by_features = averaged(
                feature_curve(data.frame, data.labels, few, rank=True, **options)
            )

    notes, flagged = split_notes([*selection.notes, *(new.notes if new else ())])
    result = ClassifyResult(
        source=table.name,
        label=selection.label or "",
        columns=selection.columns,
        classes=data.classes.tolist(),
        class_rows=sample.class_rows,
        rows=sample.rows,
        rows_unlabelled=sample.unlabelled,
        rows_empty=sample.empty,
        rows_used=n,
        rows_incomplete=int(np.isnan(data.rows).any(axis=1).sum()),
        rows_scored=int(validation.confusion.sum()),
        rows_predicted=predicted,
        rows_behind_predictions=int(final.class_counts_.sum()) if new else None,
        covariance=covariance,
        folds=effort.folds,
        rules=validation.rules,
        not_fitted=validation.not_fitted,
        confusion=validation.confusion,
        gibbs=gibbs,
        learning_curve=by_rows,
        feature_curve=by_features,
        feature_curve_rows=few if by_features else None,
        notes=notes,
        warnings=[*flagged, *sample.warnings, *cautions, *_lone_classes(data)],
        seed=settings.seed,
        view=view,
    )
    return result, predictions(final, new) if new else None


def _lone_classes(data: Labelled) -> list[str]:
    lone = data.classes[np.bincount(data.codes) == 1].tolist()
    return [f"a class of one row is learned from, but cannot be scored: {listed(lone)}"] * bool(
        lone
    )
