"""Compare the ML, MAP, Bayes and Gibbs rules on a table, and classify another."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, finish_fit
from ...estimators.classifier import GaussianClassifier
from ...estimators.error_curves import feature_curve, learning_curve
from ...estimators.gibbs import GibbsClassifier
from ...estimators.held_out import RULES, Labelled, as_frame
from ...estimators.inputs import with_reading
from ...gaussian.shapes import get_shape
from ...io.tables.table import Table
from ...names import listed
from ...progress import announce
from ..result import collected_warnings, split_notes
from .effort import plan
from .predictions import ClassifiedRows, predict
from .record import ClassifyResult
from .sample import Features, LabelledSample, TooManyLevels, choose_features, read_sample
from .scoring import averaged, cross_validate, gibbs_spread
from .views import halves, view_of

_FEATURE_CURVE_ROWS = 10
"""For each class. With so few, one more feature can do more harm than good."""


@dataclass(frozen=True)
class ClassifySettings:
    """The options of the command, under the same names."""

    label: str
    columns: Sequence[str] | None
    covariance: str
    rule: str
    save: Path | None
    max_rows: int | None
    seed: int


def study_classes(
    table: Table, new: tuple[Any, Path] | None, settings: ClassifySettings
) -> tuple[ClassifyResult, BaseClassifier | None, ClassifiedRows | None]:
    """Compare the rules on the table or a sample of it, and fit one of them if it is wanted.

    ``new`` is a table to classify, and a scratch folder for the predictions.
    """
    covariance = get_shape(settings.covariance).name
    chosen = _unfitted(settings.rule, covariance, settings.seed)
    features, sample, rng = _read(table, settings)
    selection, data, effort = features.selection, sample.data, plan(sample.data)
    (n, dim), k = data.rows.shape, len(data.classes)
    with collected_warnings() as cautions:
        model = GaussianClassifier(covariance).fit(data.frame, data.labels)
        final = fit_final(chosen, features, sample) if new or settings.save else None
    if np.isnan(model.means_).all() and not model.category_posteriors_:
        raise InputError(f"no column can tell the classes apart: {'; '.join(cautions)}")
    # A fault in the new rows is found now, and not after the long work.
    written = None
    if new and final is not None:
        reading = table.options.for_new_rows()
        written = predict(final, selection.reading, new[0], reading, new[1])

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

    notes, flagged = split_notes([*selection.notes, *(written.notes if written else ())])
    result = ClassifyResult(
        source=table.name,
        label=selection.label or "",
        columns=selection.columns,
        categorical=[selection.columns[at] for at in data.levels],
        classes=data.classes.tolist(),
        class_rows=sample.class_rows,
        rows=sample.rows,
        rows_unlabelled=sample.unlabelled,
        rows_empty=sample.empty,
        rows_used=n,
        rows_incomplete=int(np.isnan(data.rows).any(axis=1).sum()),
        rows_scored=int(validation.confusion.sum()),
        rows_predicted=written.rows if written else None,
        rows_behind_predictions=None if final is None else int(final.class_counts_.sum()),
        rule=settings.rule,
        saved=None if settings.save is None else str(settings.save),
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
    return result, final, written


def _read(
    table: Table, settings: ClassifySettings
) -> tuple[Features, LabelledSample, np.random.Generator]:
    """Take the sample, and start again without any column that turns out to be of IDs."""
    too_varied: list[str] = []
    while True:
        rng = np.random.default_rng(settings.seed)
        features = choose_features(table, settings.label, settings.columns, too_varied)
        try:
            return features, read_sample(features, settings.max_rows, rng), rng
        except TooManyLevels as error:
            too_varied += error.args


def _lone_classes(data: Labelled) -> list[str]:
    lone = data.classes[np.bincount(data.codes) == 1].tolist()
    if not lone:
        return []
    return [f"a class of one row is learned from, but cannot be scored: {listed(lone)}"]


def _unfitted(rule: str, covariance: str, seed: int) -> BaseClassifier:
    """Return the classifier that ``--rule`` names."""
    if rule not in RULES:
        raise InputError(f"--rule must be one of {list(RULES)}, not {rule!r}")
    if rule == "gibbs":
        return GibbsClassifier(covariance, random_state=seed)
    return GaussianClassifier(covariance, rule)


def fit_final(model: BaseClassifier, features: Features, sample: LabelledSample) -> BaseClassifier:
    """Fit to the sample if it is the whole table or all that EM can afford, and else stream."""
    selection = features.selection
    if sample.is_whole or not sample.streams:
        model.partial_fit(sample.data.frame, sample.data.labels)
    else:
        announce(f"Fitting to all {sample.class_rows.sum():,} rows")
        levels, keeps = features.levels, selection.options.similar_labels == "keep"
        for values, labels in selection.batches():
            if labels is not None and (known := pd.notna(labels)).any():
                rows = as_frame(values[known], selection.columns, levels)
                model.partial_fit(rows, pd.Categorical(labels[known]) if keeps else labels[known])
    try:
        return with_reading(finish_fit(model), selection.reading)
    except InputError as error:
        raise InputError(
            str(error).replace("rule='bayes' or rule='map'", "another --rule")
        ) from None
