"""The ``estimate`` study: from a table to exact posteriors, PyMC runs and verdicts."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ...aliases import Array, Columns
from ...columns.reading import Reading
from ...conjugate.design import Design
from ...conjugate.dirichlet_categorical import CategoricalLikelihood
from ...conjugate.family import Conjugate
from ...conjugate.operations import (
    description,
    find_conflict,
    likelihood_of,
    log_marginal,
    noise_variances,
    why_improper,
)
from ...conjugate.regression import saved_design
from ...conjugate.repeats import check_repeats, fingerprinter
from ...conjugate.storage import provenance_of, with_provenance
from ...criticism.parameters import exact_parameters, root_of
from ...errors import InputError
from ...io.tables.options import ReadOptions
from ...io.tables.summary import summarise
from ...io.tables.table import Table, open_table
from ...progress import announce
from ...saving import Provenance
from ...validation import as_positive
from ...verdict.record import Verdict
from ..result import split_notes
from .contrasts import GroupPosterior, compare_groups
from .draws import GroupDraws, Sampling, gathered, location_sampler, sample_group
from .model_fit import model_fit
from .plan import Plan
from .point_estimates import point_estimates
from .predictions import predict as predict_rows
from .predictions import require_predictable
from .predictive import predictive
from .priors import PriorChoice
from .problem import Problem
from .record import EstimateResult, Fit, FittedModel
from .repeats import batches_of, made_its_prior
from .sensitivity import sensitivities
from .sharpening import sharpening

__all__ = ["Sampling", "estimate"]

MAX_SAMPLED, MAX_SAMPLED_IN_ALL = 1500, 10_000
"""The most parameters that NUTS is asked to sample, in one group and over all groups."""
MAX_PARAMETERS = 100_000
"""The most that are summarised, over all groups. Each has an entry in ``result.json``."""
DRAWN_GROUPS = 6
"""Figures show this many groups, to stay legible, and any others whose draws did not pass."""


def estimate(
    source: Any,
    *,
    prior: PriorChoice,
    columns: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    target: str | None = None,
    formula: str | None = None,
    rope: float | None = None,
    predict: Any = None,
    sampling: Sampling | None,
    seed: int,
    reading: ReadOptions | None = None,
    scheduler: str | None = None,
    name: str | None = None,
    will_save: bool = False,
    allow_repeats: bool = False,
) -> EstimateResult:
    """Fit and compare the groups exactly, and judge a PyMC run of each unless told not to.

    ``name`` is what the result calls the data, in place of the table's own name. The rows get
    fingerprints only where those can be of use: with a prior, or if the caller ``will_save``.
    """
    reading = reading or ReadOptions()
    if rope is not None:
        rope = as_positive(rope, "--rope")
        if not by:
            raise InputError("--rope is about differences between groups, so it needs --by")
    history = provenance_of(prior.given)
    with open_table(source, reading, Reading.restored(history.reading)) as table:
        announce(f"Reading {table.name}")
        plan = prior.plan(table, columns, _label_columns(table, by), target, formula)
        # Groups that today's data lack keep the posterior that they had.
        earlier = prior.earlier_groups(plan)
        selection = replace(plan.selection, groups=tuple(earlier))
        if predict is not None:
            require_predictable(plan.flat, plan.columns)
        taker = None
        if will_save or prior.given:
            taker = fingerprinter(plan.flat, len(selection.columns), history.batches)
        summary = summarise(selection, seed=seed, scheduler=scheduler, fingerprinter=taker)
        taken = summary.fingerprints
        batches = batches_of(table, plan, taken, summary.rows) if taken and taken.rows else []
    notes, doubts = split_notes([*selection.notes, *summary.doubts])
    if summary.unlabelled:
        lacking = " or ".join(selection.by)
        notes.append(f"{summary.unlabelled:,} row(s) have no {lacking}, and are in no group.")
    problems, prior_notes = [], []
    for group in summary.groups:
        with _naming(group.label):
            own_prior, own_notes = prior.for_group(group, plan)
            problems.append(_usable(Problem(own_prior, group)))
            prior_notes.append(own_notes)
    if taken and batches:
        is_whole = not history.batches and all(map(made_its_prior, problems))
        doubts += check_repeats(batches, taken, is_whole, allow_repeats)
    learnt = (*history.batches, *(batch.learnt() for batch in batches))
    provenance = Provenance(selection.reading.document(), learnt)
    if refusal := _past_the_limits(problems, sampling):
        sampling = None
        notes.append(refusal)
    if earlier and not any(problem.group.label in earlier for problem in problems):
        doubts.append("None of these groups is in the prior. Is --by as it was, in the same order?")
    posteriors: dict[Any, Conjugate] = earlier | {p.group.label: p.posterior for p in problems}
    predictions = None
    if predict is not None:
        with open_table(predict, table.options.for_new_rows(), selection.reading) as new:
            announce(f"Predicting {new.name}")
            predictions = predict_rows(new, posteriors, selection.by)
        doubts += split_notes(predictions.warnings)[1]

    fits, trees = [], []
    seeds = np.random.SeedSequence(seed).generate_state(len(problems)).tolist()
    for index, problem in enumerate(problems):
        run = resample = None
        if sampling:
            run = sample_group(problem, sampling, seeds[index], len(problems))
            resample = location_sampler(problem, sampling, seeds[index])
            trees.append(run.tree)
        fits.append(_fit(problem, run, resample, prior_notes[index], index, len(problems)))
    draws = gathered(trees, problems, sampling.draws, seed) if sampling else None
    groups = [GroupPosterior(str(fit.group), fit.posterior, fit.parameters) for fit in fits]
    return EstimateResult(
        source=name or selection.name,
        columns=plan.columns,
        by=selection.label,
        model=_described(fits[0], plan),
        rope=rope,
        rows_read=summary.rows,
        rows_unlabelled=summary.unlabelled,
        seed=seed,
        sampler=sampling.sampler if sampling else None,
        sampling_refusal=refusal,
        fits=tuple(fits),
        comparisons=compare_groups(groups, rope),
        predictions=predictions,
        notes=tuple(notes),
        warnings=tuple(doubts),
        saved=with_provenance(posteriors if selection.by else fits[0].posterior, provenance),
        draws=draws,
    )


def _label_columns(table: Table, by: str | Sequence[str] | None) -> Columns:
    """Take text as one column's name if it is one, and otherwise as names with commas between."""
    return table.resolve_all(table.declared([by]) or [by] if isinstance(by, str) else by)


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
        if len(empty) == len(problem.columns):  # Columns that are derived lack values together.
            empty = [] if problem.is_regression else list(problem.outcomes)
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


def _fit(
    problem: Problem,
    run: GroupDraws | None,
    resample: Callable[[Any], Array] | None,
    notes: list[str],
    index: int,
    groups: int,
) -> Fit:
    posterior, prior, estimates = problem.posterior, problem.prior, point_estimates(problem)
    verdict, values = (run.verdict, run.values) if run else (None, None)
    is_drawn = index < DRAWN_GROUPS or (verdict is not None and verdict.status != "agree")
    most_columns, most_pairs = (20, 6) if groups == 1 else (4, 3)
    drawn, narrowing, new_row = set(), None, None
    if is_drawn:
        drawn = _labels_to_draw(problem, verdict, most_columns)
        narrowing = sharpening(problem, next(iter(values.values())) if values else None, resample)
        new_row = predictive(problem, estimates.ml, values, most_columns, most_pairs)
    conflict = find_conflict(prior, problem.data)
    parameters = exact_parameters(posterior, run.converted if run else None, drawn)
    by_label = {each.name: each for each in parameters}
    variances = noise_variances(posterior).items()
    return Fit(
        group=problem.group.label,
        rows_used=int(problem.data.n),
        rows_dropped=int(problem.group.rows - problem.data.n),
        prior=prior,
        posterior=posterior,
        log_evidence=log_marginal(prior, problem.data),
        parameters=tuple(parameters),
        noise={label: root_of(by_label[label], *variance) for label, variance in variances},
        p_negative=tuple(posterior.marginal("coef").cdf(0)) if problem.is_regression else (),
        sensitivity=sensitivities(problem, is_drawn),
        verdict=verdict,
        estimates=estimates,
        model_fit=model_fit(problem),
        notes=(*notes, *estimates.notes),
        warnings=(conflict,) if conflict else (),
        sharpening=narrowing,
        predictive=new_row,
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


def _described(fit: Fit, plan: Plan) -> FittedModel:
    """Work out what a report says of the model, from any group's fit."""
    likelihood, design = likelihood_of(fit.prior), saved_design(plan.flat)
    model = FittedModel(
        family=likelihood.name,
        title=likelihood.title,
        description=description(fit.prior),
        subjects={p.name: likelihood.describe(p.name, plan.columns[0]) for p in fit.locations},
        are_proportions=isinstance(likelihood, CategoricalLikelihood),
    )
    if design is None:
        return model
    return replace(
        model,
        target=design.response,
        formula=design.formula,
        has_intercept=bool(design.intercept),
        has_interaction=bool(design.formula and design.parsed.has_interaction),
        baselines=tuple(_baselines(design, plan.flat.columns or ())),
    )


def _baselines(design: Design, names: Columns) -> Iterator[tuple[str, str]]:
    """Find each category's reference level, which is the one that no coefficient is named for."""
    for column, levels in design.levels.items():
        coded = re.compile(
            rf"(?:^|:)(?:C\()?`?{re.escape(column)}`?(?:[,)].*?)?\[T\.(.*?)\](?=:|$)"
        )
        present = {level for name in names for level in coded.findall(name)}
        absent = [level for level in levels if str(level) not in present]
        if len(absent) == 1:
            yield column, str(absent[0])
