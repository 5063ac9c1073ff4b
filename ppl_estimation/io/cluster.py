"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ..errors import InputError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Give a ``dask.distributed`` client of the scheduler at ``address``, and close it after."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'ppl-estimation[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        _require_workers(client, address)
        _require_package(client, address)
        yield client
    except KilledWorker as error:
        raise InputError(
            f"workers of {address} died repeatedly on one task; give them more memory"
        ) from error
    finally:
        client.close()


def _require_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"the scheduler at {address} has no workers; start some with: dask worker {address}"
        ) from None


def _require_package(client: Any, address: str) -> None:
    """Refuse a cluster that cannot unpickle our tasks, as its scheduler does too."""

    # Nested, so that it is sent whole: a module's function is sent as a name to import.
    def has_package() -> bool:
        return find_spec("ppl_estimation") is not None

    found = {f"the scheduler at {address}": client.run_on_scheduler(has_package)}
    found |= {f"worker {worker}": has for worker, has in client.run(has_package).items()}
    for process, has in found.items():
        if not has:
            raise InputError(f"{process} lacks ppl-estimation; install it there too")
