"""Saying what is under way, on standard error, through the package's logger.

Long work reports at the level INFO, which is shown by default. Each stage of a command is named
at the level DEBUG, which the command line turns on.
"""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("ppl_estimation")
_FIRST_WAIT, _LONGEST_WAIT = 5.0, 30.0


def printable(text: str) -> str:
    """Blank out the characters that a terminal would take for commands."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


class _Stderr(logging.Handler):
    """Writes to whatever standard error is at the time, since notebooks and tests replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(" ".join(record.getMessage().splitlines())), file=sys.stderr, flush=True)


logger.addHandler(_Stderr())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False


@contextmanager
def log_level(name: str, level: int) -> Iterator[None]:
    """Set a logger's level for a while."""
    chosen = logging.getLogger(name)
    before = chosen.level
    chosen.setLevel(level)
    try:
        yield
    finally:
        chosen.setLevel(before)


def announce(stage: str) -> None:
    """Name the stage that is starting."""
    logger.debug(stage)


class Progress:
    """Counts the units of some work, and reports now and then once it has lasted ``wait`` s."""

    def __init__(self, work: str, units: str, total: int = 0, wait: float | None = None) -> None:
        self._work, self._units, self._total, self._done = work, units, total, 0
        self._start, self._has_spoken = time.monotonic(), False
        self._due = _FIRST_WAIT if wait is None else wait
        self._first = 0.0, 0

    def add(self, count: int) -> None:
        self._done += count
        spent, is_over = time.monotonic() - self._start, self._done == self._total
        # The first units bear the cost of starting, such as compiling, so they set no pace.
        since, before = self._first = self._first if self._first[1] else (spent, self._done)
        if spent < self._due and not (is_over and self._has_spoken):
            return
        self._due, self._has_spoken = spent + min(max(spent, _FIRST_WAIT), _LONGEST_WAIT), True
        done, left = f"{self._done:,}", ""
        if self._total:
            done += f"/{self._total:,}"
            if before < self._done < self._total:
                pace = (spent - since) / (self._done - before)
                left = f", about {pace * (self._total - self._done):,.0f} s left"
        logger.info(f"{self._work}: {done} {self._units}{left}")
