"""Which rows of Stan's output are draws, going by the comments that CmdStan and RStan write.

References
----------
https://mc-stan.org/docs/cmdstan-guide/pathfinder_config.html
"""

import re
from bisect import bisect
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...aliases import Array
from ...errors import InputError
from .contents import warm_up_note

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*([^\s,;]*)")
_FLAGS = {"0": False, "false": False, "1": True, "true": True}
_SIZES = {
    "variational": ["output_samples"],
    "laplace": ["draws"],
    "pathfinder": ["num_psis_draws", "num_draws"],
}
"""The settings that give each approximation's number of draws."""

_SETTLED_ROWS = 10
"""A step size that stays the same for this many rows is not being adapted or jittered."""


@dataclass(frozen=True)
class StanRun:
    """A run of Stan: its settings, and the line at which it stopped adapting, if it says."""

    settings: dict[str, str]
    adapted_at: int | None

    @classmethod
    def of(cls, comments: dict[int, str]) -> Self | None:
        """Read a file's comments, given by line number. Return None if they are not Stan's."""
        settings: dict[str, str] = {}
        for match in filter(None, map(_SETTING.match, comments.values())):
            settings.setdefault(match[1], match[2])
        ends = (line for line, text in comments.items() if "Adaptation terminated" in text)
        return cls(settings, next(ends, None)) if "stan_version_major" in settings else None

    @property
    def method(self) -> str:
        """CmdStan's name for the method. RStan writes none, but each has settings of its own."""
        own = {"warmup": "sample", "output_samples": "variational", "save_iterations": "optimize"}
        implied = next((method for key, method in own.items() if key in self.settings), "unknown")
        return self.settings.get("method", implied)

    @property
    def is_resampled(self) -> bool:
        """Whether the draws are Pathfinder's, after importance resampling."""
        several = self.method == "pathfinder" and self.settings.get("num_paths") != "1"
        return several and self._flag("psis_resample", "1") and self._flag("calculate_lp", "1")

    @property
    def has_own_density(self) -> bool:
        """Whether the two log densities in the file give the importance ratios of its draws."""
        return not self.is_resampled and self._flag("jacobian", "1")

    def draws(self, lines: list[int], ends_in_row: bool, notes: list[str]) -> slice:
        """Pick the draws from the rows on these lines, if there are as many as promised."""
        found = len(lines) - ends_in_row
        if self.method == "sample":
            return self._after_warm_up(lines, found, notes)
        if self.method not in _SIZES:
            raise InputError(
                f"its method is {self.method!r}, which gives no draws of the parameters; give the "
                "output of sample, variational, pathfinder or laplace"
            )
        first = int(self.method == "variational")
        # Pathfinder's count also depends on how many paths succeed, so only its least is known.
        sizes = [self._count(key) for key in _SIZES[self.method] if key in self.settings]
        least, exact = max(min(sizes, default=1), 1), sizes and self.method != "pathfinder"
        if ends_in_row or found - first < least or (exact and found - first > least):
            wanted = f"{least} draws after a row of means" if first else f"{least} draws"
            raise _cut_short(wanted, found)
        if first:
            notes.append("Left out the first row, which is the approximation's mean and no draw.")
        if self.is_resampled:
            notes.append("Pathfinder resampled these draws, so they are not weighted again.")
        return slice(first, found)

    def _after_warm_up(self, lines: list[int], found: int, notes: list[str]) -> slice:
        if "method" in self.settings:
            warm_up, draws = self._count("num_warmup"), self._count("num_samples")
        else:
            warm_up = self._count("warmup")
            draws = self._count("iter") - warm_up
        sampler = self.settings.get("algorithm") or self.settings.get("sampler_t", "")
        saved = self._flag("save_warmup") and sampler.lower() != "fixed_param"
        thin = self._count("thin", least=1)
        warm_up, draws = -(-warm_up * saved // thin), -(-draws // thin)
        if found != warm_up + draws or draws < 1:
            raise _cut_short(f"{warm_up} rows of warm-up and {draws} draws", found)
        if self.adapted_at is not None and bisect(lines, self.adapted_at) != warm_up:
            raise InputError(
                f"warm-up ends at line {self.adapted_at}, which contradicts its save_warmup"
            )
        if warm_up:
            notes.append(warm_up_note(warm_up))
        return slice(warm_up, found)

    def _count(self, key: str, least: int = 0) -> int:
        text = self.settings.get(key, "")
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
            raise InputError(f"its comments lack a valid {key}")
        return int(text)

    def _flag(self, key: str, default: str = "") -> bool:
        if (text := self.settings.get(key, default).lower()) not in _FLAGS:
            raise InputError(f"its comments lack a valid {key}")
        return _FLAGS[text]


def _cut_short(promise: str, found: int) -> InputError:
    return InputError(
        f"its comments promise {promise}, and it has {found} whole rows; it is cut short or was "
        "edited"
    )


def refuse_diagnostic_file(header: list[str]) -> None:
    """Refuse the file that follows the parameters with a momentum and a gradient for each."""
    names = [name for name in header if not name.endswith("__")]
    own = names[: len(names) // 3]
    if own and names == [prefix + name for prefix in ("", "p_", "g_") for name in own]:
        raise InputError(
            "it is Stan's diagnostic file, whose values are on the unconstrained scale; give the "
            "run's output file"
        )


def rows_of_adaptation(step_sizes: Array, notes: list[str]) -> int:
    """Count the warm-up in a table that does not mark it, from step sizes of (chain, draw).

    Stan changes the step size in every row of warm-up, and never afterwards.
    """
    changes = np.flatnonzero((step_sizes != step_sizes[:, -1:]).any(axis=0))
    rows = int(changes[-1]) + 1 if len(changes) else 0
    if not rows or step_sizes.shape[1] - rows < _SETTLED_ROWS:
        return 0
    notes.append(f"{warm_up_note(rows)} The step size was still being adapted in them.")
    return rows
