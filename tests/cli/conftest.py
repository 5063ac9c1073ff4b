import pytest

from ppl_estimation.reporting.page import Page, Section


@pytest.fixture
def no_page(monkeypatch):
    """Write a blank report, where a test is about the result and another test builds the page."""
    for command in ("classify", "estimate", "mixture"):
        monkeypatch.setattr(
            f"ppl_estimation.reporting.{command}.page.{command}_page",
            lambda _: Page("", "", [Section("", [])]),
        )
