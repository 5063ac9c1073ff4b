"""Labels and probabilities for the rows of another table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...estimators.base_classifier import finish_fit
from ...estimators.classifier import GaussianClassifier
from ...io.tables.selection import Selection


class Lines(NamedTuple):
    """A line for each row of a table. The lines must be read while the table is open."""

    header: list[str]
    lines: Iterable[Sequence[Any]]


def fit_to_all(selection: Selection, covariance: str) -> GaussianClassifier:
    """Stream every labelled row into the Bayes rule."""
    model = GaussianClassifier(covariance)
    for values, labels in selection.batches():
        if labels is not None and (labelled := pd.notna(labels)).any():
            model.partial_fit(
                pd.DataFrame(values[labelled], columns=selection.columns), labels[labelled]
            )
    return finish_fit(model)


def predictions(model: GaussianClassifier, new: Selection) -> Lines:
    """Classify ``new``, which has the model's columns in order, a batch at a time."""

    def lines() -> Iterator[Sequence[Any]]:
        row = 0
        for values, _ in new.batches():
            if not len(values):
                continue
            shares = model.predict_proba(pd.DataFrame(values, columns=model.feature_names_in_))
            # A row with no values has only the classes' frequencies, and gets no label.
            labels = model.classes_[shares.argmax(axis=1)]
            labels[np.isnan(values).all(axis=1)] = None
            for label, each in zip(labels, shares, strict=True):
                row += 1
                yield row, label, *each.tolist()

    return Lines(["row", "label", *(f"probability_{name}" for name in model.classes_)], lines())
