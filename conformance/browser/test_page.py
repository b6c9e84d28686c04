"""The HTML report in a real browser: `nox -s browser`."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from woollama_conformance import files
from woollama_conformance.reports.comparison import compare
from woollama_conformance.reports.page import of_comparison, of_report
from woollama_conformance.verdict.judge import summarise
from woollama_conformance.verdict.results import Failure, Report, Traffic

SAMPLE = files.read(Path(__file__).parents[1] / "tests/formats/report-1.json", Report)
PASSED, WARNED, FINDING, KNOWN, FAILED, UNCLAIMED = SAMPLE.cases
HOSTILE = '"></pre></script><img src=stolen.png onerror="window.obeyed=1"><script>window.obeyed=1</script>'


def report(*cases):
    return replace(SAMPLE, cases=list(cases), summary=summarise(cases))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Every page must also ask for nothing but itself, and raise no error."""
    file, requests, errors = tmp_path / "report.html", [], []

    def visit(html, **options):
        file.write_text(html)
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri())
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert (requests, errors) == ([file.as_uri()], [])


def shown(page):
    return page.locator(".case:visible").evaluate_all("cases => cases.map(each => each.dataset.clause)")


def test_the_filter_narrows_by_outcome_and_by_words(visit):
    page = visit(of_report(SAMPLE))
    assert shown(page) == [WARNED.clause, FINDING.clause, FAILED.clause]

    page.get_by_role("checkbox", name="warned").uncheck()
    page.get_by_role("checkbox", name="passed").check()
    assert shown(page) == [PASSED.clause, FINDING.clause, FAILED.clause]

    page.get_by_role("searchbox").fill("ECHO never runs")
    assert shown(page) == [FAILED.clause]

    page.get_by_role("searchbox").fill("no such words")
    expect(page.get_by_text("No case matches")).to_be_visible()


def test_a_failure_is_found_opened_and_copied_with_the_keyboard(visit):
    page = visit(of_report(SAMPLE), permissions=["clipboard-read", "clipboard-write"])
    story = page.locator(f"#clause-{FAILED.clause} .story")
    expect(story).to_be_hidden()

    page.keyboard.type(f"/{FAILED.clause}")
    for _ in range(page.get_by_role("checkbox").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    parts = ["Case", "Clause", "Source", "Baseline", "Check", "Expected", "Received", "Traffic", "Stderr"]
    assert story.locator("dt:visible").all_inner_texts() == [*parts, "Rerun"]
    expect(story.get_by_text("router → tools:box")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(story.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == FAILED.failure.rerun


def test_a_square_leads_to_its_clause_even_if_the_filter_hides_it(visit):
    page = visit(of_report(SAMPLE))

    page.locator(f"a[href='#clause-{PASSED.clause}']").click()

    expect(page.locator(f"#clause-{PASSED.clause} .case")).to_be_in_viewport()


@pytest.mark.parametrize("bypass_csp", [False, True])
def test_hostile_text_stays_text_with_or_without_the_policy(visit, bypass_csp):
    traffic = [Traffic(0, HOSTILE, "router", HOSTILE)]
    failure = Failure(HOSTILE, HOSTILE, "a\nb", f"a\n{HOSTILE}", traffic, HOSTILE, rerun=HOSTILE)
    hostile = replace(report(replace(FAILED, id=HOSTILE, failure=failure)), command=HOSTILE, stopped=HOSTILE)
    page = visit(of_report(hostile), bypass_csp=bypass_csp)

    page.locator("summary").click()

    assert page.locator(".timeline pre").inner_text() == HOSTILE
    assert page.locator(".difference span").last.inner_text() == f"+{HOSTILE}"
    assert page.evaluate("[window.obeyed, document.images.length, document.scripts.length]") == [None, 0, 1]


def test_failures_open_without_scripts(visit):
    page = visit(of_report(SAMPLE), java_script_enabled=False)

    page.locator(f"#clause-{FAILED.clause} summary").click()

    expect(page.get_by_text(FAILED.failure.rerun)).to_be_visible()


def test_a_large_report_is_filtered_by_whole_clause_ids(visit):
    kinds = [FAILED, PASSED, PASSED, PASSED]
    cases = [replace(kinds[n % 4], id=f"a.py::test_{n}", clause=f"X-{n // 8}", area="x") for n in range(1200)]
    page = visit(of_report(report(*cases)))
    expect(page.get_by_role("status")).to_have_text("300 of 1200 shown")

    page.get_by_role("searchbox").fill("x-1")

    assert shown(page) == ["X-1", "X-1"]


@pytest.mark.parametrize("compared", [False, True])
def test_nothing_overflows_a_narrow_screen(visit, compared):
    html = of_comparison(compare("ab", [report(), SAMPLE])) if compared else of_report(SAMPLE)
    page = visit(html, viewport={"width": 380, "height": 700})

    page.locator("details").evaluate_all("all => all.forEach(each => { each.open = true })")

    right = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    assert 340 < page.locator("body *").evaluate_all(right) <= 380


def test_a_comparison_opens_on_regressions_and_fixes(visit):
    def mended(case):
        return replace(case, outcome="passed", failure=None)

    before, after = report(PASSED, WARNED, mended(FAILED)), report(PASSED, mended(WARNED), FAILED)
    page = visit(of_comparison(compare(["old.json", "new.json"], [before, after])))

    page.locator(".case summary").first.click()

    assert shown(page) == [FAILED.clause, WARNED.clause]
    assert page.locator(".case[open] h3 > :last-child").all_inner_texts() == [
        "passed in old.json",
        "failed in new.json",
    ]
