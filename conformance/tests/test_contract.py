import tomllib
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from woollama_conformance import contract
from woollama_conformance.cli import main
from woollama_conformance.contract import AREAS, CLAUSES, SOURCES, claimed_areas
from woollama_conformance.plugin.golden import TRANSCRIPTS


def test_every_case_has_a_clause_and_every_clause_a_case(cases):
    assert [case["id"] for case in cases if case["clause"] not in CLAUSES] == []
    assert set(CLAUSES) - {case["clause"] for case in cases} == set()


def test_every_golden_has_a_case_and_every_such_case_a_golden(cases):
    # A file's name cannot hold the ">" of a route.
    owned = {case["id"].replace(".py::", "/").replace(">", "") + ".txt" for case in cases if case["golden"]}

    assert {str(file.relative_to(TRANSCRIPTS)) for file in TRANSCRIPTS.rglob("*.txt")} == owned


def test_no_clause_id_is_used_twice():
    files = (Path(contract.__file__).parent / "clauses").glob("*.toml")
    ids = Counter(id for file in files for id in tomllib.loads(file.read_text()))

    assert [id for id, count in ids.items() if count > 1] == []


def test_every_source_and_area_exists_and_is_used():
    assert {clause.source for clause in CLAUSES.values()} == set(SOURCES)
    assert {clause.area for clause in CLAUSES.values()} == set(AREAS)


def test_each_profile_includes_the_narrower_ones():
    gateway, woollama, everything = (claimed_areas([name]) for name in contract.PROFILES)

    assert {"chat"} < gateway < woollama < everything == set(AREAS)
    assert claimed_areas(["gateway", "mcp"]) == gateway | {"mcp"}


def test_one_clause_is_shown_with_its_source():
    result = CliRunner().invoke(main, ["clauses", "wire-2"])

    assert CLAUSES["WIRE-2"].text in result.output
    assert "whatwg.org" in result.output


def test_the_list_keeps_to_the_profile():
    output = CliRunner().invoke(main, ["clauses", "--profile", "gateway"]).output

    assert "CHAT-3" in output
    assert "LOOP-7" not in output


def test_an_area_can_be_named_in_place_of_a_clause():
    output = CliRunner().invoke(main, ["clauses", "errors"]).output

    assert ("ERR-3" in output, "CHAT-3" in output) == (True, False)


def test_an_unknown_clause_is_bad_usage():
    result = CliRunner().invoke(main, ["clauses", "NOPE-1"])

    assert result.exit_code == 2
    assert "there is no clause NOPE-1" in result.output


def test_the_contract_page_is_up_to_date():
    page = Path(__file__).parents[2] / "docs/contract.md"

    assert page.read_text() == CliRunner().invoke(main, ["clauses", "--markdown"]).output, "run: nox -s docs"
