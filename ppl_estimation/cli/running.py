"""What every command shares: three options, output and exit codes."""

import csv
import functools
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from rich.console import Console

from ..errors import InputError
from ..progress import announce, log_level, logger
from ..reporting.terminal import show

if TYPE_CHECKING:
    from ..files import Content
    from ..output import Output
    from ..reporting.page import Block, Page
    from ..workflows.result import Result

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Folder for report.html, result.json and draws.nc.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result alone, as JSON.")]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="A,B", help="Columns to use; quote one with a comma. Default: all numeric."
    ),
]
DEFAULT_OUT = Path("report")

_EXIT_CODES = {"agree": 0, "done": 0, "disagree": 1, "inconclusive": 3}
_BAD_INPUT, _INTERNAL_FAILURE, _INTERRUPTED = 2, 4, 130


class Outcome(NamedTuple):
    """What a command returns: its result, report, terminal text and any other files.

    A command makes its ``output`` first of all, since that refuses what could not be written.
    """

    output: "Output"
    result: "Result"
    page: "Page"
    summary: "Iterable[Block]"
    extra: "Mapping[Path, Content] | None" = None


def split_names(text: str | None) -> list[str] | None:
    """Split the value of ``--columns`` as a line of CSV."""
    return None if text is None else next(csv.reader([text], skipinitialspace=True), [])


def guarded(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Make a command of a function that has the option ``json``.

    Whatever the work prints, such as a model file's own output, goes to standard error.
    """

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            with log_level(logger.name, logging.DEBUG):
                code = _run(command, options)
        except InputError as error:
            logger.error(f"error: {error}")
            code = _BAD_INPUT
        except KeyboardInterrupt:
            logger.error("Interrupted. Earlier output is untouched.")
            code = _INTERRUPTED
        except MemoryError:
            logger.error("error: out of memory; use fewer columns or groups")
            code = _INTERNAL_FAILURE
        except Exception as error:
            if os.environ.get("PPL_ESTIMATION_TRACEBACK"):
                traceback.print_exc()
            logger.error(
                f"internal failure: {type(error).__name__}: {error} "
                "(set PPL_ESTIMATION_TRACEBACK=1 for details)"
            )
            code = _INTERNAL_FAILURE
        raise typer.Exit(code)

    return run


def _run(command: Callable[..., Outcome], options: dict[str, Any]) -> int:
    from ..files import to_json
    from ..output import REPORT
    from ..reporting.output import write_output

    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: logger.warning(f"warning: {message}")
        outcome = command(**options)
        document = write_output(outcome.output, outcome.result, outcome.page, outcome.extra)
    if options["json"]:
        sys.stdout.write(to_json(document))
    else:
        show(outcome.summary, Console())
    announce(f"Wrote {outcome.output.folder / REPORT}")
    return _EXIT_CODES[outcome.result.status]
