"""What the result of every command has in common."""

import platform
from importlib import metadata
from typing import TYPE_CHECKING, Any, Protocol

from .. import __version__

if TYPE_CHECKING:
    import xarray as xr

_LIBRARIES = ("pymc", "nutpie", "arviz-stats", "arviz-plots", "scikit-learn", "numpy", "scipy")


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
