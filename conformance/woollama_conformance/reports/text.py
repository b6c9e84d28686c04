"""Describes a failure in plain text.

A router's output is escaped, so that no terminal or CI runner obeys it.
"""

import difflib
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar

from ..verdict.results import Case, ClauseText, Failure, Report, Traffic

T = TypeVar("T")

UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# GitHub's runner obeys `::name` at the start of a line, indented or not, and `##[name` anywhere.
WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*):(?=:\D)|#(?=#\[)", re.MULTILINE)
LABEL_WIDTH = 10
WIRE_FINDING = (
    "A wire finding is a flaw in the framing, schema or event order of replies. "
    "It is reported once, and does not fail the cases that met it."
)


class Passage(NamedTuple):
    seconds: float
    sender: str
    receiver: str
    text: str

    @property
    def between(self) -> str:
        return " → ".join(filter(None, [self.sender, self.receiver]))


def visible(text: str) -> str:
    """Replace control characters with visible escapes."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """Escape text for a terminal and for a CI log.

    Do not wrap the result, because a new line could start a workflow command.
    """
    return WORKFLOW_COMMAND.sub(lambda match: rf"{match[1] or ''}\x{ord(match[0][-1]):x}", visible(text))


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def conclusion(report: Report) -> str:
    summary = report.summary
    counts = []
    for outcome in "passed", "failed", "warned", "known", "not_claimed":
        if (number := getattr(summary, outcome)) or outcome == "failed":
            refused = (
                f" ({summary.refused} refused by name)" if outcome == "passed" and summary.refused else ""
            )
            counts.append(f"{number} {outcome.replace('_', ' ')}{refused}")
    if report.stale:
        counts.append(f"{len(report.stale)} stale in the baseline")
    details = "" if report.verdict == "no verdict" else f": {', '.join(counts)} in {report.seconds:.1f} s"
    return f"{report.verdict.capitalize()}{details}."


def subject(report: Report) -> str:
    """Name what was judged, with its version where the report has one."""
    return " ".join(filter(None, [report.gateway or report.command, report.gateway_version]))


def refusal(case: Case) -> str:
    return f"refused by name: {', '.join(case.refused)}"


def outdated_notice(report: Report) -> str:
    return (
        f"The baseline is from an earlier release: {report.outdated} of its entries now pass, "
        "or accept a failure whose reason cannot be compared. Run once with --write-baseline to renew them."
    )


def baseline_remark(failure: Failure) -> str:
    """Say how the baseline's entry relates to this failure, where it is not simply the same."""
    if failure.flaky:
        return "marks this case as flaky"
    if failure.unchecked:
        return f"accepts this unchecked, since an earlier release wrote its reason: {failure.baseline_reason}"
    return f"lists this case for another reason: {failure.baseline_reason}" if failure.baseline_reason else ""


def wording(clause: str, report: Report) -> ClauseText:
    return report.clauses.get(clause, ClauseText("", ""))


def difference(failure: Failure) -> str:
    """Compare the expected and the received value line by line, if both are long enough for that to help."""
    expected, received = (failure.expected or "").splitlines(), (failure.received or "").splitlines()
    if len(expected) < 2 or len(received) < 2:
        return ""
    return "\n".join(list(difflib.unified_diff(expected, received, lineterm=""))[2:])


def passages(traffic: Sequence[Traffic], most_lines: int = 24) -> Iterator[Passage]:
    """Join consecutive writes in one direction into passages, and cut the middle out of long ones."""
    for (sender, receiver), group in groupby(traffic, lambda entry: (entry.sender, entry.receiver)):
        entries = list(group)
        lines = [line for entry in entries for line in entry.text.split("\n") if line.strip()]
        if len(lines) > most_lines:
            lines[most_lines - 8 : -7] = [f"… {len(lines) - most_lines + 1} more lines"]
        yield Passage(entries[0].seconds, sender, receiver, "\n".join(lines))


def sections(case: Case, report: Report) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each part of a failure's description."""
    failure, clause = case.failure, wording(case.clause, report)
    assert failure
    traffic = [
        f"{passage.seconds:.3f} {passage.between}\n{textwrap.indent(passage.text, '  ')}"
        for passage in passages(failure.traffic)
    ]
    parts = {
        "Clause": f"{case.clause} ({case.level}): {clause.text}",
        "Source": clause.citation,
        "Check": failure.message,
        "Expected": failure.expected,
        "Received": failure.received,
        "Reason": failure.reason if failure.baseline_reason else None,
        "Diff": difference(failure),
        "Baseline": baseline_remark(failure),
        "Note": failure.note,
        "Seen in": failure.seen_in
        and f"{counted(len(failure.seen_in), 'case')}, first {failure.seen_in[0]}\n{WIRE_FINDING}",
        "Traffic": "\n".join(traffic),
        "Stdout": failure.stdout.strip(),
        "Stderr": failure.stderr.strip(),
        "Rerun": failure.rerun,
    }
    yield from ((label, printable(text)) for label, text in parts.items() if text)


def hanging(text: str) -> str:
    """Indent the later lines of a text, so that they line up under the first, which follows a label."""
    return text.replace("\n", "\n" + " " * LABEL_WIDTH)


def story(case: Case, report: Report) -> str:
    return "\n".join(f"{label:{LABEL_WIDTH}}{hanging(text)}" for label, text in sections(case, report))
