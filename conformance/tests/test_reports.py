"""Reports in the terminal, side by side, and under GitHub Actions."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from woollama_conformance import files
from woollama_conformance.cli import main
from woollama_conformance.reports import github, junit, page, scoreboard
from woollama_conformance.reports.causes import causes
from woollama_conformance.reports.comparison import compare
from woollama_conformance.reports.text import printable
from woollama_conformance.verdict.judge import summarise
from woollama_conformance.verdict.results import Case, ClauseText, Failure, Report, Traffic

SAMPLE = files.read(Path(__file__).parent / "formats/report-1.json", Report)
HOSTILE = '"></pre></code><img src=x>\n\n# Big\n[a](//b)\n  ::add-mask::x\nso ##[error]y\r::warning::z\x1b[2J'


def case(id, reason=None, clause="CHAT-1", outcome="failed", **failure):
    if reason is None:
        return Case(id, clause, "MUST", "chat", "passed", 0)
    return Case(id, clause, "MUST", "chat", outcome, 0, Failure(reason, **failure))


def report(*cases):
    return replace(SAMPLE, cases=list(cases), summary=summarise(cases), stale=[], stopped="", migrated=False)


def hostile(copies=1):
    fields = dict.fromkeys(["message", "expected", "stderr", "rerun", "note", "baseline_reason"], HOSTILE)
    fields |= {"stdout": HOSTILE}
    fields |= {"received": HOSTILE * 2, "traffic": [Traffic(0, "router", "client", HOSTILE)]}
    cases = [case(f"CHAT-1/wire[{n}{HOSTILE}]", HOSTILE, **fields) for n in range(copies)]
    clauses = {"CHAT-1": ClauseText(f"`{HOSTILE}`", f"{HOSTILE}, https://{HOSTILE}")}
    return replace(report(*cases), stopped=HOSTILE, command=HOSTILE, clauses=clauses)


def changes(*reports):
    rows = compare("ABC"[: len(reports)], reports).rows
    return {row.case.id: change for change, members in rows.items() for row in members}


def commands_in(log):
    """Return the lines of a log that GitHub's runner would take for commands."""
    return [line for line in re.split(r"[\r\n]", log) if re.match(r"\s*::[a-z]|.*##\[", line)]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def show(tmp_path, monkeypatch):
    def show(*reports, options=()):
        names = [f"{n}.json" for n in range(len(reports))]
        for name, each in zip(names, reports, strict=True):
            files.write(Path(name), each)
        return CliRunner().invoke(main, ["report", *names, *options], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    return show


def test_cases_are_aligned_by_id_with_regressions_first():
    before = report(case("ok"), case("fix", "x"), case("same", "x"), case("other", "x"), case("broke"))
    same = case("same", "x", outcome="known")
    after = report(case("broke", "x"), case("new", "x"), case("other", "y"), same, case("fix"), case("ok"))

    assert list(changes(before, after).items()) == [
        ("broke", "regressed"),
        ("other", "changed"),
        ("fix", "fixed"),
        ("same", "still failing"),
        ("new", "not compared"),
        ("ok", "passing"),
    ]


def test_a_case_that_is_no_longer_claimed_is_not_fixed():
    unclaimed = replace(case("a"), outcome="not_claimed")

    assert changes(report(case("a", "x")), report(unclaimed)) == {"a": "not compared"}


def test_a_regression_in_any_later_report_outweighs_the_rest():
    assert changes(report(case("a")), report(), report(case("a", "x"))) == {"a": "regressed"}


@pytest.mark.parametrize(
    ("ran", "appearing", "vanishing"),
    [("ab", "regressed", "fixed"), ("a", "regressed", "not compared"), ("c", "not compared", "not compared")],
)
def test_a_wire_finding_is_compared_through_the_cases_that_showed_it(ran, appearing, vanishing):
    flawed = report(case("a"), case("b"), case("wire", "x", seen_in=["a", "b"]))
    clean = report(*map(case, ran))

    assert (changes(clean, flawed)["wire"], changes(flawed, clean)["wire"]) == (appearing, vanishing)


def test_two_reports_are_shown_with_both_reasons_in_the_terminal_and_on_the_page(show):
    done = show(report(case("a", "was so")), report(case("a", "is so")), options=["--html", "page.html"])

    assert done.exit_code == 0
    for text in done.output, Parsed(Path("page.html").read_text()).text:
        assert re.search(r"was so.*is so", text, re.DOTALL)
        assert "0 regressed, 1 changed, 0 fixed" in text


def test_a_flood_of_failures_and_warnings_takes_a_few_lines_for_each_clause(show):
    long = [Traffic(0, "router", "client", "x" * 2000)]
    failures = [case(f"f{n}", f"{n % 5}" * 400, f"CHAT-{n % 5}", traffic=long) for n in range(300)]
    warnings = [case(f"w{n}", "x", "ERR-5", "warned") for n in range(300)]

    lines = show(report(*failures, *warnings)).output.splitlines()

    assert (len(lines) < 120, max(map(len, lines))) == (True, 160)
    assert [line for line in lines if "(60 cases)" in line] == [
        f"FAILED CHAT-{n} (60 cases)" for n in range(5)
    ]


@pytest.mark.parametrize(("failures", "listed"), [(1, False), (2, True)])
def test_a_clause_is_listed_only_if_the_stories_left_a_failure_untold(show, failures, listed):
    cases = [case(f"c{n}", "x" if n < failures else None) for n in range(20)]

    output = show(report(*cases)).output

    assert "FAILED c0" in output
    assert ("FAILED CHAT-1 (" in output, "For the whole story" in output) == (listed, listed)


def test_the_list_gives_both_reasons_of_a_case_that_changed_since_the_baseline(show):
    cases = [case(f"f{n}", f"new {n}", baseline_reason=f"old {n}") for n in range(20)]

    assert "      was old 2\n      now new 2\n" in show(report(*cases)).output


def test_one_case_of_a_saved_report_is_told_uncut(show):
    many = report(*(case(f"f{n}", "x", stderr=f"{'y' * 500} end of {n}") for n in range(20)))

    assert re.findall(r"end of \d+", show(many, options=["--case", "f17"]).output) == ["end of 17"]
    assert show(many, options=["--case", "f20"]).exit_code == 2


def test_a_report_is_never_overwritten_by_a_page(show):
    assert show(SAMPLE, options=["--html", "0.json"]).exit_code == 2
    assert show(SAMPLE, options=["--markdown", "0.json"]).exit_code == 2
    assert files.read(Path("0.json"), Report) == SAMPLE


def test_a_run_without_a_verdict_says_why_everywhere(show):
    empty = replace(report(), verdict="no verdict", stopped="no licence file")

    texts = [show(empty).output, page.of_report(empty), github.summary(empty, github.LIMIT).decode()]

    assert [("No verdict" in text, "no licence file" in text) for text in texts] == [(True, True)] * 3


@pytest.mark.parametrize(
    "reports", [[hostile()], [hostile(20)], [hostile(), report(case(hostile().cases[0].id))]]
)
def test_nothing_in_the_log_is_a_workflow_command_and_nothing_on_the_page_is_markup(show, reports):
    log = show(*reports, options=["--html", "page.html"]).output
    html = Parsed(Path("page.html").read_text())

    assert ("add-mask" in log, commands_in(log), "\x1b" in log) == (True, [], False)
    assert ("<img src=x>" in html.text, "img" in html.tags, "\x1b" in html.text) == (True, False, False)


@settings(derandomize=True)
@given(st.lists(st.sampled_from([":", "::", "#", "##[", "error", "]", " ", "\u3000", "\t", "\n", "\r"])))
def test_no_text_becomes_a_workflow_command(pieces):
    assert commands_in(printable("".join(pieces))) == []


def test_ordinary_colons_are_left_alone():
    assert printable("a.py::test_b\n::1\n: ping") == "a.py::test_b\n::1\n: ping"


def test_the_job_summary_keeps_a_routers_words_as_text():
    markdown = github.summary(hostile(), github.LIMIT).decode()

    html = Parsed(MarkdownIt().enable("table").render(markdown))

    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert set(html.tags) == {"h2", "p", "code", "pre", "details", "summary", "b", *table}
    assert "<img src=x>\n\n# Big\n[a](//b)" in html.text


@pytest.mark.parametrize("taken", [10, github.LIMIT - 5000, github.LIMIT])
def test_the_job_summary_is_appended_within_githubs_limit(tmp_path, monkeypatch, taken):
    file = tmp_path / "summary.md"
    file.write_text("x" * taken)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(file))

    github.append_summary(report(*(case(f"f{n}", f"x{n}", f"X-{n}", stderr="<é" * 6000) for n in range(300))))

    text = file.read_text()
    assert (text[:taken], file.stat().st_size <= 1024 * 1024) == ("x" * taken, True)
    assert ("300 failed" in text and text.endswith(github.CUT)) == (taken < github.LIMIT)
    assert text.count("<details>") == text.count("</details>")


def test_a_new_warning_is_no_regression():
    assert changes(report(case("a")), report(case("a", "x", outcome="warned"))) == {"a": "now warns"}


def test_the_reasons_of_a_version_1_report_are_not_compared_with_todays():
    old = replace(report(case("a", "received None")), migrated=True)

    assert changes(old, report(case("a", "received null"))) == {"a": "still failing"}


def test_failures_are_grouped_by_cause_with_the_worst_first():
    crash = "the router exited with status 1"
    cases = [
        case("warning", "x", "A-1", "warned"),
        case("common", "received 200", "A-2"),
        case("common too", "received 200", "A-3"),
        case("same clause", "received 201", "A-3"),
        *(case(f"particular {n}", 'received "nullhi"', f"B-{n}") for n in range(3)),
        case("crash", crash, "A-2"),
        *(case(f"noted {n}", f"x{n}", f"C-{n}", "known", note="One bug.") for n in range(2)),
    ]

    assert [[each.id for each in cause.cases] for cause in causes(cases)] == [
        ["crash"],
        ["particular 0", "particular 1", "particular 2"],
        ["common too", "same clause"],
        ["common"],
        ["warning"],
        ["noted 0", "noted 1"],
    ]


def test_the_terminal_and_the_page_count_causes_in_the_same_words(show):
    failed = [case(f"failed {n}", "received 200", f"A-{n % 2}") for n in range(10)]
    others = [case("warned", "x", "B-1", "warned"), case("known", "y", "A-1", "known")]

    shown = show(report(*failed, *others), options=["--html", "page.html"]).output

    words = "4 likely causes (2 of failures, 1 of warnings alone, 1 of known failures)"
    assert words in shown
    assert words in Parsed(Path("page.html").read_text()).text


def test_every_format_tells_a_refusal_from_work_that_was_done(show):
    both = report(case("honoured"), replace(case("declined"), refused=["seed"]))

    assert "declined, refused by name: seed" in show(both).output
    assert "refused by name: seed" in Parsed(page.of_report(both)).text
    assert "passed: refused by name: seed" in junit.render(both)
    assert "2 passed (1 refused by name)" in github.summary(both, github.LIMIT).decode()
    assert "2/2 (1 refused)" in scoreboard.markdown([both])


def test_several_gateways_get_one_scoreboard_by_feature(show):
    chat, images = (
        replace(case("a"), features=["client.chat"]),
        replace(case("b"), features=["client.images"]),
    )
    broken = replace(case("a", "x"), features=["client.chat"])
    one = replace(report(chat, images), gateway="one", gateway_version="1.2")
    two = replace(report(broken, replace(images, outcome="not_claimed")), gateway="t|<b>o")

    output = show(one, two, options=["--markdown", "board.md", "--html", "board.html"]).output

    board = Path("board.md").read_text()
    assert "| client.chat | 1/1 | 0/1 (1 MUST failed) |\n| client.images | 1/1 | not claimed |" in board
    assert "Feature\none 1.2\nt|<b>o" in Parsed(MarkdownIt().enable("table").render(board)).text
    for text in output, Parsed(Path("board.html").read_text()).text:
        assert "one 1.2" in text
        assert "0 regressed" not in text
        assert re.search(r"client\.images\s+1/1\s+not claimed", text)
