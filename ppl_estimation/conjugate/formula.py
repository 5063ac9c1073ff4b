"""Formulas. formulaic expands the terms, codes the categories and names the columns."""

import math
import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.materializers.types import FactorValues
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.algos.sanitize_tokens import sanitize_python_code
from formulaic.parser.types import ASTNode, Factor, Term, Token

from ..aliases import Array, Columns, Values
from ..errors import BadRow, InputError
from ..names import find_levels, unseen
from .expressions import BY_MOMENTS, BY_QUANTILES, Call, Column, Node, parse, walk

_LITERAL, _LOOKUP = Factor.EvalMethod.LITERAL, Factor.EvalMethod.LOOKUP
_AVAILABLE = "__formulaic_variables_available__"

SUMS_TO_ONE = "sums_to_one"
"""In the state of a spline whose columns add up to an intercept."""


class Learnt(Protocol):
    """What a formula has learnt from its data. ``Design`` describes each part."""

    @property
    def levels(self) -> Mapping[str, tuple[Hashable, ...]]: ...

    @property
    def text_levels(self) -> Mapping[str, tuple[Hashable, ...]]: ...

    @property
    def state(self) -> Mapping[str, Any]: ...


class Formula:
    """A parsed ``response ~ terms``. ``available`` are the columns that a dot stands for."""

    def __init__(self, text: str, available: Columns) -> None:
        with _explained(f"cannot read the formula {text!r}"):
            self._symbolic = symbolic = _Symbolic(text, available)
            sides, meanings = symbolic.expanded(), symbolic.meanings
        left, right = getattr(sides, "lhs", None), getattr(sides, "rhs", None)
        if not all(isinstance(side, formulaic.SimpleFormula) and side for side in (left, right)):
            raise InputError(f"a formula has the form 'y ~ x + ...', and {text!r} does not")
        responses = [factor for term in sides.lhs for factor in term.factors]
        if len(responses) > 1 or responses[0].eval_method is _LITERAL:
            raise InputError(f"the formula {text!r} must have one response on the left of ~")
        self.response, self.outcome = meanings[responses[0].expr]
        found = [factor.expr for term in sides.rhs for factor in term.factors]
        self.factors = dict(meanings[symbol] for symbol in found if symbol in meanings)
        if self.response in self.factors:
            raise InputError(f"{self.response!r} is on both sides of the formula")

        def named(factor: Factor) -> Factor:
            known = factor.expr in meanings
            return Factor(meanings[factor.expr][0], eval_method=_LOOKUP) if known else factor

        # Every factor is a name to look up, so formulaic evaluates nothing.
        self._terms = formulaic.SimpleFormula([Term(map(named, t.factors)) for t in sides.rhs])
        self.terms = [str(term) for term in self._terms]
        self.has_interaction = any(term.degree > 1 for term in self._terms)
        self.has_intercept = self.terms[0] == "1"
        self.predictors, self.outcomes = _columns(*self.factors.values()), _columns(self.outcome)
        nodes = [each for top in (self.outcome, *self.factors.values()) for each in walk(top)]
        calls = {each.text: each for each in nodes if isinstance(each, Call)}.values()
        self.learning = [call for call in calls if call.name in (*BY_MOMENTS, *BY_QUANTILES)]
        operands = [call.operands[0] for call in calls if call.name == "C"]
        self.categorical = {each.name for each in operands if isinstance(each, Column)}

    @property
    def named(self) -> Columns:
        """The columns that the text itself names, also those that it subtracts."""
        return self._symbolic.named

    @property
    def has_dot(self) -> bool:
        """Whether it uses a dot, for all other columns."""
        return "." in self._symbolic.parts

    def require_every_operator_to_count(self) -> None:
        """Refuse ``x**2`` and ``x * x``, which look like a square and expand to ``x``."""
        self._symbolic.require_no_square()

    def most_columns(self, design: Learnt) -> int:
        """Bound the columns that the categories and their interactions could take."""
        sizes = {
            text: max((len(design.levels.get(name, "1")) for name in _columns(node)), default=1)
            for text, node in self.factors.items()
        }
        return sum(math.prod(sizes.get(f.expr, 1) for f in term.factors) for term in self._terms)

    def matrix(self, design: Learnt, values: Values, size: int) -> tuple[Array, Columns]:
        """Return X and the names of its columns."""
        context = {text: evaluate(node, design, values) for text, node in self.factors.items()}
        with _explained("cannot use the formula"), np.errstate(over="ignore"):
            built = self._terms.get_model_matrix(
                pd.DataFrame(index=range(size)), context, na_action="ignore", output="pandas"
            )
            return built.to_numpy(dtype=float), tuple(built.model_spec.column_names)

    def target(self, design: Learnt, values: Values) -> Array:
        """Return y."""
        y = evaluate(self.outcome, design, values)
        if type(y) is not np.ndarray or y.ndim != 1:
            raise InputError(
                f"the response {self.response!r} must be one column of numbers; name it in "
                "--numeric if it is, and for the proportions of labels, use --family categorical"
            )
        return y


@lru_cache(maxsize=32)
def parse_formula(text: str, available: Columns) -> Formula:
    """Read a formula once."""
    return Formula(text, available)


def evaluate(node: Node, design: Learnt, values: Values) -> Any:
    """Compute one factor, and refuse a row for which it is not a finite number."""
    result = _evaluate(node, design, values)
    if isinstance(result, np.ndarray) and result.dtype == bool:
        return result.astype(float)
    if isinstance(result, str | float):
        raise InputError(f"a term of the formula is the constant {result!r}, and has no column")
    return result


def as_matrix(result: Any) -> Array:
    """Give the value of a numeric factor the shape (rows, columns)."""
    result = getattr(result, "__wrapped__", result)
    return np.column_stack(list(result.values()) if isinstance(result, dict) else [result])


def transformed(call: Call, design: Learnt, values: Values, state: dict[str, Any]) -> Any:
    """Apply a transform that has a state. It fills an empty one from these values."""
    operand = _numbers(call, _evaluate(call.operands[0], design, values))
    with _explained(f"cannot compute {call.text}"), np.errstate(all="ignore"):
        return call.function(operand, *call.settings, **call.options, _state=state)


def _evaluate(node: Node, design: Learnt, values: Values) -> Any:
    if isinstance(node, Column):
        is_text = node.name in design.text_levels
        return _categories(node.name, design, values) if is_text else values[node.name]
    if not isinstance(node, Call):
        return node
    if node.name == "C":
        return _coded(node, design, values)
    if node.name in (*BY_MOMENTS, *BY_QUANTILES):
        saved = design.state.get(node.text, {})
        with _explained(f"the saved state of {node.text} is damaged"):
            state = {key: _decoded(each) for key, each in saved.items()}
        result = transformed(node, design, values, state)
        if state.keys() != saved.keys():
            raise InputError(f"the saved state of {node.text} is damaged")
        if saved.get(SUMS_TO_ONE):
            # Like a category, it then loses its first column wherever an intercept would repeat it.
            result = FactorValues(result, spans_intercept=True, drop_field=1)
    else:
        operands = [_evaluate(each, design, values) for each in node.operands]
        if node.name in ("equal", "not_equal") and any(isinstance(x, str) for x in operands):
            return _is_level(node, *operands) == (node.name == "equal")
        with np.errstate(all="ignore"):
            result = node.function(*(_numbers(node, each) for each in operands))
    for row in np.flatnonzero(~np.isfinite(as_matrix(result)).all(axis=1))[:1]:
        given = ", ".join(f"{name} is {values[name][row]:.12g}" for name in _columns(node))
        raise BadRow(row, f"{node.text} is not a finite number where {given}")
    return result if isinstance(result, dict) or np.ndim(result) else float(result)


def _numbers(call: Call, operand: Any) -> Array:
    if not isinstance(operand, float) and type(operand) is not np.ndarray:
        raise InputError(
            f"{call.text} in the formula needs a column of numbers; if one that is read as "
            "categories holds numbers, name it in --numeric"
        )
    return np.asarray(operand, dtype=float)


def _is_level(call: Call, *operands: Any) -> Any:
    column, level = operands[::-1] if isinstance(operands[0], str) else operands
    if not isinstance(column, pd.Series):
        raise InputError(f"{call.text} in the formula compares text with numbers")
    return np.asarray(column == _level(call, column, level))


def _level(call: Call, column: pd.Series, written: Hashable) -> Hashable:
    """Find the level that a formula names, which may be any spelling of a merged one."""
    levels = list(column.cat.categories)
    (at,) = find_levels(levels, [written], similar=True)
    if at < 0:
        raise InputError(f"in {call.text}, {unseen(written, levels)}")
    return levels[at]


def _categories(name: str, design: Learnt, values: Values) -> pd.Series:
    """Give a column all of its levels, whichever of them these rows have."""
    if name not in design.levels:
        raise InputError(f"the saved regression lacks the levels of {name!r}")
    levels, codes = design.levels[name], values[name]
    if name not in design.text_levels:
        distinct, index = np.unique(codes, return_inverse=True)
        codes = find_levels([float(each) for each in levels], distinct.tolist())[index]  # type: ignore[arg-type,assignment]
        for row in np.flatnonzero(codes < 0)[:1]:
            raise BadRow(row, f"in {name!r}, {unseen(values[name][row].item(), levels)}")
    return pd.Series(pd.Categorical.from_codes(codes.astype(int), list(levels)))


def _coded(call: Call, design: Learnt, values: Values) -> Any:
    (operand,), options = call.operands, dict(call.options)
    if isinstance(operand, Column):
        column = _categories(operand.name, design, values)
    elif getattr(truth := _evaluate(operand, design, values), "dtype", None) == np.bool_:
        column = pd.Series(pd.Categorical(truth, [False, True]))
    else:
        raise InputError(f"{call.text} in the formula must be of a column, or of a comparison")

    def spelt(coding: Any) -> Any:
        is_named = isinstance(getattr(coding, "base", None), str)
        return replace(coding, base=_level(call, column, coding.base)) if is_named else coding

    settings = list(map(spelt, call.settings))
    options = {name: spelt(each) for name, each in options.items()}
    with _explained(f"cannot use {call.text}, whose levels are {list(column.cat.categories)}"):
        if order := options.pop("levels", None):
            column = column.cat.reorder_categories(order)
        return call.function(column, *settings, **options)


def _decoded(saved: Any) -> Any:
    """Undo JSON, which has no arrays and no numbers as keys."""
    if isinstance(saved, dict):
        return {int(key): float(each) for key, each in saved.items()}
    return np.array(saved, dtype=float) if isinstance(saved, list) else saved


class _Symbolic:
    """A formula in which each factor is a symbol, with each symbol's name and tree.

    formulaic evaluates some calls even as it parses, so it is shown none.
    """

    def __init__(self, text: str, available: Columns) -> None:
        self._symbols: dict[str, str] = {}
        self.meanings: dict[str, tuple[str, Node]] = {}
        self.parts: list[str] = []
        responses = None
        for token in tokenize(text):
            self.parts.append(self._part(token))
            if responses is None and "~" in self.parts[-1]:
                responses = _columns(*(node for _, node in self.meanings.values()))
        self.named = _columns(*(node for _, node in self.meanings.values()))
        others = [name for name in available if name not in (responses or ())]
        symbols = [self._symbol(name, Column(name)) for name in others]
        self._context = {_AVAILABLE: symbols}

    def _part(self, token: Token) -> str:
        if token.kind is Token.Kind.PYTHON:
            node = parse(token.token)
            return self._symbol(sanitize_python_code(token.token), node)
        if token.kind is Token.Kind.NAME and token.token != ".":
            return self._symbol(token.token, Column(token.token))
        if re.fullmatch(r"[-+*/:^~().\d]+|in", token.token):
            return "%in%" if token.token == "in" else token.token
        raise InputError(f"it has {token.token!r}")

    def _symbol(self, name: str, node: Node) -> str:
        symbol = self._symbols.setdefault(name, f"v{len(self._symbols)}")
        self.meanings.setdefault(symbol, (name, node))
        return symbol

    def _spelt(self, text: str) -> str:
        return re.sub(r"v\d+", lambda symbol: self.meanings[symbol[0]][0], text)

    def expanded(self) -> Any:
        """Return the terms of both sides."""
        try:
            return formulaic.Formula.from_spec(" ".join(self.parts), context=dict(self._context))
        except FormulaicError as error:
            reason = self._spelt(str(error).partition("\n")[0])
            if re.search(
                r"\*\*|\^|[/*] [\d.]|[\d.] \*", re.sub(r"v\d+", "v", " ".join(self.parts))
            ):
                reason = f"{reason.removesuffix('.')}; write arithmetic inside I(), as in I(x**2)"
            raise InputError(reason) from error

    def require_no_square(self) -> None:
        """Refuse a power that adds no term, and a term crossed with itself."""
        # A dot is taken for two columns, since whether it has more than one is the table's doing.
        context = {_AVAILABLE: ["one", "other"], "__formulaic_variables_used_lhs__": []}
        pending = [DefaultFormulaParser().get_ast(" ".join(self.parts), context=context)]
        while pending:
            if not isinstance(node := pending.pop(), ASTNode):
                continue
            pending += node.args
            if (operator := node.operator.symbol) not in ("**", "^", "*", ":"):
                continue
            left, right, whole = (
                set(each.to_terms(context=context)) for each in (*node.args, node)
            )
            is_power = operator in ("**", "^")
            named = sorted(self._spelt(str(term)) for term in left if term.degree)
            has_more = {term for term in whole if term.degree} - left - right
            if named and not has_more and (list(right) != ["1"] if is_power else left == right):
                power = str(next(iter(right))) if is_power else "2"
                base, terms = named[0], " + ".join(named)
                example = (
                    f"I({base if base.isidentifier() or '(' in base else f'`{base}`'}**{power})"
                )
                raise InputError(
                    f"in a formula {operator} crosses terms, and crossing {terms} with itself adds "
                    f"nothing; for a power, write it inside I(), as in {example}"
                )


def without_in_dot(text: str, names: Collection[str]) -> str:
    """Rewrite a formula so that its dot does not stand for these columns."""
    removed = "".join(f" - {name if name.isidentifier() else f'`{name}`'}" for name in names)
    dots = [token.source_start for token in tokenize(text) if token.token == "."]
    for at in reversed(dots if removed else []):
        text = f"{text[:at]}(.{removed}){text[at + 1 :]}"
    return text


def _columns(*nodes: Node) -> Columns:
    found = (each for node in nodes for each in walk(node))
    return tuple(dict.fromkeys(each.name for each in found if isinstance(each, Column)))


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """Turn whatever formulaic raises for a user's mistake into one line."""
    try:
        yield
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError) as e:
        raise InputError(f"{what}: {(str(e).splitlines() or [repr(e)])[0]}") from e
