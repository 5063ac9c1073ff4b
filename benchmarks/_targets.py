"""The table that a benchmark prints."""

from pathlib import Path

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"


def header():
    print("| Target | Measured | |\n|---|---|---|")


def report(target, measured, met=None):
    outcome = "" if met is None else "met" if met else "missed"
    print(f"| {target} | {measured} | {outcome} |", flush=True)
