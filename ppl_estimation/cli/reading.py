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
    "categorical": (list[str], "A,B", "Columns to read as categories, whatever they hold."),
    "numeric": (list[str], "A,B", "Columns to read as numbers, though they look like codes."),
    "date_order": (str, "dmy|mdy|ymd", "How to read a date such as 01/02/2024."),
    "censored": (str, "limit|half|missing", "Read <4.0 as 4, as 2, or as missing."),
}


def reads_tables(command: Callable[..., _T]) -> Callable[..., _T]:
    """Replace a command's parameter ``reading`` by one flag for each field of ``ReadOptions``."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> _T:
        # Some versions of Typer give an empty list for a repeatable flag that is absent.
        given = {name: value for name in _FLAGS if (value := options.pop(name, None)) != []}
        return command(*arguments, **options, reading=ReadOptions.of(**given))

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
