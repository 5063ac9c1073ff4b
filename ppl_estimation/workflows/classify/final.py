"""The classifier that predicts and is saved: one rule, fitted to every labelled row."""

from dataclasses import replace

import pandas as pd

from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, dumps, finish_fit
from ...estimators.classifier import GaussianClassifier
from ...estimators.gibbs import GibbsClassifier
from ...estimators.held_out import RULES, as_frame
from ...io.tables.options import ReadOptions
from ...progress import announce
from ...saving import Provenance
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
    missing, similar = list(options.missing), options.similar_labels
    return dumps(model, Provenance({"missing": missing, "similar_labels": similar}))


def saved_reading(provenance: Provenance, given: ReadOptions) -> ReadOptions:
    """Read cells as they were read in training, unless a flag says otherwise."""
    saved: dict = provenance.reading
    missing = tuple(saved.get("missing") or given.missing)
    return replace(
        given,
        missing=missing if given.missing == ReadOptions().missing else given.missing,
        similar_labels=given.similar_labels or saved.get("similar_labels"),
    )
