"""Cases that replay the recorded replies of real providers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator

import pytest

from woollama_fixtures import CLOSE, END, Fault, Pause, Response, call, refuses, says
from woollama_fixtures.backend import Step
from woollama_fixtures.http import Request
from woollama_fixtures.provider import Answer, endpoint_of
from woollama_fixtures.turns import Turn, name_among

from ...recording import Recording, replaced
from ...routes import Route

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


def recorded(routes: Iterable[Route], *kinds: Kind) -> pytest.MarkDecorator:
    """Run the case for each recording of one of those kinds, on each route whose provider has its dialect."""
    return pytest.mark.recorded.with_args(list(routes), kinds)


def dialect_of(recording: Recording) -> str:
    """Name the recording's dialect as routes do."""
    return "chat" if recording.dialect == "openai" else recording.dialect


def replay(recording: Recording, tool: str = "") -> Answer:
    """Answer with the recorded bytes. With `tool`, every call is of that one, as the router spells it."""

    def answer(request: Request) -> Answer:
        endpoint, prompt = endpoint_of(request), request.prompt
        if endpoint is None or prompt is None:
            return refuses(404, "the recording is of a request to a model")
        # A router may speak another dialect, or stream from its provider for a client that does not.
        same_dialect = endpoint.name == dialect_of(recording)
        if refusal(recording) and not same_dialect:
            return refuses(recording.status, recording.answer.error)
        if not refusal(recording) and not (same_dialect and recording.streamed == prompt.stream):
            return equivalent(recording, tool)
        offered = json.dumps(name_among(tool, {each.name: each.description for each in prompt.functions}))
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
    """Say the same in the fake's own bytes."""
    answer = recording.answer
    if not answer.finish:
        return says(Fault(answer.error or "cut short"))
    calls = [call(tool or name, arguments) for name, arguments in answer.calls]
    return says(answer.text, *calls, finish=answer.finish, usage=answer.usage)
