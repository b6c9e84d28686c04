import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.lm import (
    Assistant,
    Context,
    Event,
    GenerationFailed,
    GenerationFinished,
    GenerationStarted,
    Interrupt,
    LanguageModel,
    LmConfigError,
    LmError,
    LmStage,
    ModelStream,
    Respond,
    System,
    Text,
    ToolCall,
    ToolDefinition,
    ToolResult,
    Transcript,
    User,
)

HELLO = Transcript("user", "hello")
CALL = ToolCall("c1", "look", '{"x": 1}')
LOOK = ToolDefinition("look", "", {})
STALL = object()


class Scripted(LanguageModel):
    """Each reply is a list of deltas, or the error with which it fails to start."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []
        self.cancels = self.open = 0
        self.stalled = asyncio.Event()

    @asynccontextmanager
    async def generate(self, conversation, params, tools=()):
        self.requests.append((conversation, tools))
        if isinstance(reply := self.replies.pop(0), LmError):
            raise reply
        self.open += 1
        try:
            yield ModelStream(self._deltas(reply))
        finally:
            self.open -= 1

    async def _deltas(self, reply):
        for delta in reply:
            if delta is STALL:
                self.stalled.set()
                await asyncio.Future()
            if isinstance(delta, LmError):
                raise delta
            yield delta

    def cancel(self):
        self.cancels += 1


class Sink(list):
    async def __call__(self, frame):
        self.append(frame)


def feed(stage, *frames, sink=None):
    sink = Sink() if sink is None else sink

    async def run():
        for frame in frames:
            await stage.process(frame, sink)

    asyncio.run(asyncio.wait_for(run(), 10))
    return sink


def partial(text):
    return Transcript("assistant", text, final=False)


def test_the_interface_imports_only_the_standard_library():
    program = "import sys; old = {*sys.modules}; import woollama_reference.lm; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"woollama_reference"}


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: ToolDefinition("", "", []), "empty_tool_name"),
        (lambda: ToolDefinition("a", "", []), "tool_parameters_not_object"),
        (lambda: LmStage.with_tools(Scripted(), [LOOK, LOOK]), "duplicate_tool_name"),
        (lambda: ToolCall("", "", "[]"), "missing_tool_call_id"),
        (lambda: ToolCall("c", "", "[]"), "incomplete_tool_call"),
        (lambda: ToolCall("c", "a", "[]").parse(), "tool_arguments_not_object"),
        (lambda: ToolCall("c", "a", '{"x":').parse(), "invalid_tool_arguments"),
        (lambda: ToolCall("c", "a", '{"x": NaN}').parse(), "invalid_tool_arguments"),
    ],
)
def test_the_first_thing_wrong_with_a_tool_or_a_call_is_named(make, kind):
    with pytest.raises((LmConfigError, LmError)) as caught:
        make()
    assert caught.value.kind == kind


def test_a_refused_addition_adds_no_tool():
    stage = LmStage.with_tools(Scripted(), [LOOK])
    with pytest.raises(LmConfigError):
        stage.add_tools([ToolDefinition("new", "", {}), LOOK])
    assert stage.tools == (LOOK,)


def test_a_reply_is_partials_and_calls_in_order_then_one_committed_turn():
    model = Scripted([Text("hm", "reasoning"), Text("a"), CALL, Text("b")])
    stage = LmStage.with_tools(model, [LOOK], system="s")

    frames = feed(stage, HELLO)

    final = Transcript("assistant", "ab")
    assert frames == [GenerationStarted(), partial("a"), CALL, partial("ab"), final, GenerationFinished()]
    assert model.requests == [((System("s"), User("hello")), (LOOK,))]
    assert stage.history[2:] == [Assistant("ab", (CALL,), "hm")]


def test_a_reply_without_text_has_no_final_transcript():
    assert feed(LmStage(Scripted([CALL])), HELLO) == [GenerationStarted(), CALL, GenerationFinished()]


def test_only_a_final_transcript_or_a_respond_frame_starts_a_generation():
    timer, result = Event("timer", "rang", "tea"), ToolResult("c1", "look", "seen")
    model = Scripted([])

    frames = feed(
        LmStage(model), Transcript("user", "he", final=False), Context(timer), "audio", Respond(result)
    )

    assert frames == ["audio", GenerationStarted(), GenerationFinished()]
    assert model.requests == [((timer, result), ())]


BROKEN = LmError("engine", "broken")


@pytest.mark.parametrize(
    ("reply", "before"),
    [
        (BROKEN, []),
        ([Text("a"), BROKEN], [GenerationStarted(), partial("a")]),
        ([ToolCall("c", "look", "[]")], [GenerationStarted()]),
    ],
)
def test_a_failure_commits_nothing_and_the_stage_carries_on(reply, before):
    stage = LmStage(Scripted(reply, [Text("b")]))

    *frames, last = feed(stage, HELLO)
    feed(stage, HELLO)

    assert frames == before
    assert isinstance(last, GenerationFailed)
    assert stage.history == [User("hello"), User("hello"), Assistant("b")]


def test_an_interrupt_ends_a_stalled_reply_and_the_next_starts_clean():
    model, sink = Scripted([CALL, Text("a"), STALL], [Text("b")]), Sink()
    stage = LmStage(model)

    async def run():
        reply = asyncio.create_task(stage.process(HELLO, sink))
        await model.stalled.wait()
        await stage.process(Interrupt(), sink)
        await stage.process(HELLO, sink)
        await reply

    asyncio.run(asyncio.wait_for(run(), 10))

    assert sink[:6] == [
        GenerationStarted(),
        CALL,
        partial("a"),
        Interrupt(),
        GenerationStarted(),
        partial("b"),
    ]
    assert stage.history == [User("hello"), User("hello"), Assistant("b")]
    assert (model.cancels, model.open) == (1, 0)


def test_cancelling_the_caller_releases_the_model_and_is_not_swallowed():
    model = Scripted([STALL])

    async def run():
        reply = asyncio.create_task(LmStage(model).process(HELLO, Sink()))
        await model.stalled.wait()
        reply.cancel()
        await asyncio.wait([reply])
        return reply.cancelled(), model.open

    assert asyncio.run(run()) == (True, 0)


def test_a_result_sent_from_within_emit_follows_the_turn_that_asked_for_it():
    stage, result = LmStage(Scripted([CALL], [Text("done")])), ToolResult("c1", "look", "seen")

    async def run_tools(frame):
        if frame == CALL:
            await stage.process(Respond(result), run_tools)

    feed(stage, HELLO, sink=run_tools)

    assert stage.history == [User("hello"), Assistant("", (CALL,)), result, Assistant("done")]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.builds(Text, st.text(min_size=1)) | st.just(CALL), max_size=6), st.data())
def test_nothing_follows_an_interrupt_wherever_it_falls(deltas, data):
    whole = feed(LmStage(Scripted(deltas)), HELLO)
    stop_after = data.draw(st.integers(1, len(deltas) + 1))
    stage, frames = LmStage(Scripted(deltas)), Sink()

    async def interrupting(frame):
        frames.append(frame)
        if len(frames) == stop_after:
            await stage.process(Interrupt(), frames)

    feed(stage, HELLO, sink=interrupting)

    assert frames == [*whole[:stop_after], Interrupt()]
    assert stage.history == [User("hello")]
