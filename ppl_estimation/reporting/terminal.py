"""Blocks as terminal text."""

from collections.abc import Iterable

from rich import box, table
from rich.console import Console
from rich.text import Text

from ..progress import printable
from .page import Block, Callout, Code, Lead, Subheading, TextTable

_STYLES = {"agree": "green", "disagree": "red", "inconclusive": "yellow", "warning": "yellow"}


def plain(text: str, style: str = "") -> Text:
    """Wrap text so that neither Rich nor the terminal finds a command in it."""
    return Text(printable(text), style=style)


def show(blocks: Iterable[Block], console: Console) -> None:
    """Print every block that is not a figure."""
    for block in blocks:
        match block:
            case str():
                console.print(plain(block), soft_wrap=True)
            case Subheading(text):
                console.print(plain(text, "bold"))
            case Code(text) | Lead(text):
                console.print(plain(text), soft_wrap=True)
            case Callout(tone, title, text, items):
                heading = plain(f"{title}.", f"bold {_STYLES.get(tone, '')}")
                console.print(Text.assemble(heading, " ", plain(text)), soft_wrap=True)
                for item in items:
                    console.print(plain(f"  - {item}"), soft_wrap=True)
            case TextTable():
                _show_table(block, console)


def _show_table(block: TextTable, console: Console) -> None:
    """Print a table at its full width, since a number that is cut short is a wrong number."""
    grid = table.Table(box=box.SIMPLE_HEAD, show_header=bool(block.header), pad_edge=False)
    for index, name in enumerate(block.header):
        grid.add_column(plain(name), justify="left" if index < block.text_columns else "right")
    for row in block.rows:
        grid.add_row(*map(plain, row))
    grid.width = console.measure(grid, options=console.options.update_width(10_000)).maximum
    console.print(plain(block.caption, "bold"), soft_wrap=True)
    console.print(grid, crop=False)
