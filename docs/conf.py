"""Sphinx's settings for ``make docs``. The source folder is the root of the repository."""

import re
from pathlib import Path

project = "ppl-estimation"
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build", "docs/templates"]
templates_path = [str(Path(__file__).with_name("templates"))]

myst_heading_anchors = 4
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"
default_role = "literal"
smartquotes = False
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False


def add_contents(app, name, source):
    """Take the sidebar from the README's table of pages, so that one left out of it is an error."""
    if name == root_doc:
        manual = source[0].partition("## Manual")[2]
        pages = "\n".join(re.findall(r"\]\(([\w/-]+)\.(?:md|rst)\)", manual))
        source[0] += f"\n```{{toctree}}\n:hidden:\n{pages}\n```\n"


def leave_out_foreign(app, what, name, member, skip, options):
    """Leave out the members that a class inherits from another library, such as scikit-learn."""
    module = getattr(member, "__module__", None) or "ppl_estimation"
    return skip or not module.startswith("ppl_estimation")


def setup(app):
    """Connect the hooks."""
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", leave_out_foreign)
