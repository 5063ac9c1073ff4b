"""The part of a formula that looks like Python, such as ``log(dose)``.

formulaic would hand it to ``eval``, and a formula can come from a saved file. So it is read into a
tree of columns, constants and listed functions, and nothing else can be written in it. Every such
function works row by row, or from a state that is saved, so batches give what the whole would.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import TRANSFORMS

from ..errors import InputError

_NUMPY = """log log2 log10 log1p exp exp2 expm1 sqrt cbrt square abs absolute sign floor ceil sin
    cos tan arcsin arccos arctan sinh cosh tanh arcsinh power minimum maximum""".split()  # noqa: SIM905
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Invert: "logical_not",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ROW_WISE: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), getattr(np, name).nin) for name in _NUMPY},
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "I": (lambda values: values, 1),
}
"""Each function, and its number of arguments."""

BY_MOMENTS = ("center", "scale", "standardize", "poly")
BY_QUANTILES = ("bs", "cr", "cs", "cc")
_CODINGS = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff")},
    **{
        f"contr.{name}": getattr(TRANSFORMS["contr"], name)
        for name in ("treatment", "SAS", "sum", "helmert", "poly", "diff")
    },
}
_LARGEST_SIZE = 200
"""The most columns of one transform: as many as a whole regression may have."""

_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


class Column(NamedTuple):
    """A column of the table."""

    name: str


class Call(NamedTuple):
    """A listed function of some operands. ``text`` is the key of any state that it learns."""

    name: str
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    text: str
    settings: tuple[Any, ...] = ()
    options: Mapping[str, Any] = {}


Node = Column | Call | float | str


def parse(text: str) -> Node:
    """Read an expression, and refuse whatever is not listed."""
    plain = _QUOTED.sub(lambda match: match[1] or f" Q({match[2]!r}) ", text)
    try:
        return _read(ast.parse(plain.strip(), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"cannot read {text!r} in the formula: {error}") from error


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all below it."""
    yield node
    for operand in node.operands if isinstance(node, Call) else ():
        yield from walk(operand)


def _read(node: ast.expr) -> Node:
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name() | ast.Attribute() if name := _dotted(node):
            return {"np.pi": np.pi, "np.e": np.e}.get(name) or Column(name)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _operation(node, op, operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _operation(node, op, left, right)
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(f"^ is no power in {ast.unparse(node)[:80]}; write **, as in I(x**2)")
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
            return _operation(node, comparison, left, right)
        case ast.Call(ast.Name("Q"), [ast.Constant(value=str() as name)], []):
            return Column(name)
        case ast.Call(function, [_, *_]) if name := _dotted(function):
            return _call(name, node)
    raise _refusal(node)


def _operation(node: ast.expr, operator: ast.AST, *operands: ast.expr) -> Call:
    name = _OPERATORS[type(operator)]
    return Call(name, getattr(np, name), tuple(map(_read, operands)), ast.unparse(node))


def _call(name: str, node: ast.Call) -> Call:
    text = ast.unparse(node)
    function, arity = _ROW_WISE.get(name.removeprefix("np."), (None, 0))
    if function and len(node.args) == arity and not node.keywords:
        return Call(name, function, tuple(map(_read, node.args)), text)
    if name not in ("C", *BY_MOMENTS, *BY_QUANTILES):
        raise _refusal(node)
    settings, options = tuple(map(_setting, node.args[1:])), _options(node)
    sizes = [*settings[: None if name == "poly" else 3], options.get("df"), options.get("degree")]
    if name != "C" and any(isinstance(n, int | float) and n > _LARGEST_SIZE for n in sizes):
        raise InputError(f"{text} in the formula has more than {_LARGEST_SIZE} columns")
    if name in BY_MOMENTS and name != "poly" and (settings or options.keys() - {"ddof"}):
        raise InputError(f"{text}: for a given centre or scale, write it out, as in I((x - 5) / 2)")
    return Call(name, TRANSFORMS[name], (_read(node.args[0]),), text, settings, options)


def _options(node: ast.Call) -> dict[str, Any]:
    if any(each.arg is None or each.arg.startswith("_") for each in node.keywords):
        raise _refusal(node)
    return {str(each.arg): _setting(each.value) for each in node.keywords}


def _setting(node: ast.expr) -> Any:
    """Read a literal, or a coding of categories such as ``Treatment('VC')``."""
    if (name := _dotted(node)) in _CODINGS:
        return _CODINGS[name]()
    if isinstance(node, ast.Call) and (name := _dotted(node.func)) in _CODINGS:
        return _CODINGS[name](*map(_setting, node.args), **_options(node))
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise _refusal(node) from None


def _dotted(node: ast.expr) -> str:
    """Return a name such as ``np.log`` or ``Sepal.Length``, or nothing."""
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _refusal(node: ast.expr) -> InputError:
    names = ", ".join(["C", "I", *BY_MOMENTS, *BY_QUANTILES, *_NUMPY, "clip", "where"])
    return InputError(
        f"{ast.unparse(node)[:80]!r} is not allowed in a formula, which runs no code. It may have "
        f"columns, numbers, arithmetic, comparisons and these functions: {names}"
    )
