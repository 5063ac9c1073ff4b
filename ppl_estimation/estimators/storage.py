"""Saved classifiers: their arguments, their statistics, and whatever they have drawn.

The rule is made again from the statistics, as it is after ``partial_fit``.
"""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array
from ..conjugate.family import Conjugate
from ..conjugate.operations import altered, document, restored
from ..errors import EstimationWarning, InputError
from ..files import to_json
from ..gaussian.densities import Densities
from ..gaussian.linalg import as_covariance
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import unchecked_stats
from ..validation import as_columns, as_count, as_finite, as_positive
from .base_classifier import BaseClassifier, Fitted
from .class_stats import ClassStats, Group
from .classifier import GaussianClassifier
from .decision import Average, Mixed, Model, with_levels
from .gibbs import GibbsClassifier
from .inputs import as_generator, fitted_columns, record_columns
from .levels import LevelCounts
from .priors import Prior

FORMAT = "ppl-estimation-classifier"
FORMAT_VERSION = 1

Document = dict[str, Any]
_KINDS = {kind.__name__: kind for kind in (GaussianClassifier, GibbsClassifier)}


def dumps(model: BaseClassifier, **more: Any) -> str:
    """Return the text of a saved classifier, with any ``more`` keys that a command keeps there."""
    check_is_fitted(model)
    if _KINDS.get(type(model).__name__) is not type(model):
        raise InputError(f"only {' and '.join(_KINDS)} can be saved, not {type(model).__name__}")
    stats, labels = model._stats, model.classes_.tolist()
    for label in labels:
        if not isinstance(label, str | int | float):
            raise InputError(f"a label must be text or a number to be saved, not {label!r}")
    content = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "classifier": type(model).__name__,
        "parameters": _parameters(model),
        "columns": fitted_columns(model),
        "classes": labels,
        "label_type": stats.label_type.str,
        "declared_type": None if model._declared is None else model._declared.dtype.str,
        "numeric_columns": stats.dim,
        "diagonal": stats.diagonal,
        "rows": stats.count,
        "empty_rows": stats.empty,
        "categorical": [_level_counts(column, labels) for column in stats.levels],
        "groups": [_group(stats.groups[each]) if each in stats.groups else None for each in labels],
        "drawn": _drawn(model) if isinstance(model, GibbsClassifier) else None,
    }
    return to_json(content | more)


def _parameters(model: BaseClassifier) -> Document:
    found = model.get_params(deep=False)
    if isinstance(model.prior, Conjugate):
        found["prior"] = document(model.prior)
    if hasattr(given := found["class_priors"], "items"):
        found["class_priors"] = {"by_label": list(given.items())}
    if not isinstance(seed := found.get("random_state"), int | np.integer | None):
        found["random_state"] = _generator(as_generator(seed))
    return found


def _level_counts(column: LevelCounts, labels: list[Any]) -> Document:
    counts = None if column.counts is None else [column.counts.get(each, {}) for each in labels]
    return {"position": column.position, "rows": column.rows, "counts": counts}


def _group(group: Group) -> Document:
    patterns = [
        {"present": pattern, "n": part.n, "mean": part.mean, "scatter": part.scatter}
        for pattern, part in group.stats.parts.items()
    ]
    first = {"numbers": group.rows, "levels": group.texts, "weights": group.weights}
    return {"patterns": patterns, "without_numbers": group.bare, "first_rows": first}


def _generator(rng: np.random.Generator) -> Document:
    """Give a generator's state. Its numbers are text, since other readers of JSON would round."""

    def spelt(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: spelt(item) for key, item in value.items()}
        return str(value) if isinstance(value, int) else value

    return spelt(rng.bit_generator.state)


def _drawn(model: GibbsClassifier) -> Document | None:
    """Keep the draws themselves, which another NumPy or PyMC would not make again."""
    try:
        training, rule, sampler = model._fitted
    except InputError:
        return None

    def parameters(draw: Densities | Mixed) -> Document:
        numbers, tables = draw if isinstance(draw, Mixed) else (draw, [])
        is_diagonal = numbers.covs.ndim == 2
        blocks = numbers.covs[..., None, None] if is_diagonal else numbers.covs[:, None]
        owners = len(training.shape.tie(numbers.means))
        return {"means": numbers.means, "covariances": blocks[:owners], "log_levels": tables}

    models = rule.models if model.draw == "once" and isinstance(rule, Average) else []
    return {
        "generator": _generator(sampler.rng),
        "models": [[parameters(draw) for draw in each.members] for each in models],
    }


def from_document(content: Document) -> BaseClassifier:
    """Restore a classifier. Damage raises ``LookupError``, ``TypeError`` or ``ValueError``."""
    if content["classifier"] not in _KINDS:
        raise InputError(f"there is no classifier {content['classifier']!r}")
    model = _KINDS[content["classifier"]](**_restored_parameters(content["parameters"]))
    model._check_parameters()
    stats = _restored_stats(content)
    width = stats.dim + len(stats.levels)
    record_columns(model, width, as_columns(content["columns"], width), reset=True)
    declared = content["declared_type"]
    model._hold(stats, declared and np.array(content["classes"], declared))
    # The warnings were given when it was fitted. If its rows are too few, its first use says so.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimationWarning)
        if isinstance(model, GibbsClassifier) and content["drawn"]:
            model._fitted = _restored_draws(model, content["drawn"])
        with suppress(InputError):
            model._fitted  # noqa: B018
    return model


def _restored_parameters(saved: Document) -> Document:
    found = dict(saved)
    if isinstance(found["prior"], dict):
        found["prior"] = _restored_prior(found["prior"])
    if isinstance(found["class_priors"], dict):
        found["class_priors"] = dict(found["class_priors"]["by_label"])
    if isinstance(found.get("random_state"), dict):
        found["random_state"] = _restored_generator(found["random_state"])
    return found


def _restored_prior(saved: Document) -> Conjugate:
    families = {family.__name__: family for family in get_args(Prior) if family is not str}
    prior = restored(families[saved["family"]], **saved["parameters"])
    columns = as_columns(saved["columns"], prior.dim)
    return altered(prior, n=saved["n"], columns=columns, log_evidence=saved["log_evidence"])


def _restored_generator(saved: Document) -> np.random.Generator:
    def read(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return int(value) if isinstance(value, str) and value.isdigit() else value

    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits: Any = kinds[saved["bit_generator"]]()
    bits.state = read(saved)
    return np.random.Generator(bits)


def _restored_stats(content: Document) -> ClassStats:
    labels, dim = content["classes"], as_count(content["numeric_columns"], "numeric_columns", 0)
    width = dim + len(content["categorical"])
    names = as_columns(content["columns"], width)
    if len(set(labels)) < len(labels):
        raise InputError("a class appears twice")
    levels = tuple(_restored_levels(each, labels, names) for each in content["categorical"])
    numeric = sorted(set(range(width)) - {column.position for column in levels})
    if len(numeric) != dim:
        raise InputError("the positions of the categorical columns are wrong")
    columns = tuple(names[at] if names else str(at) for at in numeric) if names or levels else None
    groups = {
        label: _restored_group(group, dim, columns, len(levels))
        for label, group in zip(labels, content["groups"], strict=True)
        if group is not None
    }
    count, empty = (as_count(content[key], key, 0) for key in ("rows", "empty_rows"))
    kind, diagonal = np.dtype(content["label_type"]), bool(content["diagonal"])
    return ClassStats(groups, dim, columns, kind, diagonal, count, empty, levels)


def _restored_levels(saved: Document, labels: list[Any], names: Any) -> LevelCounts:
    at, counts = as_count(saved["position"], "position", 0), saved["counts"]
    if counts is not None:
        counts = {
            label: {level: as_positive(n, "a count") for level, n in dict(own).items()}
            for label, own in zip(labels, counts, strict=True)
        }
    return LevelCounts(at, names and names[at], counts, as_count(saved["rows"], "rows", 0))


def _restored_group(saved: Document, dim: int, columns: Any, categorical: int) -> Group:
    parts = {}
    for part in saved["patterns"]:
        pattern, size = tuple(part["present"]), len(part["present"])
        if not pattern or list(pattern) != [at for at in range(dim) if at in {*pattern}]:
            raise InputError(f"there is no pattern of columns {list(pattern)}")
        scatter = as_covariance(part["scatter"], "scatter", size, singular_ok=True)
        mean = as_finite(part["mean"], "mean", (size,))
        parts[pattern] = unchecked_stats(as_positive(part["n"], "n"), mean, scatter)
    first = saved["first_rows"]
    weights = np.array([as_positive(weight, "a weight") for weight in first["weights"]])
    rows = np.array(first["numbers"], dtype=float).reshape(len(weights), dim)
    if np.isinf(rows).any():
        raise InputError("a row has an infinite cell")
    texts: NDArray[np.object_] | None = None
    if categorical:
        texts = np.array(first["levels"], dtype=object).reshape(len(weights), categorical)
    bare = saved["without_numbers"] and as_positive(saved["without_numbers"], "without_numbers")
    return Group(PatternStats(dim, parts, columns), rows, weights, texts, float(bare))


def _restored_draws(model: GibbsClassifier, saved: Document) -> Fitted:
    training, sampler = model._sampler(model._training(), _restored_generator(saved["generator"]))
    if not saved["models"]:
        return Fitted(training, model._rule(sampler), sampler)
    means, blocks = sampler.weighted[0].posterior.mode()

    def like(values: Any, example: Array, name: str) -> Array:
        return as_finite(values, name, example.shape) if example.size else example

    def densities(draw: Document) -> Densities | Mixed:
        pairs = zip(draw["log_levels"], training.categories, strict=True)
        tables = [like(table, category.counts, "log_levels") for table, category in pairs]
        own = like(draw["means"], means, "means"), like(draw["covariances"], blocks, "covariances")
        np.linalg.cholesky(own[1])
        return with_levels(training.shape.densities(*own), tables)

    total = sum(map(len, saved["models"]))
    models = [Model(len(draws) / total, [*map(densities, draws)]) for draws in saved["models"]]
    return Fitted(training, Average(models, sampler.discount), sampler)
