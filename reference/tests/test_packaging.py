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
# The first two are folders of this project. The nox session that needs the third installs it.
NOT_DEPENDENCIES = {"bench", "proof", "atheris"}


def requirements(folder, extra=None):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"].get(extra, [])
    return {canonicalize_name(each.name): each for each in map(Requirement, declared)}


def imported(pattern):
    # The live tier's client programs run in environments of their own.
    for file in (file for file in ROOT.glob(pattern) if not file.match("live/programs/*")):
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
    ("folder", "extra", "pattern"),
    [
        ("reference", None, "reference/woollama_reference/**/*.py"),
        ("reference", None, "examples/*/server.py"),
        (".", None, "fixtures/woollama_fixtures/**/*.py"),
        (".", None, "conformance/woollama_conformance/**/*.py"),
        (".", "dev", "proof/**/*.py"),
        (".", "dev", "bench/**/*.py"),
        (".", "dev", "*/tests/*.py"),
    ],
)
def test_every_import_is_declared(folder, extra, pattern):
    # The distribution `fastmcp` is empty, and brings its module in `fastmcp-slim`.
    declared, owners = requirements(folder, extra), packages_distributions()
    modules = {name for name in imported(pattern) if not name.startswith("woollama_")}

    assert modules
    assert {
        name
        for name in modules - sys.stdlib_module_names - ZSTD - NOT_DEPENDENCIES
        if not any(
            canonicalize_name(owner).removesuffix("-slim") in declared for owner in owners.get(name, ())
        )
    } == set()
