"""Keeping BLAS to one thread where more would only get in the way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found.)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_NARROW = 128
"""A judgement on the width from which sharing a product among threads begins to pay."""


@contextmanager
def one_thread_if_narrow(dim: int) -> Iterator[None]:
    """Hold BLAS to one thread during work on blocks of ``dim`` columns, if those are few.

    Sharing out a small product costs more than it saves, and the threads then spin on cores that a
    sampler needs. The setting is the whole process's, so only the main thread touches it.
    """
    if dim > _NARROW or threading.current_thread() is not threading.main_thread():
        yield
    else:
        with _controller().limit(limits=1, user_api="blas"):
            yield
