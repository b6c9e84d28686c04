"""Tests the examples in the README and the manual. The reference's tests run those of library.md."""

import asyncio
import logging
import re
import runpy
import shlex
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path
from unittest.mock import MagicMock

import click
import fastmcp
import nox
import nox.registry
import pytest

from woollama_conformance import cli
from woollama_conformance.cases.conversations import with_rest_store
from woollama_conformance.runner import CASES, launching
from woollama_conformance.target import Sandbox
from woollama_conformance.target.sandbox import REFERENCE
from woollama_fixtures import says

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PROGRAMS = ("woollama-conformance", "woollama-reference", "nox")
CONFIG_FILES = {"mcpServers": "mcp.json", "[recipes.": "recipes.toml", "[inferencers.": "inferencers.toml"}
ONE_CASE = "gateway/test_replies.py::test_a_whole_reply_is_json"


def blocks(name, language):
    return [text for tag, text in FENCE.findall(PAGES[name].read_text()) if tag == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def commands(name):
    """Yield the command lines of our programs on a page: those in shell blocks, then those in the text."""
    lines = "".join(blocks(name, "sh")).replace("\\\n", "").splitlines()
    lines += re.findall(r"`((?:woollama-conformance [a-z]|nox -s )[^`]*)`", prose(PAGES[name]))
    for words in (shlex.split(line, comments=True) for line in lines):
        if starts := [position for position, word in enumerate(words) if word in PROGRAMS]:
            yield words[starts[-1] :]


@pytest.fixture
def sandbox():
    with launching(REFERENCE, timeout=30) as launch, closing(Sandbox(launch)) as sandbox:
        yield sandbox


def parse(words):
    """Have the named program parse its arguments.

    For a nox session, do the same for the program that it runs.
    """
    program, *sys.argv[1:] = words
    if program == "nox":
        arguments = words[words.index("--") + 1 :] if "--" in words else []
        sys.argv.insert(1, "--list")
        nox.registry.reset()
        with pytest.raises(SystemExit, match=r"^0$"):
            nox.main()
        if arguments:
            session = MagicMock(posargs=arguments, bin_paths=[str(SCRIPTS)])
            nox.registry.get()[words[2]](session)
            called = [word.removeprefix(f"{SCRIPTS}/") for word in session.run.call_args.args]
            parse(called[{"sh": 3, "python": 2}.get(called[0], 0) :])  # `sh -c SCRIPT`, `python -m`
    elif program == "woollama-reference":
        subprocess.run([SCRIPTS / program, "--version", *words[1:]], check=True)
    elif program != "pytest":
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.main() if program in PROGRAMS else runpy.run_module(program, run_name="__main__")


@pytest.mark.parametrize("line", sorted({shlex.join(words) for name in PAGES for words in commands(name)}))
def test_a_command_line_is_understood(line, monkeypatch, tmp_path, caplog):
    (tmp_path / "disagreements").mkdir()
    monkeypatch.chdir(ROOT if line.startswith("nox") else tmp_path)
    caplog.set_level(logging.WARNING)  # nox sets up logging for the process. These two lines undo that.
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(sys, "argv", ["program"])
    monkeypatch.setattr(click.Command, "invoke", lambda *_: None)
    parse(shlex.split(line.replace("AREA", "chat").replace("-s NAME", "-s tests")))


def test_the_commands_that_gate_a_router_run_in_order_on_one_case(tmp_path):
    for router in tmp_path / "my-router", tmp_path / "target/release/my-router":
        router.parent.mkdir(parents=True, exist_ok=True)
        router.write_text(f'#!/bin/sh\nexec {REFERENCE} "$@"\n')
        router.chmod(0o755)

    for program, *words in (words for name in ("README.md", "gating.md") for words in commands(name)):
        if "--url" in words:  # test_targets.py has a gateway for it.
            continue
        if words[:1] == ["run"]:
            words += ["--case", "ID", "--json", "branch.json" if "--baseline" in words else "main.json"]
        if words[:1] in (["run"], ["report"], ["clauses"]):
            words = [ONE_CASE if word == "ID" else word for word in words]
            subprocess.run([SCRIPTS / program, *words], cwd=tmp_path, check=True)

    assert {path.name for path in tmp_path.glob("*.html")} == {"report.html", "main.html", "changes.html"}


@pytest.mark.parametrize("name", [n for n in PAGES if "openai" in "".join(blocks(n, "python")).split()])
def test_the_examples_with_the_openai_sdk_run(name, sandbox):
    sandbox.configure(with_rest_store(sandbox))
    (sandbox.config_dir / "recipes.toml").unlink()
    if name == "reference.md":  # Its MCP example runs the recipe that it shows first.
        sandbox.write("recipes.toml", blocks(name, "toml")[0])
    sandbox.provider.always(says("Quince."))
    router = sandbox.start()

    for block in blocks(name, "python"):
        exec(block.replace("127.0.0.1:8080", router.address), {})

    assert {request.json["model"] for request in sandbox.provider.requests} == {"qwen3:8b"}


def test_an_mcp_client_connects_at_the_documented_path_and_is_logged_by_recipe(sandbox):
    (path,) = re.findall(r"connects to `http://127.0.0.1:8080(.*?)`", prose(PAGES["reference.md"]))
    sandbox.provider.always(says("Quince."))
    router = sandbox.start()

    async def ask():
        async with fastmcp.Client(f"http://{router.address}{path}") as client:
            messages = [{"role": "user", "content": "hi"}]
            return await client.call_tool("chat", {"recipe": "plain", "messages": messages})

    assert asyncio.run(ask()).content[0].text == "Quince."
    sandbox.journal.wait_for("the log", lambda: "POST /mcp woollama/plain 200" in router.process.stderr)


def config_files(name):
    """Return a page's example config files by name.

    If a page shows a file twice, the later example is used.
    """
    texts = blocks(name, "toml") + blocks(name, "json")
    return {file: text for text in texts for mark, file in CONFIG_FILES.items() if mark in text}


@pytest.mark.parametrize("name", [name for name in PAGES if config_files(name)])
def test_the_config_examples_pass_the_check(name, sandbox):
    (sandbox.mkdir("home/prompts/summarise") / "system.md").write_text("Summarise.")
    sandbox.write("recipes.toml", "")  # The usual one names a provider that an example may replace.
    for file, text in config_files(name).items():
        sandbox.write(file, text)

    check = sandbox.run("check-config", env={"SEARCH_KEY": "key"})

    assert (check.status, check.stderr) == (0, "")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnknownMarkWarning")
def test_the_cases_in_the_manual_are_real_ones():
    for_one_route, for_every_route = blocks("adding-a-case.md", "python")

    exec(for_one_route, {"__package__": "woollama_conformance.cases.recipes"})  # Its imports must work.
    assert for_one_route.rpartition("\n\n\n")[2] in (CASES / "recipes/test_dispatch.py").read_text()
    assert for_every_route in (CASES / "routes/test_replies.py").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_relative_links_lead_somewhere(name):
    def resolves(path, anchor):
        target = PAGES[name].parent / (path or name)
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(PAGES[name]))

    assert [link for link in links if not resolves(*link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?]\(docs/(.*?)\)", prose(PAGES["README.md"]), re.MULTILINE)

    assert {*listed, "README.md"} == set(PAGES)
