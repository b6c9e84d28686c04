"""Tests the HTML report in a real browser. `nox -s browser` runs this."""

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
    """Give a function that opens a page. The page must load nothing else, and raise no error."""
    file, requests, errors = tmp_path / "report.html", [], []

    def visit(html, fragment="", **options):
        file.write_text(html)
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri() + fragment)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert (set(requests) - {"about:blank"}, errors) == ({file.as_uri()}, [])


def shown(page):
    return page.locator(".case:visible").evaluate_all("cases => cases.map(each => each.dataset.clause)")


def long_report():
    kinds = [FAILED, PASSED, PASSED, PASSED]
    cases = [
        replace(kinds[n % 4], id=f"X-{n // 8}/case[{n}]", clause=f"X-{n // 8}", area="x") for n in range(1200)
    ]
    return report(*cases)


def test_the_filter_narrows_by_outcome_and_by_words(visit):
    page = visit(of_report(SAMPLE))
    assert shown(page) == [FINDING.clause, FAILED.clause, WARNED.clause]

    page.get_by_role("checkbox", name="warned").uncheck()
    page.get_by_role("checkbox", name="passed").check()
    assert shown(page) == [FINDING.clause, FAILED.clause, PASSED.clause]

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

    parts = [
        "Case",
        "Clause",
        "Source",
        "Baseline",
        "Reason",
        "Check",
        "Expected",
        "Received",
        "Traffic",
        "Stderr",
    ]
    assert story.locator("dt:visible").all_inner_texts() == [*parts, "Rerun"]
    expect(story.get_by_text("router → tools:box")).to_be_visible()
    for _ in range(story.get_by_role("link").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(story.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == FAILED.failure.rerun


def test_a_square_leads_to_its_clause_even_if_the_filter_hides_it(visit):
    page = visit(of_report(SAMPLE))

    page.locator(f"nav a[href='#clause-{PASSED.clause}']").click()

    expect(page.locator(f"#clause-{PASSED.clause} .case")).to_be_in_viewport()


@pytest.mark.parametrize("bypass_csp", [False, True])
def test_hostile_text_stays_text_with_or_without_the_policy(visit, bypass_csp):
    traffic = [Traffic(0, HOSTILE, "router", HOSTILE)]
    failure = Failure(HOSTILE, HOSTILE, "a\nb", f"a\n{HOSTILE}", traffic, HOSTILE, rerun=HOSTILE)
    hostile = replace(report(replace(FAILED, id=HOSTILE, failure=failure)), command=HOSTILE, stopped=HOSTILE)
    page = visit(of_report(hostile), bypass_csp=bypass_csp)

    page.locator(".case summary").click()

    assert page.locator(".timeline pre").inner_text() == HOSTILE
    assert page.locator(".difference span").last.inner_text() == f"+{HOSTILE}"
    assert page.evaluate("[window.obeyed, document.images.length, document.scripts.length]") == [None, 0, 1]


def test_failures_open_without_scripts(visit):
    page = visit(of_report(SAMPLE), java_script_enabled=False)

    page.locator(f"#clause-{FAILED.clause} summary").click()

    expect(page.get_by_text(FAILED.failure.rerun)).to_be_visible()


def test_a_large_report_is_filtered_by_whole_clause_ids(visit):
    page = visit(of_report(long_report()))
    expect(page.get_by_role("status")).to_have_text("300 of 1200 shown")

    page.get_by_role("searchbox").fill("x-1")

    assert shown(page) == ["X-1", "X-1"]


@pytest.mark.parametrize("compared", [False, True])
def test_nothing_overflows_a_narrow_screen(visit, compared):
    html = of_comparison(compare("ab", [report(), SAMPLE])) if compared else of_report(SAMPLE)
    page = visit(html, viewport={"width": 380, "height": 700})

    page.locator("details").evaluate_all("all => all.forEach(each => { each.open = true })")

    right = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    assert 340 < page.locator("body *:not(table, table *)").evaluate_all(right) <= 380


def test_a_comparison_opens_on_regressions_and_fixes(visit):
    def fixed(case):
        return replace(case, outcome="passed", failure=None)

    before, after = report(PASSED, WARNED, fixed(FAILED)), report(PASSED, fixed(WARNED), FAILED)
    page = visit(of_comparison(compare(["old.json", "new.json"], [before, after])))

    page.locator(".case summary").first.click()

    assert shown(page) == [FAILED.clause, WARNED.clause]
    assert page.locator(".case[open] h3 > :last-child").all_inner_texts() == [
        "passed in old.json",
        "failed in new.json",
    ]


def page_of(compared, shown_report=SAMPLE):
    return of_comparison(compare("ab", [shown_report, shown_report])) if compared else of_report(shown_report)


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize("case", [FAILED, FINDING])
def test_the_address_of_an_opened_failure_opens_on_it(visit, compared, case):
    page = visit(page_of(compared))
    page.locator(f".case[data-clause={case.clause}] > summary").click()

    other = visit(page_of(compared), "#" + page.url.partition("#")[2])

    expect(other.locator(".case[open]").get_by_role("link", name=case.id).first).to_be_in_viewport()


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize("fragment", ["#X-90/case[721]", "#clause-X-90"])
def test_a_link_opens_on_a_case_or_clause_far_down_the_page(visit, compared, fragment):
    page = visit(page_of(compared, long_report()), fragment)

    wanted = "721" if "case" in fragment else "720"
    expect(page.locator(f"[id='X-90/case%5B{wanted}%5D']")).to_be_in_viewport()


def test_a_cause_leads_to_each_of_its_cases(visit):
    page = visit(of_report(SAMPLE))
    cause = page.locator(".cause", has_text=FAILED.clause)

    cause.locator("summary").click()
    cause.get_by_role("link", name=FAILED.id).click()

    expect(page.locator(f"#clause-{FAILED.clause} .story")).to_be_in_viewport()


def test_the_address_of_an_opened_cause_opens_on_its_failure(visit):
    page = visit(of_report(SAMPLE))
    page.locator(".cause", has_text=FAILED.clause).locator("summary").click()

    other = visit(of_report(SAMPLE), "#" + page.url.partition("#")[2])

    expect(other.locator(".case[open]").get_by_role("link", name=FAILED.id).first).to_be_in_viewport()


def test_the_list_is_still_filtered_after_back(visit):
    page = visit(of_report(SAMPLE))
    page.get_by_role("searchbox").fill(FAILED.clause)

    page.goto("about:blank")
    page.go_back()

    expect(page.get_by_role("searchbox")).to_have_value(FAILED.clause)
    expect(page.locator(".case:visible")).to_have_count(1)


def test_a_red_square_shows_its_failure_while_only_passed_cases_are_shown(visit):
    page = visit(of_report(long_report()))
    page.get_by_role("checkbox", name="passed").check()
    page.get_by_role("checkbox", name="failed").uncheck()

    page.locator("nav a[href='#clause-X-3']").click()

    expect(page.locator("#clause-X-3 details").first).to_be_in_viewport()


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize(
    ("words", "case"),
    [
        (PASSED.clause, PASSED),
        ("tools:box", FAILED),
        (SAMPLE.clauses[PASSED.clause].text.replace("`", ""), PASSED),
    ],
    ids=["a passing clause", "text in a failure", "a clause's words"],
)
def test_a_search_finds(visit, compared, words, case):
    page = visit(page_of(compared))

    page.get_by_role("searchbox").fill(words)

    assert shown(page) == [case.clause]


def test_only_the_last_command_says_copied_and_not_for_long(visit):
    page = visit(of_report(SAMPLE), permissions=["clipboard-read", "clipboard-write"])
    page.locator("details").evaluate_all("all => all.forEach(each => { each.open = true })")
    first, second = page.get_by_role("button").all()[:2]

    first.click()
    second.click()

    expect(second).to_have_text("Copied")
    assert first.inner_text() == "Copy"
    expect(second).to_have_text("Copy")


@pytest.mark.parametrize("width", [380, 1280])
def test_the_results_of_a_search_are_on_screen(visit, width):
    page = visit(of_report(long_report()), viewport={"width": width, "height": 700})

    page.keyboard.type("/x-70")

    expect(page.get_by_role("searchbox")).to_be_in_viewport()
    expect(page.locator("#clause-X-70 h3")).to_be_in_viewport()


def test_a_phone_shows_the_worst_failure_first(visit):
    page = visit(of_report(report(PASSED, WARNED, FAILED)), viewport={"width": 380, "height": 700})

    expect(page.locator(".cause").first).to_contain_text(FAILED.clause)
    expect(page.locator(".cause").first).to_be_in_viewport()
    expect(page.locator("nav .card").first).to_contain_text(FAILED.area)


def test_the_filter_bar_does_not_hide_the_clause_that_a_square_leads_to(visit):
    page = visit(
        of_report(report(*SAMPLE.cases, *long_report().cases)), viewport={"width": 768, "height": 700}
    )

    page.locator("nav a[href='#clause-X-70']").click()

    bar = page.locator("search").bounding_box()
    assert page.locator("#clause-X-70").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_a_comparison_tells_warnings_from_failures_and_explains_what_it_left_out(visit):
    before = report(replace(WARNED, outcome="passed", failure=None), PASSED)
    page = visit(of_comparison(compare("ab", [before, report(WARNED)])))

    expect(page.locator("h1")).to_contain_text("0 regressed")
    expect(page.get_by_role("heading", name="Now warns")).to_be_visible()
    expect(page.locator("header")).to_contain_text("Some report did not run the case")
    assert page.locator("rect[data-kind=failed]").count() == 0


def test_a_preview_is_what_was_received_and_a_wire_finding_is_explained(visit):
    page = visit(of_report(SAMPLE), viewport={"width": 380, "height": 700})

    page.locator(f"#clause-{FINDING.clause} summary").click()

    expect(page.locator(f"#clause-{WARNED.clause} .reason")).to_have_text("received (429, None)")
    expect(page.locator(f"#clause-{WARNED.clause} .reason")).to_be_visible()
    expect(page.get_by_text("A wire finding is a flaw")).to_be_visible()
