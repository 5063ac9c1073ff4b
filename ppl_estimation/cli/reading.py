"""The flags of every command that reads a table."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from ..io.tables.options import ReadOptions

_T = TypeVar("_T")

_FLAGS: dict[str, tuple[Any, str, str]] = {
    "sheet": (str, "NAME", "Sheet of a workbook, by name or from 1. Default: the first."),
    "encoding": (str, "NAME", "Encoding of a text file, such as cp1252. Default: UTF-8."),
    "delimiter": (str, "CHAR", "What separates fields, or 'tab'. Default: found from the file."),
    "decimal": (str, "CHAR", "The decimal mark, '.' or ','. Default: found from the file."),
    "thousands": (str, "CHAR", "The mark between thousands, as in 1,234.5. Default: none."),
    "skip_rows": (int, "N", "Rows above the header to pass over, such as a title."),
    "header_rows": (int, "N", "0: no header. 1: names. 2: names, then a row such as units."),
    "last_row": (int, "N", "The last row to read, numbered as in a spreadsheet."),
    "missing": (list[str], "TEXT", "Means missing, in place of NA, NaN and so on. Repeatable."),
    "similar_labels": (str, "keep|merge", "What to do with labels such as 'male' and 'Male'."),
}


def reads_tables(command: Callable[..., _T]) -> Callable[..., _T]:
    """Replace a command's parameter ``reading`` by one flag for each field of ``ReadOptions``."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> _T:
        given = {name: value for name in _FLAGS if (value := options.pop(name, None)) is not None}
        if missing := given.pop("missing", None):
            given["missing"] = tuple(missing)
        if given.get("delimiter") in ("tab", r"\t"):
            given["delimiter"] = "\t"
        return command(*arguments, **options, reading=ReadOptions(**given))

    signature = inspect.signature(command)
    parameters = [own for name, own in signature.parameters.items() if name != "reading"]
    for name, (kind, metavar, text) in _FLAGS.items():
        option = typer.Option(metavar=metavar, help=text, min=0 if kind is int else None)
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
