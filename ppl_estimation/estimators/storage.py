"""The saved format of a classifier: its arguments, its statistics, and whatever it has drawn.

The rule is made again from the statistics, as it is after ``partial_fit``.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..conjugate.family import Conjugate
from ..conjugate.operations import document
from ..conjugate.storage import SavedPosterior, restored_posterior
from ..errors import InputError
from ..gaussian.linalg import as_covariance
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import unchecked_stats
from ..saving import Count, Document, Schema
from ..validation import as_columns, as_finite
from .class_stats import ClassStats, Group
from .inputs import as_generator
from .levels import LevelCounts

_Label = str | bool | int | float
_Weight = Annotated[float, msgspec.Meta(gt=0, le=np.finfo(float).max.item())]
_Matrix = list[list[float]]


class _Pattern(Schema, frozen=True):
    present: tuple[Count, ...]
    n: _Weight
    mean: list[float]
    scatter: _Matrix


class _FirstRows(Schema, frozen=True):
    numbers: list[list[float | None]]
    levels: list[list[str | None]] | None
    weights: list[_Weight]


class _Class(Schema, frozen=True):
    patterns: list[_Pattern]
    without_numbers: Annotated[float, msgspec.Meta(ge=0, le=np.finfo(float).max.item())]
    first_rows: _FirstRows


class _Categorical(Schema, frozen=True):
    position: Count
    rows: Count
    counts: list[dict[str, _Weight]] | None


class _ByLabel(Schema, frozen=True):
    by_label: list[tuple[_Label, float]]


class _Parameters(Schema, frozen=True):
    covariance: str
    prior: str | SavedPosterior
    class_priors: list[float] | _ByLabel | None


class _GaussianParameters(_Parameters, frozen=True):
    rule: str
    ddof: float | int


class _GibbsParameters(_Parameters, frozen=True):
    sampler: str
    random_state: Annotated[int, msgspec.Meta(ge=0)] | Document | None
    draw: str
    n_draws: Count


class SavedDraw(Schema, frozen=True):
    """One draw of every class's parameters. A covariance is given by its diagonal blocks."""

    means: _Matrix
    covariances: list[list[_Matrix]]
    log_levels: list[_Matrix]


class SavedDraws(Schema, frozen=True):
    """The state of the generator, and the draws from each posterior that the rule averages."""

    generator: Document
    models: list[Annotated[list[SavedDraw], msgspec.Meta(min_length=1)]]


class SavedClassifier(Schema, frozen=True, tag_field="classifier"):
    """What both classifiers save. ``groups`` and each column's ``counts`` follow ``classes``."""

    parameters: _Parameters
    columns: tuple[str, ...] | None
    classes: list[_Label]
    label_type: str
    declared_type: str | None
    numeric_columns: Count
    diagonal: bool
    rows: Count
    empty_rows: Count
    categorical: list[_Categorical]
    groups: list[_Class | None]
    drawn: SavedDraws | None


class SavedGaussian(SavedClassifier, frozen=True, tag="GaussianClassifier"):
    """A saved ``GaussianClassifier``."""

    parameters: _GaussianParameters
    drawn: None


class SavedGibbs(SavedClassifier, frozen=True, tag="GibbsClassifier"):
    """A saved ``GibbsClassifier``."""

    parameters: _GibbsParameters


def saved_parameters(parameters: Mapping[str, Any]) -> Document:
    """Encode a classifier's arguments."""
    found = dict(parameters)
    if isinstance(found["prior"], Conjugate):
        found["prior"] = document(found["prior"])
    if hasattr(given := found["class_priors"], "items"):
        found["class_priors"] = {"by_label": list(given.items())}
    if not isinstance(seed := found.get("random_state"), int | np.integer | None):
        found["random_state"] = saved_generator(as_generator(seed))
    return found


def restored_parameters(saved: SavedClassifier) -> Document:
    """Decode a classifier's arguments."""
    found = msgspec.structs.asdict(saved.parameters)
    if isinstance(found["prior"], SavedPosterior):
        found["prior"] = restored_posterior(found["prior"])
    if isinstance(found["class_priors"], _ByLabel):
        found["class_priors"] = dict(found["class_priors"].by_label)
    if isinstance(found.get("random_state"), dict):
        found["random_state"] = restored_generator(found["random_state"])
    return found


def saved_generator(rng: np.random.Generator) -> Document:
    """Encode a generator's state. Its numbers are text, since other readers of JSON would round."""

    def spelt(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: spelt(item) for key, item in value.items()}
        return str(value) if isinstance(value, int) else value

    return spelt(rng.bit_generator.state)


def restored_generator(saved: Document) -> np.random.Generator:
    """Decode a generator's state, which NumPy checks."""

    def read(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return int(value) if isinstance(value, str) and value.isdigit() else value

    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits: Any = kinds[saved["bit_generator"]]()
    bits.state = read(saved)
    return np.random.Generator(bits)


def saved_stats(stats: ClassStats, labels: list[Any]) -> Document:
    """Encode the statistics of the classes, in the order of ``labels``."""
    for label in labels:
        if not isinstance(label, _Label):
            raise InputError(f"a label must be text or a number to be saved, not {label!r}")
    return {
        "classes": labels,
        "label_type": stats.label_type.str,
        "numeric_columns": stats.dim,
        "diagonal": stats.diagonal,
        "rows": stats.count,
        "empty_rows": stats.empty,
        "categorical": [_saved_levels(column, labels) for column in stats.levels],
        "groups": [_saved_class(stats.groups.get(label)) for label in labels],
    }


def _saved_levels(column: LevelCounts, labels: list[Any]) -> Document:
    counts = None if column.counts is None else [column.counts.get(each, {}) for each in labels]
    return {"position": column.position, "rows": column.rows, "counts": counts}


def _saved_class(group: Group | None) -> Document | None:
    if group is None:
        return None
    patterns = [
        {"present": pattern, "n": part.n, "mean": part.mean, "scatter": part.scatter}
        for pattern, part in group.stats.parts.items()
    ]
    first = {"numbers": group.rows, "levels": group.texts, "weights": group.weights}
    return {"patterns": patterns, "without_numbers": group.levels_only, "first_rows": first}


def restored_labels(saved: SavedClassifier, dtype: str) -> NDArray[Any]:
    """Decode the classes as an array of this type, which must hold them unchanged."""
    try:
        labels = np.array(saved.classes, np.dtype(dtype))
    except SyntaxError:
        raise InputError(f"there is no type {dtype!r}") from None
    if len(set(saved.classes)) < len(saved.classes):
        raise InputError("a class appears twice")
    if labels.tolist() != sorted(saved.classes):
        raise InputError(f"the classes are out of order, or are not of the type {dtype!r}")
    return labels


def restored_stats(saved: SavedClassifier) -> ClassStats:
    """Decode the statistics of the classes, and refuse parts that do not fit together."""
    labels, dim = saved.classes, saved.numeric_columns
    width = dim + len(saved.categorical)
    names = as_columns(saved.columns, width)
    kept = [row for each in saved.groups if each for row in each.first_rows.numbers]
    if any(len(row) != dim for row in kept) or (dim and not kept and saved.rows > saved.empty_rows):
        raise InputError(f"the rows do not have {dim} numeric column(s)")
    positions = [column.position for column in saved.categorical]
    if positions != sorted(set(positions)) or any(at >= width for at in positions):
        raise InputError("the positions of the categorical columns are wrong")
    numeric = [at for at in range(width) if at not in positions]
    levels = tuple(
        LevelCounts(
            each.position,
            names[each.position] if names else None,
            None if each.counts is None else dict(zip(labels, each.counts, strict=True)),
            each.rows,
        )
        for each in saved.categorical
    )
    columns = tuple(names[at] if names else str(at) for at in numeric) if names or levels else None
    groups = {
        label: _restored_class(group, dim, columns, len(levels))
        for label, group in zip(labels, saved.groups, strict=True)
        if group is not None
    }
    if saved.declared_type is None:
        restored_labels(saved, saved.label_type)
        if len(groups) < len(labels):
            raise InputError("a class has no statistics")
    kind = np.dtype(saved.label_type)
    return ClassStats(
        groups, dim, columns, kind, saved.diagonal, saved.rows, saved.empty_rows, levels
    )


def _restored_class(saved: _Class, dim: int, columns: Any, categorical: int) -> Group:
    parts = {}
    for part in saved.patterns:
        pattern, size = part.present, len(part.present)
        if not pattern or list(pattern) != sorted(set(pattern)) or pattern[-1] >= dim:
            raise InputError(f"there is no pattern of columns {list(pattern)}")
        scatter = as_covariance(part.scatter, "scatter", size, singular_ok=True)
        parts[pattern] = unchecked_stats(part.n, as_finite(part.mean, "mean", (size,)), scatter)
    if len(parts) < len(saved.patterns) or not (parts or saved.without_numbers):
        raise InputError("a class has no rows, or has a pattern of columns twice")
    first = saved.first_rows
    weights = np.array(first.weights, dtype=float)
    rows = np.array(first.numbers, dtype=float).reshape(len(weights), dim)
    if np.isinf(rows).any():
        raise InputError("a row has an infinite cell")
    texts = None
    if categorical:
        texts = np.array(first.levels, dtype=object).reshape(len(weights), categorical)
    return Group(PatternStats(dim, parts, columns), rows, weights, texts, saved.without_numbers)
