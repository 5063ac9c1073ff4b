"""The classifier that predicts and is saved: one rule, fitted to every labelled row."""

import pandas as pd

from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, finish_fit
from ...estimators.classifier import GaussianClassifier
from ...estimators.gibbs import GibbsClassifier
from ...estimators.held_out import RULES, as_frame
from ...estimators.inputs import with_reading
from ...progress import announce
from .columns import Features
from .sample import LabelledSample


def unfitted(rule: str, covariance: str, seed: int) -> BaseClassifier:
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
        levels = features.levels
        for values, labels in selection.batches():
            if labels is not None and (known := pd.notna(labels)).any():
                model.partial_fit(as_frame(values[known], selection.columns, levels), labels[known])
    try:
        return with_reading(finish_fit(model), selection.reading)
    except InputError as error:
        raise InputError(
            str(error).replace("rule='bayes' or rule='map'", "another --rule")
        ) from None
