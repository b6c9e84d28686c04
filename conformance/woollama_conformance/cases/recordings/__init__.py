"""Real providers' recorded replies, on every path on which a router reads one."""

import json
import re
from collections.abc import Callable, Iterator

import pytest

from woollama_fixtures import CLOSE, END, Fault, Pause, Response, call, says
from woollama_fixtures.backend import Step
from woollama_fixtures.http import Request
from woollama_fixtures.provider import Answer
from woollama_fixtures.turns import Turn, offered_name

from ...recording import Dialect, Recording, is_streamed, replaced

Kind = Callable[[Recording], bool]


def finished(recording: Recording) -> bool:
    return bool(recording.answer.finish)


def text(recording: Recording) -> bool:
    return finished(recording) and not recording.answer.calls


def tool_calls(recording: Recording) -> bool:
    calls = recording.answer.calls
    return bool(calls) and all(isinstance(arguments, dict) for _, arguments in calls)


def refusal(recording: Recording) -> bool:
    return recording.status >= 400


def cut_short(recording: Recording) -> bool:
    return not finished(recording) and not refusal(recording)


def recorded(dialect: Dialect, *kinds: Kind) -> pytest.MarkDecorator:
    """Run the case once for each recording of that dialect and of one of those kinds."""
    return pytest.mark.recorded.with_args(lambda r: r.dialect == dialect and any(kind(r) for kind in kinds))


def replay(recording: Recording, tool: str = "") -> Answer:
    """With `tool`, every call is a call of that one, under the name that the router offers it by."""

    def answer(request: Request) -> Answer:
        # A router may stream from its provider for a client that does not, or the reverse.
        if not refusal(recording) and recording.streamed != is_streamed(recording.dialect, request.json):
            return equivalent(recording, tool)
        offered = json.dumps(offered_name(tool, request.json.get("tools") or []))
        names = [re.escape(json.dumps(name)) for name, _ in recording.answer.calls if tool]
        renames = {rf'"name"\s*:\s*{name}'.encode(): f'"name":{offered}'.encode() for name in names}
        writes = replaced(recording.writes, renames)
        return Response(_steps(writes, recording.broken), recording.status, recording.headers)

    return answer


def _steps(writes: list[bytes], broken: bool) -> Iterator[Step]:
    for write in writes:
        yield from (write, Pause())
    yield CLOSE if broken else END


def equivalent(recording: Recording, tool: str = "") -> Turn:
    """The same meaning in the fake's own bytes."""
    answer = recording.answer
    if not answer.finish:
        return says(Fault(answer.error or "cut short"))
    calls = [call(tool or name, arguments) for name, arguments in answer.calls]
    return says(answer.text, *calls, finish=answer.finish, usage=answer.usage)
