"""From ``--target``, ``--formula`` or a saved regression to the columns of X and y."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...aliases import Array, Columns, Values
from ...columns.types import ColumnType
from ...conjugate.design import INTERCEPT, Design
from ...conjugate.family import Conjugate
from ...conjugate.regression import ConjugateRegression, require_columns, saved_design, with_design
from ...errors import BadRow, InputError
from ...io.tables.choice import FEATURES, choose
from ...io.tables.labels import KnownLevels, too_few_labels
from ...io.tables.selection import Derivation, Selection
from ...io.tables.table import Table
from ...names import listed, quoted
from .plan import MAX_COLUMNS, Plan, columns_of, require_few_columns
from .survey import survey

Unused = Mapping[str, Sequence[str]]


def regression_plan(
    table: Table,
    prior: Conjugate | None,
    columns: Sequence[str] | None,
    by: Columns,
    target: str | None,
    formula: str | None,
) -> Plan:
    """Settle the design, and read the table through it. The intercept is added to statistics."""
    if formula is not None and (target is not None or columns is not None):
        raise InputError("--formula names the columns, so leave out --target and --columns")
    notes: list[str] = []
    unused: Unused = {}
    if prior and (design := saved_design(prior)):
        _require_the_same(design, table, columns, target, formula)
        names, is_fitted = prior.columns or (), True
    else:
        is_fitted = False
        if formula is not None:
            design, text, numeric = _of_formula(table, formula, by, notes)
        elif target is not None:
            design, text = _of_target(table, prior, columns, by, target, notes)
            numeric = {}
        else:
            raise InputError(
                "the prior, a ConjugateRegression, is for a regression: give --target or --formula"
            )
        try:
            design, names, unused = _learnt(table, design, text, numeric, notes)
        except BadRow as row:
            raise InputError(row.reason) from None
        if prior and design.formula is None and prior.dim == len(names) - 1:
            design, names = replace(design, adds_intercept=False), names[1:]
    require_few_columns(len(names) - bool(design.intercept))
    if len(set(names)) < len(names):
        raise InputError(f"two of the regression's columns have the same name: {list(names)}")
    if prior:
        require_columns(prior, (design.formula is None and prior.columns) or names)
    chosen = inputs_of(table, design, design.inputs, by, unused, fitted=is_fitted)
    flat = with_design(ConjugateRegression.noninformative(len(names)), design, names)
    selection = replace(
        chosen,
        columns=(*names[bool(design.intercept) :], design.response),
        notes=(*notes, *chosen.notes),
    )
    if design.formula is not None or design.levels:
        derivation = Derivation(chosen.columns, partial(_rows, flat, design))
        return Plan(replace(selection, derivation=derivation), flat)
    # The columns take the prior's spelling, which may differ from the table's.
    pairs = zip(selection.columns, chosen.columns, strict=True)
    return Plan(replace(selection, types={new: chosen.types[own] for new, own in pairs}), flat)


def inputs_of(
    table: Table,
    design: Design,
    names: Columns,
    by: Columns,
    unused: Unused | None = None,
    *,
    fitted: bool = True,
) -> Selection:
    """Select some of a design's columns, with text as positions among its levels.

    The design was ``fitted`` to other rows, unless it has just been learnt from this table.
    """
    text = [name for name in names if name in design.text_levels]
    chosen = table.select(names, label=by, levels=text, fitted=fitted, may_be_empty=True)
    encoders = {
        own: KnownLevels(own, levels, chosen.options, (unused or {}).get(name, ()))
        for name, own in zip(names, chosen.columns, strict=True)
        if (levels := design.text_levels.get(name))
    }
    return replace(chosen, encoders=encoders)


def by_name(names: Columns, rows: Array) -> Values:
    """Split rows into their columns."""
    return dict(zip(names, rows.T, strict=True))


def _rows(regression: Conjugate, design: Design, given: Array) -> Array:
    """Return X without its intercept, and then y."""
    values = by_name(design.inputs, given)
    matrix, names = design.matrix(values, len(given))
    require_columns(regression, names)
    return np.vstack([matrix.T[bool(design.intercept) :], design.target(values)]).T


def _require_the_same(
    design: Design,
    table: Table,
    columns: Sequence[str] | None,
    target: str | None,
    formula: str | None,
) -> None:
    if formula is not None:
        from ...conjugate.formula import parse_formula

        asked = parse_formula(formula, design.inputs)
        same = design.formula is not None and asked.response == design.response
        same = same and set(asked.terms) == set(design.parsed.terms)
    else:
        same = target is None or (
            table.has(design.response) and table.resolve(target) == table.resolve(design.response)
        )
    if not same:
        own = design.formula or f"{design.response} on {', '.join(design.predictors)}"
        raise InputError(
            f"the prior is for the regression {own!r}, which it remembers; "
            "leave out --formula and --target"
        )
    if columns is not None:
        columns_of(design.inputs, table, [*columns, *design.outcomes])


def _of_formula(
    table: Table, formula: str, by: Columns, notes: list[str]
) -> tuple[Design, list[str], dict[str, Any]]:
    """Return the design, its columns of text, and the type of each number that is a category."""
    from ...conjugate.formula import parse_formula, without_in_dot

    parsed = parse_formula(formula, tuple(name for name in table.columns if name not in by))
    parsed.require_every_operator_to_count()
    if parsed.has_dot:
        spelt = {table.resolve(name): name for name in parsed.named}
        taken = {*by, *table.resolve_all(parsed.outcomes)}
        types = table.types([name for name in table.columns if name not in taken])
        baselines = table.baselines(types) if parsed.has_intercept else {}
        default = choose(types, FEATURES, unusable=baselines).columns
        others = {name: own for name, own in types.items() if name in default or name not in spelt}
        choice = choose(others, FEATURES, "--formula", baselines)
        notes += choice._replace(columns=[]).notes
        # Once it is saved, a dot stands for every column that the formula reads.
        available = tuple(spelt.get(name, name) for name in default)
        read = parse_formula(formula, available).predictors
        formula = without_in_dot(formula, [name for name in read if name not in available])
        parsed = parse_formula(formula, available)
    design = Design(formula, parsed.predictors, parsed.outcomes)
    if not design.outcomes:
        raise InputError(f"the response {parsed.response!r} uses no column")
    text: list[str] = []
    numeric: dict[str, Any] = {}
    for name, own in table.types(design.inputs).items():
        if name not in parsed.categorical:
            text += _if_category(name, own, notes)
        elif own.kind == "flag":
            numeric[name] = bool
        elif own.is_plain:
            numeric[name] = int if own.is_whole else float
        else:
            text.append(name)
    return design, text, numeric


def _if_category(name: str, own: ColumnType, notes: list[str]) -> list[str]:
    """List the column if it holds categories, and refuse codes that are more like measurements."""
    if own.kind != "category":
        return []
    if own.remarks and own.has_many_levels:
        raise InputError(
            f"column {quoted(name)} is read as labels, such as {quoted(own.example)}, but most "
            "rows have their own; name it in --numeric if it holds numbers, or in --categorical"
        )
    notes += own.remarks
    return [name]


def _of_target(
    table: Table,
    prior: Conjugate | None,
    columns: Sequence[str] | None,
    by: Columns,
    target: str,
    notes: list[str],
) -> tuple[Design, list[str]]:
    target, named = table.resolve(target), prior.columns if prior else None
    if named and named[0] == INTERCEPT not in table.columns:
        named = named[1:]
    asked = columns and [name for name in table.resolve_all(columns) if name != target]
    if (given := columns_of(named, table, asked)) is None:
        choice = table.default_columns([*by, target], predictors=True)
        predictors, types = tuple(choice.columns), table.types([*choice.columns, *choice.left_out])
        notes += choice.notes
        if flags := [name for name in predictors if types[name].kind == "flag"]:
            notes.append(f"True is read as 1 and false as 0 in {listed(flags)}.")
        if texts := [name for name in choice.left_out if types[name].kind == "category"]:
            notes.append(
                f"Warning: the regression leaves out {listed(texts)}, since text is not used by "
                "default. To use a column as categories, name it in --columns or --formula."
            )
    elif not (predictors := table.resolve_all(given)) and not columns:
        raise InputError("no columns were chosen; name some with --columns")
    design = Design(None, predictors, (target,), adds_intercept=INTERCEPT not in predictors)
    types = table.types(predictors) if columns and not named else {}
    return design, [each for name, own in types.items() for each in _if_category(name, own, notes)]


def _learnt(
    table: Table, design: Design, text: list[str], numeric: dict[str, Any], notes: list[str]
) -> tuple[Design, Columns, Unused]:
    """Find the levels and the transforms' state. Also return the names of the columns of X."""
    inputs = design.inputs
    if design.formula is None and not text:
        return design, design.matrix(by_name(inputs, np.empty((0, len(inputs)))), 0)[1], {}
    chosen = table.select(inputs, levels=text)
    own = dict(zip(inputs, chosen.columns, strict=True))
    learning = design.parsed.learning if design.formula is not None else []
    if text or numeric or learning:
        declared = {own[name]: table.categories.get(own[name], ()) for name in text}
        found = survey(chosen, declared, [own[name] for name in numeric], sampled=bool(learning))
        sample, unused = found.sample, {name: found.unused[own[name]] for name in text}
        levels = {name: tuple(found.levels[own[name]]) for name in text}
        levels |= {name: _typed(found.levels[own[name]], kind) for name, kind in numeric.items()}
        design = replace(design, levels=levels)
        notes += found.doubts
    else:
        sample, unused = next(_complete_rows(chosen), np.empty((0, 0)))[:1], {}
        if not len(sample):
            raise InputError("every row has a missing value, so no row can be used")
    for name, (first, *others) in design.levels.items():
        if not others:
            raise too_few_labels(f"has only the level {first!r}", "leave it out", notes, own[name])
    if (
        design.formula is not None
        and (most := design.parsed.most_columns(design)) > 5 * MAX_COLUMNS
    ):
        require_few_columns(most)
    if learning:
        from ...conjugate.expressions import BY_QUANTILES
        from ...conjugate.transform_state import with_state

        rows = inputs_of(table, design, inputs, (), unused, fitted=False)
        design = with_state(
            design,
            by_name(inputs, sample),
            None if found.is_whole else lambda: map(partial(by_name, inputs), _complete_rows(rows)),
        )
        if not found.is_whole and any(call.name in BY_QUANTILES for call in learning):
            notes.append(f"The knots of splines are quantiles of {len(sample):,} random rows.")
    return design, design.matrix(by_name(inputs, sample[:1]), 1)[1], unused


def _typed(levels: list[float], kind: Any) -> tuple[Any, ...]:
    """Write numeric levels as pandas would have read them, since they go into names."""
    return tuple(map(kind if all(kind(each) == each for each in levels) else float, levels))


def _complete_rows(selection: Selection) -> Iterator[Array]:
    for values, _ in selection.batches():
        if len(complete := values[~np.isnan(values).any(axis=1)]):
            yield complete
