"""What the conjugate families share: a posterior is an immutable value."""

import operator
import os
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from ..aliases import Array, Columns, Distribution, Seed, Values
from ..errors import InputError
from ..files import to_json
from ..gaussian.partitions import is_partitioned, reduce_partitions
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import GaussianStats, column_order, stats_of_rows, take_columns
from ..saving import POSTERIOR, LearntBatch, Provenance, save
from ..targets.exact import ExactPosterior, Scores
from ..targets.variables import Axis, Shape, Variables
from ..validation import as_count, as_finite, as_rows, frozen
from .likelihood import Likelihood
from .repeats import after_update

_DIMS = {"mu": ["column"], "cov": ["column", "column_bis"], "coef": ["predictor"]}


class NoiseVariance(NamedTuple):
    """A variance that is ``InvGamma(shape, scale)``, and the label of its root."""

    sd_label: str
    shape: float
    scale: float


class Conjugate(ExactPosterior):
    """A conjugate prior: ``update`` returns a posterior of the same type, in closed form.

    Constructors take proper priors only. Improper ones come from ``noninformative``, and stay
    improper until they have seen enough rows. Until then they can be updated and saved, and any
    other use raises an error that says what is lacking.

    Attributes
    ----------
    n : float
        The number of rows seen over all updates.
    columns : tuple of str or None
        The names of the columns, once data with names have been seen.
    log_evidence : float or None
        The log marginal likelihood of all rows seen. None if the first prior was improper.
    """

    n: float = 0
    columns: Columns | None = None
    log_evidence: float | None = 0.0
    _provenance: Provenance = Provenance()
    _saved_batches: tuple[LearntBatch, ...] = ()
    """Those of the file that this came from, if any, which ``update`` refuses."""

    _fields: ClassVar[tuple[str, ...]]
    """The arguments of the constructor, which are also attributes."""
    _likelihood: ClassVar[type[Likelihood]]
    _description: ClassVar[str]
    """What the family estimates, as in "the exact posterior of a Poisson rate"."""

    @property
    @abstractmethod
    def dim(self) -> int:
        """The number of columns, or of predictors in a regression."""

    @property
    def variables(self) -> Variables:
        shapes, columns = self._shapes(), self.columns
        axes = {name: [Axis(dim, columns) for dim in dims] for name, dims in _DIMS.items()}
        titles = {"mu": f"mu[{columns[0]}]"} if columns else None
        return Variables(shapes, axes, symmetric=["cov"], titles=titles)

    @property
    def is_proper(self) -> bool:
        """Whether this is a probability distribution."""
        return self._shortfall() is None

    def update(self, data: Any, *, allow_repeats: bool = False) -> Self:
        """Return the posterior after more rows. A batch and row-by-row updates give the same.

        Parameters
        ----------
        data : array, data frame or GaussianStats
            A vector is one column for a family with one column, and otherwise one row.
        allow_repeats : bool
            Go on though a loaded posterior has learnt from these rows, which then count twice.
        """
        summary = self._summarise(data)
        history = after_update(self, data, summary, allow_repeats)
        try:
            with np.errstate(over="raise"):
                return self._updated(summary, history)
        except (FloatingPointError, OverflowError) as error:
            raise InputError(
                "the data are too far from the prior for 64-bit floats; check the units of both"
            ) from error

    def _updated(self, summary: Any, history: Provenance) -> Self:
        n, columns = as_row_count(self.n + summary.n), self.columns or summary.columns
        posterior = self._condition(summary)._with(n=n, columns=columns, _provenance=history)
        if self.log_evidence is None:
            return posterior
        posterior._require_proper()
        return posterior._with(
            log_evidence=self.log_evidence + self._log_marginal(summary, posterior)
        )

    def marginal(self, name: str) -> Distribution:
        self.variables.require(name)
        self._require_proper()
        return self._marginal(name)

    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        self._require_proper()
        return self._sample(as_count(size, "size"), np.random.default_rng(seed))

    def log_density(self, values: Values) -> Array:
        self._require_proper()
        flat, shape = self._flattened(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            density = self._log_density(flat)
        return np.where(np.isnan(density), -np.inf, density).reshape(shape)[()]

    def scores(self, values: Values) -> Scores:
        self._require_proper()
        flat, shape = self._flattened(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_variable = self._scores(flat)
        # An entry that the others determine has no score.
        return {
            element.label: element.of(by_variable).reshape(shape)
            for element in self.variables.elements()
            if not element.position or element.position[0] < by_variable[element.variable].shape[1]
        }

    def mode(self) -> dict[str, Any]:
        """Return the MAP estimate: the joint mode of the variables as they are named."""
        self._require_proper()
        return self._mode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON that ``load`` reads. It replaces only an earlier saved posterior."""
        save(path, POSTERIOR, self._document(), self._provenance)

    @abstractmethod
    def _shapes(self) -> dict[str, Shape]: ...

    @abstractmethod
    def _shortfall(self) -> str | None:
        """Say why this is improper, or return None."""

    @abstractmethod
    def _flat(self) -> Self:
        """Return the noninformative prior for the same likelihood."""

    @abstractmethod
    def _powered(self, power: float) -> Self:
        """Return the member, perhaps improper, whose density is this one's to a power."""

    @abstractmethod
    def _condition(self, summary: Any) -> Self:
        """Update the family's own parameters."""

    @abstractmethod
    def _log_marginal(self, summary: Any, posterior: Self) -> float:
        """Return the log density of the data under this proper prior."""

    @abstractmethod
    def _marginal(self, name: str) -> Distribution: ...

    @abstractmethod
    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def _log_density(self, values: Values) -> Array: ...

    @abstractmethod
    def _scores(self, values: Values) -> Values:
        """Return independent scores, in the shape of the draws."""

    @abstractmethod
    def _mode(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def _restore(cls, **state: Any) -> Self:
        """Check and rebuild the result of ``_state``, which may be improper."""

    @classmethod
    def _from_moments(cls, mean: Any, sd: Any) -> Self:
        """Return the member with the location's mean and sd that ``estimate`` was given."""
        raise InputError(f"--family {cls._likelihood.name} takes its prior from --prior FILE")

    def _noise_variances(self) -> dict[str, NoiseVariance]:
        """List by label the variances that reports give as sds."""
        return {}

    def _can_conflict(self) -> bool:
        """Whether this prior favours some values, so that data could contradict it."""
        return self.is_proper

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def _document(self) -> dict[str, Any]:
        return {
            "family": type(self).__name__,
            "parameters": self._state(),
            "n": self.n,
            "columns": self.columns,
            "log_evidence": self.log_evidence,
        }

    def _summarise(self, data: Any) -> Any:
        """Reduce data to sufficient statistics, with the columns in this prior's order."""
        if isinstance(data, PatternStats):
            if data.complete.n < data.n:
                raise InputError(f"{type(self).__name__} cannot use rows with missing values")
            data = data.complete
        elif is_partitioned(data) and self._provenance.reading:
            return reduce_partitions(partial(Conjugate._summarise, self), operator.add, data)
        elif is_partitioned(data):
            data = GaussianStats.from_data(data)
        elif not isinstance(data, GaussianStats):
            rows, columns = self._rows(data)
            return stats_of_rows(rows, columns=columns)
        if not data.n:
            raise InputError("the data have no rows")
        return take_columns(data, column_order(data.columns, data.dim, self.columns, self.dim))

    def _rows(self, data: Any, name: str = "x") -> tuple[Array, Columns | None]:
        """Return the rows and their names, with the columns in this prior's order."""
        if record := self._provenance.reading:
            from ..columns.frames import as_fitted, without_missing_codes

            data = as_fitted(data, record)
        rows, columns = as_rows(data, name)
        if not len(rows):
            raise InputError(f"{name} has no rows")
        if self.dim > 1 and np.ndim(data) == 1:
            names = list(data.index) if hasattr(data, "iloc") else [None]
            named = all(isinstance(label, str) for label in names)
            rows, columns = rows.T, tuple(map(str, names)) if named else None
        order = column_order(columns, rows.shape[1], self.columns, self.dim)
        rows = rows if order == sorted(order) else rows[:, order]
        if record and self.columns:
            rows = without_missing_codes(rows, record, self.columns)
        return rows, self.columns or columns

    def _flattened(self, values: Values) -> tuple[Values, tuple[int, ...]]:
        """Give checked values one leading axis, and return the leading shape that they had."""
        flat, leading = {}, set()
        for name, shape in self.variables.items():
            if name not in values:
                raise InputError(f"values lack the variable {name!r}")
            array = as_finite(values[name], name)
            split = array.ndim - len(shape)
            if split < 0 or array.shape[split:] != shape:
                raise InputError(f"the shape of {name} must end in {shape}, not be {array.shape}")
            flat[name] = array.reshape(-1, *shape)
            leading.add(array.shape[:split])
        if len(leading) > 1:
            raise InputError(f"the variables differ in their numbers of draws: {sorted(leading)}")
        return flat, leading.pop()

    def _require_proper(self) -> None:
        if (reason := self._shortfall()) is not None:
            raise InputError(f"this {type(self).__name__} is improper: {reason}")

    def _too_few_rows(self, needed: int) -> str:
        return f"its noninformative prior needs at least {needed} row(s), and has seen {self.n:g}"

    def _set(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            vars(self)[name] = frozen(value) if isinstance(value, np.ndarray) else value

    def _with(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))
        copy._set(**(vars(self) | changes))
        return copy

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; update returns a new one")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Conjugate):
            return NotImplemented
        return to_json(self._document()) == to_json(other._document())

    def __hash__(self) -> int:
        return hash(to_json(self._document()))

    def _title(self) -> str | None:
        if not self.is_proper:
            return None
        noun = "row" if self.n == 1 else "rows"
        seen = f"after {self.n:,.10g} {noun}" if self.n else "prior"
        return f"{type(self).__name__} {seen}"

    def __repr__(self) -> str:
        if not self.is_proper:
            return f"<improper {type(self).__name__}: dim={self.dim}, {self.n:g} rows seen>"
        return _call(type(self).__name__, {name: getattr(self, name) for name in self._fields})


def _call(name: str, arguments: Mapping[str, Any]) -> str:
    """Format a constructor call: on one line if it fits, else one argument to a line."""
    parts = [
        f"{key}={list(value)!r}"
        if isinstance(value, tuple)
        else f"{key}="
        + np.array2string(
            np.asarray(value, dtype=float),
            separator=", ",
            prefix=f"    {key}=",
            threshold=100,
            formatter={"float_kind": lambda number: f"{number:.12g}"},
        )
        for key, value in arguments.items()
    ]
    line = f"{name}({', '.join(parts)})"
    if len(line) <= 88 and "\n" not in line:
        return line
    return f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def require_one_column(dim: int, family: type) -> None:
    """Refuse a ``dim`` other than 1 for a family that has one column."""
    if dim != 1:
        raise InputError(f"{family.__name__} has one column, so dim must be 1, not {dim!r}")


def as_non_negative(value: Any, name: str) -> float:
    """Return a saved parameter that is zero while its distribution is improper."""
    number = float(as_finite(value, name, ()))
    if number < 0:
        raise InputError(f"{name} must not be negative")
    return number


def as_row_count(value: Any) -> float:
    """Return a number of rows. It is an ``int`` unless weights made it fractional."""
    n = as_non_negative(value, "n")
    return int(n) if n.is_integer() else n
