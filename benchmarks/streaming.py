"""The whole ``estimate --no-sample`` command against a bare scan, and its peak memory.

Each run is a process of its own, timed from start to exit, on files in the page cache. The bare
scan is Arrow alone with its default threads, decoding batches of the same size and dropping them.

By default the larger table is hard links to the smaller file, and for CSV only three of them.
With --full it is one file of ten times the rows, which needs 10 GB in the temporary folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from _targets import header, report

from ppl_estimation.io.tables.delimited import BLOCK_BYTES
from ppl_estimation.io.tables.source import CHUNK_CELLS

COLUMNS, MILLION = 10, 1_000_000
GOALS = {"parquet": 2, "csv": 1.3}
BARE_SCAN = {
    "parquet": f"""
import sys, pyarrow.parquet as pq
files = (pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) for path in sys.argv[1:])
print(sum(len(b) for file in files for b in file.iter_batches({CHUNK_CELLS // COLUMNS})))
""",
    "csv": f"""
import sys, pyarrow.csv as csv
files = (csv.open_csv(path, csv.ReadOptions(block_size={BLOCK_BYTES})) for path in sys.argv[1:])
print(sum(len(batch) for file in files for batch in file))
""",
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_table(path, millions):
    """Write from another process, since a child is charged with the peak memory of its parent."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_table, path, millions).result()
    return path


def _write_table(path, millions):
    """Write the same million rows over and over: to six decimals in CSV, in full in Parquet."""
    values = np.random.default_rng(0).normal(size=(COLUMNS, MILLION))
    is_csv = path.suffix == ".csv"
    table = pa.table({f"c{i}": x.round(6) if is_csv else x for i, x in enumerate(values)})
    if is_csv:
        pyarrow.csv.write_csv(table, path)
        _, rows = path.read_bytes().split(b"\n", 1)
        with path.open("ab") as file:
            file.writelines([rows] * (millions - 1))
    else:
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(millions):
                writer.write_table(table)


def links_to(path, count):
    links = [path.with_stem(f"{path.stem}-{i}") for i in range(count)]
    for link in links:
        link.hardlink_to(path)
    return links


def run(*arguments):
    """Run Python, and return what it printed and what it cost."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        output = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0, arguments
    megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return output, Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)


def estimate(paths, millions):
    out = paths[0].with_name("report")
    command = ["-m", "ppl_estimation", "estimate", "--no-sample", "--json", "--out", out]
    output, cost = run(*command, *paths)
    assert json.loads(output)["fits"][0]["rows_used"] == millions * MILLION
    return cost


def compare(paths, millions):
    kind = paths[0].suffix[1:]
    output, bare = run("-c", BARE_SCAN[kind], *paths)
    assert int(output) == millions * MILLION
    ours = estimate(paths, millions)
    report(
        f"{kind}, {millions} million rows: at most {GOALS[kind]}× a bare scan",
        f"{ours.seconds / bare.seconds:.2f}× ({ours.seconds:.1f} s against {bare.seconds:.1f} s; "
        f"CPU {ours.cpu_seconds:.1f} s against {bare.cpu_seconds:.1f} s)",
        ours.seconds <= GOALS[kind] * bare.seconds,
    )
    return ours, bare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="rows of the smaller table")
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()

    header()
    for kind in GOALS:
        times = 10 if options.full or kind == "parquet" else 3
        few, many = options.millions, times * options.millions
        with tempfile.TemporaryDirectory() as folder:
            path = write_table(Path(folder, f"table.{kind}"), few)
            small, bare_small = compare([path], few)
            paths = [write_table(path, many)] if options.full else links_to(path, times)
            large, bare_large = compare(paths, many)
        further = (large.seconds - small.seconds) / (bare_large.seconds - bare_small.seconds)
        report(f"{kind}: the further rows alone, without start-up and report", f"{further:.2f}×")
        growth = large.megabytes / small.megabytes - 1
        report(
            f"{kind}: peak memory under 1 GB, and under 20% more at {many} million rows",
            f"{small.megabytes:.0f} MB to {large.megabytes:.0f} MB ({growth:+.0%})",
            max(small.megabytes, large.megabytes) < 1000 and growth < 0.2,
        )


if __name__ == "__main__":
    main()
