import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

# PyTensor's C compiler takes longer than running these small graphs in Python. nutpie needs none.
os.environ["PYTENSOR_FLAGS"] = "cxx=," + os.environ.get("PYTENSOR_FLAGS", "")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

SLOW_FIXTURES = {"cli", "command", "open_report"}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the libraries' objects from the garbage collector, which would scan them many times."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the backend's tests and those of commands, and put the files with slow tests first.

    xdist hands out whole files in this order, so the quick ones fill the cores at the end.
    """
    for item in items:
        if "pymc_backend" in item.path.relative_to(ROOT).parts:
            item.add_marker("pymc")
        if SLOW_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("slow")
    slow_files = {
        item.path for item in items if any(map(item.get_closest_marker, ["pymc", "slow"]))
    }
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def public_data(tmp_path_factory):
    """A folder with a CSV file for each table of ``tests/public_data.py``."""
    from tests.public_data import write_all

    folder = tmp_path_factory.mktemp("public_data")
    write_all(folder)
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder. Returns exit_code, stdout, stderr."""
    from typer.testing import CliRunner

    from ppl_estimation.cli import app

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PPL_ESTIMATION_TRACEBACK", "1")
    return lambda *args, **options: CliRunner().invoke(app, [str(arg) for arg in args], **options)


@pytest.fixture
def undrawn(monkeypatch):
    """Build a report's figures but do not render them, where another test renders their like."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: to.write("<svg/>"))


@pytest.fixture
def command(tmp_path):
    """Run the command as a process of its own, in an empty folder."""

    def run(*args, python_options=(), **options):
        line = [sys.executable, *python_options, "-m", "ppl_estimation", *map(str, args)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def open_report():
    """Open a report in headless Chromium, hold it to the rules for all, and return the page."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_(path):
            page, faults = browser.new_page(), []
            address = Path(path).resolve().as_uri()
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url == address or faults.append(sent.url))
            page.goto(address)
            assert faults == []
            assert page.locator("script").count() == 0
            assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt)")
            assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
            return page

        yield open_
        browser.close()
