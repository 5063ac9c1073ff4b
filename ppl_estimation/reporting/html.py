"""A page as one self-contained HTML file."""

import base64
from collections.abc import Mapping

import jinja2

from .page import Page


def render(page: Page, versions: Mapping[str, str]) -> str:
    """Return HTML with no scripts, which needs nothing from the network."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["address"] = _address
    return environment.get_template("page.html").render(page=page, versions=versions)


def _address(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
