"""Write the reports in reports/, and pictures of two of them. It needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from run_examples import MODELS, write_wine

GALLERY = Path(__file__).parents[1] / "reports"
# Each report's arguments, and the exit code that it should end with.
REPORTS = {
    "demo": (["demo"], 0),
    "groups": (
        ["estimate", "wine.csv", "--columns", "alcohol", "--by", "cultivar", "--rope", "0.25"],
        0,
    ),
    "logistic": (["check", MODELS / "logistic.py"], 0),
    "funnel": (["check", MODELS / "eight_schools_centered.py"], 1),
    "classify": (["classify", "wine.csv", "--label", "cultivar"], 0),
    "mixture": (["mixture", "wine.csv", "--columns", "flavanoids,color_intensity"], 0),
}


def write_reports(folder):
    """Run each command in a folder, and keep its page."""
    write_wine(folder)
    for name, (arguments, expected) in REPORTS.items():
        line = [sys.executable, "-m", "ppl_estimation", *arguments, "--out", name]
        if subprocess.run(line, cwd=folder).returncode != expected:
            sys.exit(f"The report {name} did not end with exit code {expected}.")
        shutil.copy(folder / name / "report.html", GALLERY / f"{name}.html")


def take_picture(name):
    """Save the top of a report as PNG."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 1000})
        page.goto((GALLERY / f"{name}.html").resolve().as_uri())
        page.screenshot(path=GALLERY / f"{name}.png")


if __name__ == "__main__":
    GALLERY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_reports(Path(scratch))
    take_picture("funnel")
    take_picture("groups")
