"""Properties of the parsers with which the suite reads routers' replies and its users' files."""

import json
from functools import partial
from pathlib import Path

from woollama_conformance import files, recording, wire
from woollama_conformance.oracle.scenario import Scenario
from woollama_conformance.recording.answer import read
from woollama_conformance.reports.text import printable
from woollama_conformance.runner import CASES
from woollama_conformance.verdict.baseline import Baseline
from woollama_conformance.verdict.reasons import masked
from woollama_conformance.verdict.results import Report
from woollama_conformance.wire import sse
from woollama_conformance.wire.mcp import HANDSHAKE, Dialogue
from woollama_reference.dialects.responses.tools import ClientTools
from woollama_reference.dialects.responses.writer import ResponseWriter
from woollama_reference.lm import Done, Text, ToolCall

from ...builds import ROOT
from ..client import CHAT, RESPONSES, rpc
from .parser import Parser, lines, saved
from .replies import recorded


def judged(path: str, data: bytes) -> bool:
    """Check that the wire checks never raise, and that a valid stream stays valid when it is aborted."""

    def flaws(body: bytes, aborted: bool) -> set[wire.Violation]:
        return wire.check(wire.Exchange("POST", path, True, 200, "text/event-stream", body, aborted))

    found = flaws(data, aborted=False)
    assert found or not flaws(data[: len(data) // 2], aborted=True)
    return not found


def dialogue(data: bytes) -> bool:
    judge = Dialogue(HANDSHAKE)
    judge.sent(rpc("tools/call", {"_meta": {"progressToken": 1}}))
    messages = [sse.Event(line).json for line in data.decode(errors="replace").splitlines()]
    return not [flaw for message in messages for flaw in judge.received(message)]


def meaning(data: bytes) -> bool:
    assert read(data, failed=True).finish is None
    try:
        return bool(read(data).finish)
    except ValueError:
        return False


def shown(data: bytes) -> bool:
    """Check that a router's text puts no control character into a terminal, and no newline into a reason."""
    text = data.decode(errors="surrogateescape")
    assert not set(printable(text).encode()) & {*range(9), *range(11, 32), 127}
    assert "\n" not in masked(text)
    return True


def file(kind: type, data: bytes) -> bool:
    try:
        files.read(path := saved(kind.__name__, data), kind)
    except files.NoVerdict as refusal:
        if str(path) not in refusal.message:
            raise
        return False
    return True


def _response() -> bytes:
    head = {"id": "r", "object": "response", "created_at": 1, "model": "m"}
    head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    writer = ResponseWriter(head, ClientTools(), streamed=True)
    for event in Text("a", "reasoning"), Text("b"), ToolCall("c", "f", "{}"), Done("tool_calls", None):
        writer.take(event)
    return writer.end()


def _read(folder: Path, pattern: str) -> list[bytes]:
    return [json.dumps(json.loads(path.read_bytes())).encode() for path in sorted(folder.glob(pattern))]


_PROGRESS = {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}}
_RESULT = {"id": 1, "result": {"content": [{"type": "text", "text": "a"}]}}
_FORMATS = ROOT / "conformance/tests/formats"

PARSERS = {
    "chat-checks": Parser(partial(judged, CHAT), recorded("openai", True)),
    "responses-checks": Parser(partial(judged, RESPONSES), [_response()]),
    "mcp-checks": Parser(dialogue, [lines(*({"jsonrpc": "2.0", **each} for each in (_PROGRESS, _RESULT)))]),
    "recorded-answer": Parser(meaning, recorded("openai", True) + recorded("ollama", True)),
    "shown-text": Parser(shown, [b"\x1b[2J::error::at 127.0.0.1:80\r\nin /tmp/wc-abcdefgh"]),
    "baseline": Parser(partial(file, Baseline), _read(_FORMATS, "baseline-*.json")),
    "report": Parser(partial(file, Report), _read(_FORMATS, "report-*.json")),
    "recording": Parser(partial(file, recording.Recording), _read(recording.SHIPPED, "*/call-*.json")),
    "scenario": Parser(partial(file, Scenario), _read(CASES, "scenarios/*.json")),
}
