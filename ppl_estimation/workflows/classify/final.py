"""The classifier that predicts and is saved: one rule, fitted to every labelled row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, finish_fit
from ...estimators.classifier import GaussianClassifier
from ...estimators.gibbs import GibbsClassifier
from ...estimators.held_out import RULES, as_frame
from ...estimators.storage import dumps
from ...io.tables.options import ReadOptions
from ...progress import announce
from .columns import Features
from .sample import Sample


def unfitted(rule: str, covariance: str, seed: int) -> BaseClassifier:
    """Return the classifier that ``--rule`` names."""
    if rule not in RULES:
        raise InputError(f"--rule must be one of {list(RULES)}, not {rule!r}")
    if rule == "gibbs":
        return GibbsClassifier(covariance, random_state=seed)
    return GaussianClassifier(covariance, rule)


def fit_final(model: BaseClassifier, features: Features, sample: Sample) -> BaseClassifier:
    """Fit to the sample if it is the whole table or all that EM can afford, and else stream."""
    selection = features.selection
    if sample.is_whole or not sample.streams:
        model.partial_fit(sample.data.frame, sample.data.labels)
    else:
        announce(f"Fitting to all {sample.class_rows.sum():,} rows")
        levels = features.levels
        for values, labels in selection.batches():
            if labels is not None and (known := pd.notna(labels)).any():
                model.partial_fit(as_frame(values[known], selection.columns, levels), labels[known])
    try:
        return finish_fit(model)
    except InputError as error:
        raise InputError(
            str(error).replace("rule='bayes' or rule='map'", "another --rule")
        ) from None


def saved_text(model: BaseClassifier, options: ReadOptions) -> str:
    """Return the classifier's file, with the flags that say what a cell means."""
    reading = {"missing": options.missing, "similar_labels": options.similar_labels}
    return dumps(model, reading=reading)


def saved_reading(content: Mapping[str, Any], given: ReadOptions) -> ReadOptions:
    """Read cells as they were read in training, unless a flag says otherwise."""
    try:
        saved = content.get("reading") or {}
        missing = tuple(map(str, saved.get("missing", given.missing)))
    except (AttributeError, TypeError) as error:
        raise InputError(f"the classifier's reading options are damaged: {error}") from error
    return replace(
        given,
        missing=missing if given.missing == ReadOptions().missing else given.missing,
        similar_labels=given.similar_labels or saved.get("similar_labels"),
    )
