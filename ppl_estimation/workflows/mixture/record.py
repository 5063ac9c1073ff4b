"""The record that the ``mixture`` command makes."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ...aliases import Array, Columns, Index


@dataclass(frozen=True)
class Component:
    """One Gaussian. ``weight`` is its share of the rows, and ``sd`` is by column."""

    weight: float
    mean: Array
    sd: Array
    cov: Array


@dataclass(frozen=True)
class FitSummary:
    """The best fit with some number of components. A degenerate one has a BIC of NaN."""

    n_components: int
    log_likelihood: float
    bic: float
    rule: str
    fit_status: str


@dataclass(frozen=True)
class Stretch:
    """Steps in a row that are in one state. States and rows are counted from 1."""

    state: int
    sequence: str | None
    first_row: int
    last_row: int
    first_time: str | None
    last_time: str | None
    steps: int


@dataclass(frozen=True)
class Chain:
    """What a hidden Markov model adds. ``stretches`` are the first of ``n_stretches``."""

    start: Array
    transitions: Array
    mean_stay: Array
    n_sequences: int
    n_stretches: int
    stretches: list[Stretch]


class MixtureMarginal(NamedTuple):
    """One column's histogram, with fitted densities on a grid. ``parts`` is (k, grid)."""

    column: str
    edges: Array
    heights: Array
    outside: int
    grid: Array
    one_gaussian: Array
    parts: Array
    mixture: Array


class MixtureView(NamedTuple):
    """What the figures show: some rows with their memberships, and the columns that vary.

    ``marginals`` are by position, with the column that the components differ in most first. For a
    time series, ``steps`` are the rows' places in it, and ``times`` are their names.
    """

    rows: Array
    labels: Index
    probabilities: Array
    marginals: dict[int, MixtureMarginal]
    steps: Index
    times: list[str] | None


@dataclass(frozen=True)
class MixtureResult:
    """A mixture or, if there is a ``chain``, a hidden Markov model."""

    source: str
    columns: Columns
    rows: int
    rows_considered: int
    rows_used: int
    rows_incomplete: int
    covariance: str
    chosen_by: str
    fit: FitSummary
    trials: list[FitSummary]
    history: Array
    components: list[Component]
    one_gaussian: Component
    chain: Chain | None
    notes: list[str]
    warnings: list[str]
    seed: int
    view: MixtureView

    status = "done"
    draws = None

    @property
    def noun(self) -> str:
        """What one Gaussian is called."""
        return "state" if self.chain else "component"

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": "hmm" if self.chain else "mixture",
            "source": self.source,
            "columns": self.columns,
            "rows": self.rows,
            "rows_considered": self.rows_considered,
            "rows_used": self.rows_used,
            "rows_incomplete": self.rows_incomplete,
            "covariance": self.covariance,
            "chosen_by": self.chosen_by,
            **asdict(self.fit),
            "components": [asdict(component) for component in self.components],
            "one_gaussian": asdict(self.one_gaussian),
            "chain": asdict(self.chain) if self.chain else None,
            "trials": [asdict(trial) for trial in self.trials],
            "history": self.history,
            "notes": self.notes,
            "warnings": self.warnings,
            "seed": self.seed,
        }
