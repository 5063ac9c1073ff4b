"""pyproject.toml declares every package that the source imports."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.test_layout import PACKAGE, imported

PROJECT = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
FOR_DEVELOPERS = ("dev", "examples", "docs", "benchmarks")


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_every_import_is_declared():
    extras = PROJECT["optional-dependencies"]
    optional = [each for name in extras if name not in FOR_DEVELOPERS for each in extras[name]]
    declared = {canonical(each) for each in [*PROJECT["dependencies"], *optional]}
    modules = {
        name.partition(".")[0]
        for path in PACKAGE.rglob("*.py")
        for name in imported(
            path.read_text(encoding="utf-8"),
            ".".join(path.parent.relative_to(PACKAGE.parent).parts),
        )
    } - {PACKAGE.name, *sys.stdlib_module_names}
    providers = packages_distributions()
    assert "numpy" in modules
    assert {
        module
        for module in modules
        if declared.isdisjoint(map(canonical, providers.get(module, [module])))
    } == set()
