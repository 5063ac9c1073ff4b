"""Processor time of the whole ``classify`` command on 250 rows with missing cells.

With ``--against``, another checkout runs in turn with this one. Each time is the least of several,
so that compiling, which happens once after installation, is not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _targets import header, report

ROWS, COLUMNS, MISSING = 250, 6, 0.2


def table():
    rng, y = np.random.default_rng(0), np.arange(ROWS) % 3
    x = rng.normal(size=(ROWS, COLUMNS)) + rng.normal(size=(ROWS, 1))
    x += rng.normal(size=(3, COLUMNS))[y]
    x[rng.random(x.shape) < MISSING] = np.nan
    return pd.DataFrame(x).add_prefix("x").assign(kind=np.array([*"abc"])[y])


def seconds(checkout, folder, line):
    before = sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, "-m", "ppl_estimation", *line.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        check=True,
        capture_output=True,
    )
    return sum(os.times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    here, study = Path(__file__).parents[1], "classify data.csv --label kind --predict data.csv"
    runs = [(here, f"{study} --save saved.json"), (here, "predict saved.json data.csv")]
    runs += [(options.against, study)] if options.against else []
    with tempfile.TemporaryDirectory() as folder:
        table().to_csv(Path(folder) / "data.csv", index=False)
        times = [[seconds(at, folder, line) for at, line in runs] for _ in range(options.repeats)]
    ours, later, *others = np.min(times, axis=0)
    header()
    report("classify", f"{ours:.1f} s")
    report("predict", f"{later:.1f} s")
    for theirs in others:
        measured = f"{ours / theirs:.2f} of {theirs:.1f} s"
        report("classify: a third of the other checkout's time", measured, 3 * ours <= theirs)


if __name__ == "__main__":
    main()
