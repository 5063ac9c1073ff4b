"""The record that the ``classify`` command makes."""

from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array, Columns, Mask

Counts = NDArray[np.intp]


@dataclass(frozen=True)
class Estimate:
    """A mean over held-out rows, and its 95% interval."""

    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Bin:
    """Rows that were given about the same probability, and the share of them that was right."""

    rows: float
    stated: float
    right: Estimate


@dataclass(frozen=True)
class RuleScore:
    """A rule under cross-validation. The excess is over the Bayes rule, on the same rows."""

    error: Estimate
    log_loss: Estimate
    excess_log_loss: Estimate
    calibration: list[Bin]


@dataclass(frozen=True)
class GibbsSpread:
    """The errors of single draws and of the Bayes rule, on one split of the rows."""

    training_rows: int
    held_out_rows: int
    errors: Array
    mean_error: float
    bayes_error: float
    label_error: float
    ratio: float


@dataclass(frozen=True)
class AveragedCurve:
    """Each rule's means over random splits. NaN where it could not be fitted to them all."""

    sizes: Counts
    repeats: int
    error: dict[str, Array]
    error_se: dict[str, Array]
    log_loss: dict[str, Array]
    log_loss_se: dict[str, Array]


class Marginal(NamedTuple):
    """One column: each class's histogram (k, bins) and predictive density (k, grid)."""

    column: str
    edges: Array
    heights: Array
    grid: Array
    densities: Array


class Shares(NamedTuple):
    """One categorical column: each class's chance (k, levels) of a level, and its 90% interval."""

    column: str
    levels: list[str]
    means: Array
    lower: Array
    upper: Array
    of_all: bool


class Regions(NamedTuple):
    """A grid over one or two columns, and by how much each class leads the others at its points.

    ``bayes`` is (k, y, x) and ``draws`` is (m, k, y, x). With one column, nothing varies along y.
    """

    columns: Columns
    x: Array
    y: Array
    bayes: Array
    draws: Array
    rows: Array
    codes: Counts


class Projected(NamedTuple):
    """Rows along one or two axes, the axes' shares, and which rows the axes were not fitted to."""

    scores: Array
    shares: Array
    codes: Counts
    held_out: Mask


class ClassifyView(NamedTuple):
    """What is drawn of ``classes``, the largest ones. A text says why a part is absent."""

    classes: list[str]
    marginals: list[Marginal]
    shares: list[Shares]
    regions: Regions | str
    projections: tuple[Projected, Projected] | str


@dataclass(frozen=True)
class ClassifyResult:
    """All that was found. Each field but ``view`` is a key of the JSON.

    ``class_rows`` counts the whole table, and ``rows_used`` the rows that the rules were compared
    on. ``confusion`` has a row for each true class, and a column for each that Bayes predicted.
    """

    source: str
    label: str
    columns: Columns
    categorical: list[str]
    classes: list[str]
    class_rows: Counts
    rows: int
    rows_unlabelled: int
    rows_empty: int
    rows_used: int
    rows_incomplete: int
    rows_scored: int
    rows_predicted: int | None
    rows_behind_predictions: int | None
    rule: str
    saved: str | None
    covariance: str
    folds: int
    rules: dict[str, RuleScore | None]
    not_fitted: dict[str, str]
    confusion: Counts
    gibbs: GibbsSpread
    learning_curve: AveragedCurve
    feature_curve: AveragedCurve | None
    feature_curve_rows: int | None
    notes: list[str]
    warnings: list[str]
    seed: int
    view: ClassifyView

    status = "done"
    draws = None

    def to_dict(self) -> dict[str, Any]:
        names = [field.name for field in fields(self) if field.name != "view"]
        return {name: _plain(getattr(self, name)) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
