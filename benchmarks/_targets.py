"""The table that a benchmark prints."""

from pathlib import Path

# PyMC versions of models from posteriordb, a folder to each. They are not in the repository.
REAL_MODELS = Path(__file__).parents[2] / "shared" / "models"


def header():
    print("| Target | Measured | |\n|---|---|---|")


def report(target, measured, met=None):
    outcome = "" if met is None else "met" if met else "missed"
    print(f"| {target} | {measured} | {outcome} |", flush=True)
