"""Gathering what a report has to warn of."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..errors import EstimationWarning

_FLAG = "Warning: "


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Give a list that holds this package's distinct warnings afterwards. Others pass through."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EstimationWarning)
        yield messages
    for each in caught:
        if not issubclass(each.category, EstimationWarning):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        elif str(each.message) not in messages:
            messages.append(str(each.message))


def split_notes(notes: Iterable[str]) -> tuple[list[str], list[str]]:
    """Separate the table reader's plain notes from its warnings."""
    distinct = list(dict.fromkeys(notes))
    flagged = [note.removeprefix(_FLAG) for note in distinct if note.startswith(_FLAG)]
    return [note for note in distinct if not note.startswith(_FLAG)], flagged
