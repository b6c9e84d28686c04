"""The two distributions agree, and each declares what it imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
# Python 3.14 has the first. Its backport is declared for older versions, under another name.
ZSTD = {"compression", "backports"}


def requirements(folder):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    return {canonicalize_name(each.name): each for each in map(Requirement, project["dependencies"])}


def imported(pattern):
    # The live tier's client programs run in environments of their own.
    for file in (file for file in ROOT.glob(pattern) if file.parent.name != "programs"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (name.name.partition(".")[0] for name in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_whole_project_installs_all_that_the_router_needs():
    whole, alone = requirements("."), requirements("reference")
    del alone["mcp"]  # The suite pins it more tightly.

    assert {name: whole.get(name) for name in alone} == alone


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("reference", "reference/woollama_reference/**/*.py"),
        ("reference", "examples/*/server.py"),
        (".", "fixtures/woollama_fixtures/**/*.py"),
        (".", "conformance/woollama_conformance/**/*.py"),
    ],
)
def test_every_import_is_declared(folder, pattern):
    # The distribution `fastmcp` is empty, and brings its module in `fastmcp-slim`.
    declared, owners = requirements(folder), packages_distributions()
    modules = {name for name in imported(pattern) if not name.startswith("woollama_")}

    assert modules
    assert {
        name
        for name in modules - sys.stdlib_module_names - ZSTD
        if not any(
            canonicalize_name(owner).removesuffix("-slim") in declared for owner in owners.get(name, ())
        )
    } == set()
