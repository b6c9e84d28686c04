"""A failure as plain text. Whatever a router said is shown, never obeyed."""

import difflib
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..verdict.results import Case, Failure, Report, Traffic

UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
LONGEST_PASSAGE = 24


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def difference(failure: Failure) -> str:
    """Line by line, where both sides are long enough for that to help."""
    expected, received = (failure.expected or "").splitlines(), (failure.received or "").splitlines()
    if len(expected) < 2 or len(received) < 2:
        return ""
    return "\n".join(list(difflib.unified_diff(expected, received, lineterm=""))[2:])


def passages(traffic: Sequence[Traffic]) -> Iterator[tuple[float, str, str]]:
    """Consecutive writes in one direction, joined: when, between whom, and what."""
    for (sender, receiver), group in groupby(traffic, lambda entry: (entry.sender, entry.receiver)):
        entries = list(group)
        lines = [line for entry in entries for line in entry.text.split("\n") if line.strip()]
        if len(lines) > LONGEST_PASSAGE:
            lines[LONGEST_PASSAGE - 8 : -7] = [f"… {len(lines) - LONGEST_PASSAGE + 1} more lines"]
        yield entries[0].seconds, f"{sender} → {receiver}" if receiver else sender, "\n".join(lines)


def sections(case: Case, report: Report) -> Iterator[tuple[str, str]]:
    """Label and text of each part of a failure's story."""
    failure, clause = case.failure, report.clauses[case.clause]
    assert failure
    traffic = [
        f"{seconds:6.3f} {between}\n{textwrap.indent(text, ' ' * 9)}"
        for seconds, between, text in passages(failure.traffic)
    ]
    parts = {
        "Clause": f"{case.clause} ({case.level}): {clause.text}",
        "Source": clause.citation,
        "Check": failure.message,
        "Expected": failure.expected,
        "Received": failure.received,
        "Diff": difference(failure),
        "Baseline": failure.baseline_reason
        and f"lists this case for another reason: {failure.baseline_reason}",
        "Note": failure.note,
        "Seen in": failure.seen_in and f"{len(failure.seen_in)} case(s), such as {failure.seen_in[0]}",
        "Traffic": "\n".join(traffic),
        "Stderr": failure.stderr.strip(),
        "Rerun": failure.rerun,
    }
    yield from ((label, printable(text)) for label, text in parts.items() if text)


def hanging(text: str) -> str:
    """Later lines line up under the first, which follows a label."""
    return text.replace("\n", "\n" + " " * 10)


def story(case: Case, report: Report) -> str:
    return "\n".join(f"{label:10}{hanging(text)}" for label, text in sections(case, report))
