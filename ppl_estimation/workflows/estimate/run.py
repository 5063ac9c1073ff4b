"""The ``estimate`` study: from a table to exact posteriors, PyMC runs and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...aliases import Array, Seed
from ...conjugate.conflict import find_conflict
from ...conjugate.operations import altered, log_marginal, why_improper
from ...conjugate.storage import Saved
from ...errors import InputError
from ...io.tables.options import ReadOptions
from ...io.tables.summary import summarise
from ...io.tables.table import open_table
from ...progress import announce
from ...validation import as_count
from ...verdict.draws import as_arrays, as_draws, flattened
from ...verdict.record import Verdict
from ..cautions import split_notes
from ..comparison import compare
from .model_fit import model_fit
from .point_estimates import point_estimates
from .predictive import predictive
from .priors import PriorChoice
from .problem import Problem
from .record import EstimateResult, Fit
from .sharpening import sharpening

if TYPE_CHECKING:
    import xarray as xr

MAX_SAMPLED, MAX_SAMPLED_IN_ALL = 1500, 10_000
"""The most parameters that NUTS is asked to sample, in one group and over all groups."""
MAX_PARAMETERS = 100_000
DRAWN_GROUPS = 6


@dataclass(frozen=True)
class Sampling:
    """How to run the sampler."""

    draws: int = 1000
    sampler: str = "nutpie"


def estimate(
    source: Any,
    *,
    prior: PriorChoice,
    columns: Sequence[str] | None = None,
    by: str | None = None,
    target: str | None = None,
    sampling: Sampling | None,
    seed: int,
    reading: ReadOptions | None = None,
    scheduler: str | None = None,
) -> EstimateResult:
    """Fit every group exactly, and judge a PyMC run against each unless ``sampling`` is None."""
    with open_table(source, reading or ReadOptions()) as table:
        announce(f"Reading {table.name}")
        selection = prior.select(table, columns, by, target)
        summary = summarise(selection, seed=seed, scheduler=scheduler)
    notes, doubts = split_notes(selection.notes)
    problems, prior_notes = [], []
    if summary.unlabelled:
        notes.append(
            f"{summary.unlabelled:,} row(s) have no {selection.label}, and are in no group."
        )
    for group in summary.groups:
        with _naming(group.label):
            own_prior, own_notes = prior.for_group(group, regression=target is not None)
            problems.append(_usable(Problem(own_prior, group)))
            prior_notes.append(own_notes)
    if refusal := _past_the_limits(problems, sampling):
        sampling = None
        notes.append(refusal)

    fits, runs = [], []
    seeds = np.random.SeedSequence(seed).generate_state(len(problems)).tolist()
    for index, problem in enumerate(problems):
        run = _Run(problem, sampling, seeds[index], len(problems)) if sampling else None
        fits.append(_fit(problem, run, prior_notes[index], index, len(problems)))
        if run:
            runs.append(run.draws if by is None else run.first_draws())
    saved: Saved = fits[0].posterior
    if by is not None:
        # Groups that today's data lack keep the posterior that they had.
        earlier = prior.given if isinstance(prior.given, Mapping) else {}
        spelt = {
            label: altered(each, columns=fits[0].posterior.columns)
            for label, each in earlier.items()
        }
        saved = spelt | {str(fit.group): fit.posterior for fit in fits}
    return EstimateResult(
        source=selection.name,
        columns=selection.columns,
        by=selection.label,
        target=None if target is None else selection.columns[-1],
        rows_read=summary.rows,
        rows_unlabelled=summary.unlabelled,
        seed=seed,
        sampler=sampling.sampler if sampling else None,
        fits=fits,
        notes=notes,
        warnings=doubts,
        saved=saved,
        draws=_gathered(runs, [fit.group for fit in fits]) if sampling else None,
    )


@contextmanager
def _naming(label: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if label is None:
            raise
        raise InputError(f"group {label!r}: {error}") from error


def _usable(problem: Problem) -> Problem:
    """Refuse a group that has no proper posterior, before any is sampled."""
    stats, used = problem.group.stats, problem.data.n
    if not used:
        empty = [name for at, name in enumerate(problem.columns) if not stats.column(at).n]
        known = empty and problem.group.every_pattern
        cause = f"column {empty[0]!r} has no values" if known else "every row has a missing value"
        raise InputError(f"{cause}, so no row can be used; choose others with --columns")
    if reason := why_improper(problem.posterior):
        dropped = problem.group.rows - used
        detail = f" ({dropped:,.0f} incomplete row(s) were dropped)" if dropped else ""
        raise InputError(f"there is no proper posterior: {reason}{detail}")
    return problem


def _past_the_limits(problems: list[Problem], sampling: Sampling | None) -> str | None:
    each = len(problems[0].posterior.variables.elements())
    total = each * len(problems)
    if total > MAX_PARAMETERS:
        raise InputError(
            f"{len(problems):,} groups of {each:,} parameters are more than the limit of "
            f"{MAX_PARAMETERS:,} in all; choose fewer with --columns or --by"
        )
    if sampling and (each > MAX_SAMPLED or total > MAX_SAMPLED_IN_ALL):
        return (
            f"Nothing was sampled: there are {each:,} parameters in a group and {total:,} in all, "
            f"and the limits for NUTS are {MAX_SAMPLED:,} and {MAX_SAMPLED_IN_ALL:,}."
        )
    return None


class _Run:
    """One group's draws, and the confirmed verdict on them."""

    def __init__(
        self,
        problem: Problem,
        sampling: Sampling,
        seed: int,
        groups: int,
    ) -> None:
        subject = "" if problem.group.label is None else f" {problem.group.label}"
        announce(f"Sampling{subject} with {sampling.sampler}")
        from ...verdict.confirmation import confirm
        from ...verdict.exact.basis import ExactBasis

        self._problem, self._sampling = problem, sampling
        self._rng = np.random.default_rng(seed)
        self.draws, self.verdict = confirm(
            lambda draws, own_seed: self._sample(problem.data, draws, own_seed),
            ExactBasis(problem.posterior),
            draws=as_count(sampling.draws, "draws"),
            seed=seed,
            checks=groups,
        )
        self.converted = as_draws(self.draws, problem.posterior.variables)
        self.values = flattened(as_arrays(self.converted, problem.posterior.variables))

    def _sample(self, data: Any, draws: int, seed: Seed) -> "xr.DataTree":
        from ...pymc_backend.conjugate.sampling import as_tree, sample_arrays

        prior, sampler = self._problem.prior, self._sampling.sampler
        arrays = sample_arrays(prior, data, draws=draws, seed=seed, sampler=sampler)
        return as_tree(prior, self._problem.posterior.columns, arrays)

    def locations(self, data: Any) -> Array:
        """Sample the means or coefficients after fewer rows."""
        draws = self._sample(data, min(self._sampling.draws, 500), self._rng)
        first = next(iter(draws["posterior"].data_vars.values())).values
        return first.reshape(-1, *first.shape[2:])

    def first_draws(self) -> "xr.DataTree":
        """Return as many draws as were asked for, which is what every group has."""
        return self.draws.isel(draw=slice(self._sampling.draws))


def _fit(problem: Problem, run: _Run | None, notes: list[str], index: int, groups: int) -> Fit:
    posterior, prior, estimates = problem.posterior, problem.prior, point_estimates(problem)
    verdict: Verdict | None = run.verdict if run else None
    is_drawn = index < DRAWN_GROUPS or (verdict is not None and verdict.status != "agree")
    most_columns, most_pairs = (20, 6) if groups == 1 else (4, 3)
    drawn = _labels_to_draw(problem, verdict, most_columns) if is_drawn else set()
    pictures: dict[str, Any] = {}
    if is_drawn:
        values = run.values if run else None
        locations = next(iter(values.values())) if values else None
        pictures = {
            "sharpening": sharpening(problem, locations, run.locations if run else None),
            "predictive": predictive(problem, estimates.ml, values, most_columns, most_pairs),
        }
    conflict = find_conflict(prior, problem.data)
    return Fit(
        group=problem.group.label,
        rows_used=int(problem.data.n),
        rows_dropped=int(problem.group.rows - problem.data.n),
        prior=prior,
        posterior=posterior,
        log_evidence=log_marginal(prior, problem.data),
        parameters=compare(posterior, run.converted if run else None, drawn),
        verdict=verdict,
        estimates=estimates,
        model_fit=model_fit(problem),
        notes=notes + estimates.notes,
        warnings=[conflict] if conflict else [],
        **pictures,
    )


def _labels_to_draw(problem: Problem, verdict: Verdict | None, most_columns: int) -> set[str]:
    """Choose the first locations and variances, and whatever the verdict blames most."""
    elements = problem.posterior.variables.elements()
    chosen = {
        element.label
        for element in elements
        if len(set(element.position)) <= 1 and max(element.position, default=0) < most_columns
    }
    if most_columns >= len(elements):
        chosen = {element.label for element in elements}
    findings = () if verdict is None else verdict.findings[:4]
    return chosen.union(*(finding.variables for finding in findings))


def _gathered(runs: list[Any], labels: list[str | None]) -> "xr.DataTree":
    """Join the groups' draws along a dimension named ``group``."""
    import xarray as xr

    if labels == [None]:
        return runs[0]
    dim = xr.DataArray(np.array(labels, dtype=object), dims="group", name="group")
    return xr.DataTree.from_dict(
        {
            name: xr.concat([run[name].to_dataset() for run in runs], dim).transpose(
                "chain", "draw", ...
            )
            for name in runs[0].children
        }
    )
