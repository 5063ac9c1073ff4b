"""From what the user asked for to the columns to read and each group's prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...aliases import Array, Columns
from ...conjugate.family import Conjugate
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_inverse_gamma import NormalInverseGamma
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...conjugate.normal_mean import NormalMean
from ...conjugate.operations import altered, noninformative_like
from ...conjugate.regression import ConjugateRegression
from ...conjugate.storage import Saved
from ...errors import InputError
from ...io.tables.selection import Selection
from ...io.tables.summary import Group
from ...io.tables.table import Table
from ...validation import as_vector
from .problem import INTERCEPT

MAX_COLUMNS = 200
"""The posterior of a covariance of this size has 20,100 entries to summarise."""


@dataclass(frozen=True)
class PriorChoice:
    """A prior given whole, or by its mean, sd and noise. With neither, it is noninformative."""

    given: Saved | None = None
    mean: Sequence[float] | None = None
    sd: Sequence[float] | None = None
    noise_sd: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.given is not None and (self.mean or self.sd or self.noise_sd):
            raise InputError("--prior is complete, so leave out --prior-mean, -sd and --noise-sd")
        if (self.mean is None) != (self.sd is None):
            raise InputError("--prior-mean and --prior-sd must be given together")
        for flag, values in (("--prior-sd", self.sd), ("--noise-sd", self.noise_sd)):
            if values and as_vector(values, flag).min() <= 0:
                raise InputError(f"{flag} must be positive")
        kinds = {(type(each), getattr(each, "columns", None)) for each in self._all_given}
        if self.given is not None and not (
            len(kinds) == 1 and issubclass(kinds.pop()[0], Conjugate)
        ):
            raise InputError("prior must be a conjugate family, the same for every group")

    @property
    def _all_given(self) -> list[Any]:
        if isinstance(self.given, Mapping):
            return list(self.given.values())
        return [] if self.given is None else [self.given]

    def select(
        self, table: Table, columns: Sequence[str] | None, by: str | None, target: str | None
    ) -> Selection:
        """Choose the columns, in the order of a prior that names them, with the target last."""
        example = next(iter(self._all_given), None)
        if isinstance(self.given, Mapping) and by is None:
            raise InputError("the prior was saved by group, so --by is needed")
        if example is not None and isinstance(example, ConjugateRegression) != (target is not None):
            need = "is not for a regression" if target else "is for a regression: give --target"
            raise InputError(f"the prior, a {type(example).__name__}, {need}")
        if target is not None and (self.mean or self.noise_sd):
            raise InputError(
                "a regression takes its prior from --prior FILE, and has unknown noise"
            )
        if example is not None and example.columns:
            columns = _columns_of(example, table, columns)
        last = [] if target is None else [table.resolve(target)]
        chosen = table.select(columns, label=by, exclude=last, booleans=bool(last))
        if len(chosen.columns) > MAX_COLUMNS:
            raise InputError(
                f"{len(chosen.columns)} columns are more than the {MAX_COLUMNS} that estimate "
                "takes; choose some with --columns"
            )
        if self.mean and not self.noise_sd and len(chosen.columns) > 1:
            raise InputError(
                "with several columns and unknown noise, no conjugate prior has a given sd for "
                "each mean; add --noise-sd, or save a NormalInverseWishart and give it as --prior"
            )
        if target is None:
            return chosen
        predictors = [name for name in chosen.columns if name not in last]
        return replace(table.select([*predictors, *last], label=by), notes=chosen.notes)

    def for_group(self, group: Group, regression: bool) -> tuple[Conjugate, list[str]]:
        """Return a group's prior, and what the reader should know of how it was chosen."""
        columns = group.stats.columns or ()
        if self.given is not None:
            return self._from_given(group, columns)
        if self.noise_sd:
            return self._with_known_noise(len(columns))
        if self.mean and self.sd:
            return _with_unknown_noise(group, self.mean, self.sd)
        if regression:
            prior: Conjugate = ConjugateRegression.noninformative(
                len(columns) - (INTERCEPT in columns)
            )
        elif len(columns) == 1:
            prior = NormalInverseGamma.noninformative()
        else:
            prior = NormalInverseWishart.noninformative(len(columns))
        return prior, [_NONINFORMATIVE]

    def _from_given(self, group: Group, columns: Columns) -> tuple[Conjugate, list[str]]:
        prior, notes = self._all_given[0], []
        if isinstance(self.given, Mapping):
            if group.label is not None and group.label in self.given:
                prior = self.given[group.label]
            else:
                prior = altered(noninformative_like(prior), columns=prior.columns)
                notes = [f"The prior has no group {group.label!r}, so it starts noninformative."]
        regression = isinstance(prior, ConjugateRegression)
        if len(columns) not in (prior.dim, prior.dim + regression):
            raise InputError(
                f"the prior is for {prior.dim} column(s), but the data have "
                f"{len(columns) - regression}; choose them with --columns"
            )
        if prior.columns:
            # The same columns, as this table spells them.
            spelt = columns[:-1] if regression else columns
            prior = altered(prior, columns=(*prior.columns[: prior.dim - len(spelt)], *spelt))
        return prior, notes

    def _with_known_noise(self, dim: int) -> tuple[Conjugate, list[str]]:
        noise = _per_column(self.noise_sd, "--noise-sd", dim)
        if not self.mean:
            if dim == 1:
                return NormalMean.noninformative(noise.item()), [_NONINFORMATIVE]
            return MvNormalMean.noninformative(np.diag(noise**2)), [_NONINFORMATIVE, _UNCORRELATED]
        mean, sd = (
            _per_column(self.mean, "--prior-mean", dim),
            _per_column(self.sd, "--prior-sd", dim),
        )
        if dim == 1:
            return NormalMean(mean.item(), sd.item(), noise.item()), []
        return MvNormalMean(mean, np.diag(sd**2), np.diag(noise**2)), [_UNCORRELATED]


_NONINFORMATIVE = "No prior was given, so the noninformative one is used."
_UNCORRELATED = "--noise-sd takes the columns' noise as uncorrelated."


def _columns_of(prior: Conjugate, table: Table, asked: Sequence[str] | None) -> list[str]:
    names = list(prior.columns or ())
    if isinstance(prior, ConjugateRegression) and names[0] == INTERCEPT not in table.columns:
        names = names[1:]
    own = [table.resolve(name) for name in names]
    if asked is not None and {table.resolve(name) for name in asked} != set(own):
        raise InputError(f"the prior is for the columns {names}, not {list(asked)}")
    return own


def _per_column(values: Sequence[float] | None, flag: str, dim: int) -> Array:
    vector = as_vector(values or (), flag)
    if len(vector) not in (1, dim):
        raise InputError(f"{flag} needs one number, or one for each of the {dim} column(s)")
    return np.broadcast_to(vector, dim)


def _with_unknown_noise(
    group: Group, mean: Sequence[float], sd: Sequence[float]
) -> tuple[Conjugate, list[str]]:
    """Give ``mu`` exactly this prior mean and sd, with a weak prior for the noise."""
    stats = group.stats.complete
    if not stats.scatter.item():
        raise InputError("without --noise-sd, --prior-sd needs at least two different values")
    variance = stats.cov(ddof=1).item()
    kappa = variance / _per_column(sd, "--prior-sd", 1).item() ** 2
    prior = NormalInverseGamma(_per_column(mean, "--prior-mean", 1).item(), kappa, 2, variance)
    note = (
        "No --noise-sd was given, so sigma2 has a weak prior whose mean is the sample variance. "
        "That uses the data twice, so the evidence is no basis for comparing models."
    )
    return prior, [note]
