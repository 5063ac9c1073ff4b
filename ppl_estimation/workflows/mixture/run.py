"""A Gaussian mixture, or a hidden Markov model, of the columns of a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from ...aliases import Array, Columns, Index
from ...errors import InputError
from ...estimators.em_estimator import LatentGaussians, candidates_of
from ...estimators.em_search import Candidate, best_of
from ...estimators.hmm import GaussianHMM
from ...estimators.mixture import GaussianMixture
from ...io.tables.selection import Selection
from ...io.tables.summary import summarise
from ...io.tables.table import Table
from ...progress import announce
from ..result import collected_warnings, split_notes
from .record import Chain, Component, FitSummary, MixtureMarginal, MixtureResult, MixtureView
from .series import Series

MAX_COLUMNS = 100
MAX_COMPONENTS = 50
"""Judgements on waiting time: EM's cost grows with the components, and the columns squared."""

_SEARCHED_COMPONENTS = 10
"""The states that memory is allowed for, where BIC is to choose their number."""

_PLOTTED_ROWS = 4000
"""More points would hide each other, and only make the page larger."""


@dataclass(frozen=True)
class MixtureSettings:
    """The options of the command, under the same names."""

    columns: Sequence[str] | None
    components: int | None
    covariance: str
    rule: str
    time_series: bool
    sequence: str | None
    time: str | None
    max_rows: int
    seed: int


class Memberships(NamedTuple):
    """A line for each row of the table. The lines must be read while the table is open."""

    header: list[str]
    lines: Iterable[Sequence[Any]]


class _Assigned(NamedTuple):
    """What is known of every row once a model is fitted, and of those that are to be drawn."""

    rows: int
    weights: Array
    chain: Chain | None
    view: MixtureView
    identifiers: list[str]
    lines: Iterable[Sequence[Any]]


def study_mixture(table: Table, settings: MixtureSettings) -> tuple[MixtureResult, Memberships]:
    """Fit to at most ``max_rows`` rows, and assign every row."""
    selection = _select(table, settings)
    if settings.time_series:
        by_time = table.select(selection.columns, label=settings.time) if settings.time else None
        series = Series.read(selection, by_time, settings.components or _SEARCHED_COMPONENTS)
        rows, lengths = series.head(settings.max_rows)
    else:
        summary = summarise(selection, seed=settings.seed, sample_rows=settings.max_rows)
        rows, lengths = summary.groups[0].sample, None

    def fitted(k: int | None) -> Any:
        kind: Any = GaussianHMM if settings.time_series else GaussianMixture
        model = kind(k, settings.covariance, settings.seed, rule=settings.rule)
        return model.fit(pd.DataFrame(rows, columns=selection.columns), lengths)

    announce(f"Fitting to {len(rows):,} rows")
    with collected_warnings() as cautions:
        model = fitted(settings.components)
        if settings.time_series:
            series.warn_of_disorder()
            assigned = _decode(model, series)
        else:
            assigned = _assign(model, selection, summary.rows, rows)
    if settings.components:
        announce("Fitting other numbers, to compare their BIC")
    with collected_warnings():
        search, one = fitted(None) if settings.components else model, fitted(1)

    trials = {each.k: _summary(each) for each in [*candidates_of(search), *candidates_of(model)]}
    components = _components(model, assigned.weights)
    (one_gaussian,) = _components(one, np.ones(1))
    missing = np.isnan(rows)
    used = int(np.sum(~missing.all(axis=1)))
    notes, doubts = split_notes(selection.notes)
    result = MixtureResult(
        source=table.name,
        columns=selection.columns,
        rows=assigned.rows,
        rows_considered=len(rows),
        rows_used=used,
        rows_incomplete=used - int(np.sum(~missing.any(axis=1))),
        covariance=settings.covariance,
        chosen_by="user" if settings.components else "bic",
        fit=_summary(best_of(candidates_of(model))),
        trials=[trials[k] for k in sorted(trials)],
        history=model.history_,
        components=components,
        one_gaussian=one_gaussian,
        chain=assigned.chain,
        notes=notes,
        warnings=[*doubts, *cautions],
        seed=settings.seed,
        view=assigned.view._replace(
            marginals=_marginals(rows, selection.columns, components, one_gaussian)
        ),
    )
    numbered = (f"probability_{k + 1}" for k in range(len(components)))
    header = ["row", *assigned.identifiers, result.noun, *numbered]
    return result, Memberships(header, assigned.lines)


def _select(table: Table, settings: MixtureSettings) -> Selection:
    if not settings.time_series and (settings.sequence or settings.time):
        raise InputError("--sequence and --time go with --time-series")
    if (settings.components or 0) > MAX_COMPONENTS:
        raise InputError(f"--components is limited to {MAX_COMPONENTS}")
    exclude = [settings.time] if settings.time else []
    selection = table.select(settings.columns, label=settings.sequence, exclude=exclude)
    if len(selection.columns) > MAX_COLUMNS:
        raise InputError(
            f"{len(selection.columns)} columns are more than the {MAX_COLUMNS} that a mixture is "
            "limited to; choose some with --columns"
        )
    return selection


def _assign(model: GaussianMixture, selection: Selection, total: int, sample: Array) -> _Assigned:
    def probabilities(rows: Array) -> Array:
        return model.predict_proba(pd.DataFrame(rows, columns=selection.columns))

    def lines() -> Iterator[Sequence[Any]]:
        first = 1
        for values, _ in selection.batches():
            if len(values):
                shares = probabilities(values)
                # A row with no values has only the weights, and is put in no component.
                labels = (shares.argmax(axis=1) + 1).astype(object)
                labels[np.isnan(values).all(axis=1)] = None
                yield from _lines(first, [labels], shares)
                first += len(values)

    shown = _spread(len(sample))
    shares = probabilities(sample[shown])
    view = MixtureView(sample[shown], shares.argmax(axis=1), shares, {}, shown, None)
    return _Assigned(total, model.weights_, None, view, [], lines())


def _decode(model: GaussianHMM, series: Series) -> _Assigned:
    frame = pd.DataFrame(series.rows, columns=model.feature_names_in_)
    path, shares = model.predict(frame, series.lengths), model.predict_proba(frame, series.lengths)
    shown, in_file = _spread(len(path)), np.argsort(series.file_rows)
    times = [time or "" for time in series.times[shown]] if any(series.times) else None
    view = MixtureView(series.rows[shown], path[shown], shares[shown], {}, shown, times)
    named = {"sequence": series.sequences, "time": series.times}
    named = {name: labels[in_file] for name, labels in named.items() if any(labels)}
    lines = _lines(1, [*named.values(), path[in_file] + 1], shares[in_file])
    chain = series.chain(model, path)
    return _Assigned(len(path), shares.mean(axis=0), chain, view, list(named), lines)


def _lines(first: int, labels: Sequence[NDArray[Any]], shares: Array) -> Iterator[Sequence[Any]]:
    columns = [column.tolist() for column in (*labels, *shares.T)]
    return zip(range(first, first + len(shares)), *columns, strict=True)


def _spread(count: int) -> Index:
    return np.linspace(0, count - 1, min(count, _PLOTTED_ROWS)).round().astype(np.intp)


def _summary(candidate: Candidate) -> FitSummary:
    k, run, rule, log_likelihood, bic = candidate
    return FitSummary(k, log_likelihood, bic, rule, run.status)


def _components(model: LatentGaussians, weights: Array) -> list[Component]:
    return [
        Component(float(weight), mean, np.sqrt(np.diagonal(cov)), cov)
        for weight, mean, cov in zip(weights, model.means_, model.covariances_, strict=True)
    ]


def _marginals(
    rows: Array, columns: Columns, components: Sequence[Component], one: Component
) -> dict[int, MixtureMarginal]:
    """Describe each column that varies, starting with the one the components differ in most."""
    weights = np.array([component.weight for component in components])
    means = np.array([component.mean for component in components])
    sds = np.array([component.sd for component in components])
    varying = np.flatnonzero(one.sd)
    narrowing = weights @ np.log(sds[:, varying] / one.sd[varying])
    found = {}
    for at in varying[np.argsort(narrowing.round(6), kind="stable")]:
        values = rows[~np.isnan(rows[:, at]), at]
        low, high = _window(values)
        counts, edges = np.histogram(values, _edges(values, low, high))
        margin = (edges[-1] - edges[0]) / 12
        # Points around each mean keep a narrow component from falling between those of the grid.
        grid = np.union1d(
            np.linspace(low - margin, high + margin, 200),
            np.clip(means[:, at] + sds[:, at] * np.linspace(-3, 3, 25)[:, None], low, high),
        )
        parts = weights[:, None] * stats.norm.pdf(grid, means[:, at, None], sds[:, at, None])
        found[int(at)] = MixtureMarginal(
            column=columns[at],
            edges=edges,
            heights=counts / np.diff(edges) / len(values),
            outside=len(values) - int(counts.sum()),
            grid=grid,
            one_gaussian=stats.norm.pdf(grid, one.mean[at], one.sd[at]),
            parts=parts,
            mixture=parts.sum(axis=0),
        )
    return found


def _window(values: Array) -> tuple[float, float]:
    """Return the range of the values, without the few that would squeeze the rest to a line."""
    low, high = (
        np.quantile(values, 0.004, method="higher"),
        np.quantile(values, 0.996, method="lower"),
    )
    if len(values) >= 20 and high > low:
        values = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return values.min(), values.max()


def _edges(values: Array, low: float, high: float) -> Array:
    """Make bins that each span as many possible values, since rounded data would show a comb."""
    width = (high - low) / np.clip(1.5 * np.sqrt(len(values)), 8, 60)
    step = np.diff(np.unique(values)).min()
    width = step * max(np.round(width / step), 1) if step > width / 20 else width
    start = low - min(step, width) / 2
    return np.unique(start + width * np.arange(int((high - start) / width) + 2))
