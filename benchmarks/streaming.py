"""The whole ``estimate --no-sample`` command against a bare scan, and its peak memory.

Each run is a process of its own, timed from start to exit, on files in the page cache. The bare
scan is Arrow alone with its default threads, decoding batches of the same size and dropping them.

By default the larger table is hard links to the smaller file, and for CSV only three of them.
With --full it is one file of ten times the rows, which needs 10 GB in the temporary folder.
"""

import argparse
import json
import tempfile
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from _processes import best_of, ratio
from _targets import header, report

from ppl_estimation.io.tables.delimited import BLOCK_BYTES
from ppl_estimation.io.tables.source import CHUNK_CELLS

COLUMNS, MILLION = 10, 1_000_000
Goal = namedtuple("Goal", "times millions")
GOALS = {"parquet": Goal(3, 100), "csv": Goal(1.3, 10)}
BARE_SCAN = {
    "parquet": f"""
import sys, pyarrow.parquet as pq
files = (pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) for path in sys.argv[1:])
rows = sum(len(b) for file in files for b in file.iter_batches({CHUNK_CELLS // COLUMNS}))
""",
    "csv": f"""
import sys, pyarrow.csv as csv
files = (csv.open_csv(path, csv.ReadOptions(block_size={BLOCK_BYTES})) for path in sys.argv[1:])
rows = sum(len(batch) for file in files for batch in file)
""",
}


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


def compare(paths, millions, repeats):
    kind, out = paths[0].suffix[1:], paths[0].with_name("report")
    command = ["-m", "ppl_estimation", "estimate", "--no-sample", "--out", out, *paths]
    scan = ["-c", BARE_SCAN[kind] + f"assert rows == {millions * MILLION}", *paths]
    ours, bare = best_of(repeats, command, scan)
    result = json.loads((out / "result.json").read_text())
    assert result["fits"][0]["rows_used"] == millions * MILLION
    target, met = f"{kind}, {millions} million rows, against a bare scan", None
    if millions >= GOALS[kind].millions:
        target += f": at most {GOALS[kind].times}×"
        met = ours.seconds <= GOALS[kind].times * bare.seconds
    report(target, ratio(ours, bare), met)
    return ours, bare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="rows of the smaller table")
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=GOALS, nargs="+")
    options = parser.parse_args()

    header()
    for kind in options.only or GOALS:
        times = 10 if options.full or kind == "parquet" else 3
        few, many = options.millions, times * options.millions
        with tempfile.TemporaryDirectory() as folder:
            path = write_table(Path(folder, f"table.{kind}"), few)
            small, bare_small = compare([path], few, options.repeats)
            paths = [write_table(path, many)] if options.full else links_to(path, times)
            large, bare_large = compare(paths, many, options.repeats)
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
