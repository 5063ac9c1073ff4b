"""Reading Parquet on Dask with one worker and with two.

Each worker is a process held to a core of its own (on Linux), since the reader's threads would
otherwise let one worker use both. The files are hard links to one, in the page cache.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from _targets import header, report
from distributed import Client, LocalCluster
from streaming import MILLION, links_to, write_table

from ppl_estimation.io.tables.summary import summarise
from ppl_estimation.io.tables.table import open_table

FILE_MILLIONS, TINY_FILES = 5, 20


def hold_to_core(core):
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), [core])


def read(paths, scheduler=None):
    """Return the statistics of the files, and the seconds taken from opening them."""
    start = time.perf_counter()
    with open_table(paths) as table:
        (group,) = summarise(table.select(), seed=0, scheduler=scheduler).groups
    return group.stats.complete, time.perf_counter() - start


def on_cluster(workers, paths, tiny):
    """Return the statistics and seconds for ``paths``."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        for worker, core in zip(client.nthreads(), os.sched_getaffinity(0), strict=False):
            client.run(hold_to_core, core, workers=[worker])
        address = cluster.scheduler_address
        read(tiny, address)  # The workers import the package.
        return read(paths, address)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20)
    count = parser.parse_args().files

    with tempfile.TemporaryDirectory() as folder:
        path = write_table(Path(folder, "table.parquet"), FILE_MILLIONS)
        rows = next(pq.ParquetFile(path).iter_batches(1000))
        rows.to_pandas().to_parquet(small := Path(folder, "tiny.parquet"))
        paths, tiny = links_to(path, count), links_to(small, TINY_FILES)
        local, here = read(paths)
        runs = {workers: on_cluster(workers, paths, tiny) for workers in (1, 2)}

    assert local.n == count * FILE_MILLIONS * MILLION
    alone = runs[1][1]
    header()
    report(f"{local.n:,} rows without Dask, on every core", f"{here:.1f} s")
    for workers, (stats, seconds) in runs.items():
        error = max(
            np.abs(stats.mean / local.mean - 1).max(),
            np.abs(stats.scatter / local.scatter - 1).max(),
        )
        report(
            f"On {workers} worker(s), the local result to 1e-10",
            f"differs by {error:.0e}; {seconds:.1f} s, {alone / seconds:.2f}× one worker's speed",
            stats.n == local.n and error <= 1e-10,
        )


if __name__ == "__main__":
    main()
