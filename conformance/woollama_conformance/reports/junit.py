"""Writes a report as the JUnit XML that CI systems read."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..verdict.results import Report
from .text import printable, refusal, story


def render(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="woollama-conformance", time=str(report.seconds))
    for case in report.cases:
        name, group = printable(case.id), f"{case.area}.{case.clause}"
        element = SubElement(suite, "testcase", name=name, classname=group, time=str(case.seconds))
        if case.outcome == "not_claimed":
            SubElement(element, "skipped", message="not claimed")
        elif case.refused:
            SubElement(element, "system-out").text = printable(f"passed: {refusal(case)}")
        elif case.failure:
            tag = "failure" if case.outcome == "failed" else "skipped"
            message = printable(f"{case.outcome}: {case.failure.reason}")
            SubElement(element, tag, message=message).text = story(case, report)
    for stale in report.stale:
        element = SubElement(suite, "testcase", name=printable(stale.id), classname="baseline")
        SubElement(element, "failure", message=f"stale baseline entry: {stale.why}")
    if report.verdict == "no verdict":
        element = SubElement(suite, "testcase", name="verdict", classname="run")
        SubElement(element, "error", message="no verdict").text = printable(report.stopped)
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"
