"""What the result of every command has in common: its form, its warnings and its versions."""

import platform
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import TYPE_CHECKING, Any, Protocol

from .. import __version__
from ..errors import EstimationWarning

if TYPE_CHECKING:
    import xarray as xr

_LIBRARIES = ("pymc", "nutpie", "arviz-stats", "arviz-plots", "scikit-learn", "numpy", "scipy")

_FLAG = "Warning: "


class Result(Protocol):
    """The record that a study returns."""

    @property
    def status(self) -> str:
        """A verdict's status, or "done" where nothing was judged."""

    @property
    def draws(self) -> "xr.DataTree | None":
        """What ``draws.nc`` is to hold."""

    def to_dict(self) -> dict[str, Any]:
        """Return what ``result.json`` is to hold, apart from ``status`` and ``versions``."""


def versions() -> dict[str, str]:
    """Name the software behind a result, without importing it."""
    own = {"ppl-estimation": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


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
