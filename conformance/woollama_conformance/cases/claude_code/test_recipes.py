import json
import re
import socket

from woollama_fixtures import CLOSE, END, STALL, Fault, Gate, Thought, calls, says
from woollama_fixtures.claude import CRASH, Retried, RetriedWhole

from ...target import Config
from .. import clause, configured, each, whole_and_streamed
from ..messages import assistant, image_part, system, text_part, user
from ..recipes import sdk_would
from ..streams import SILENCE
from . import PIXEL, with_claude, without_servers

pytestmark = configured(with_claude)


def with_a_short_timeout(sandbox):
    basic = without_servers(sandbox)
    frozen = sandbox.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    providers = {"frozen": {"base_url": f"http://127.0.0.1:{frozen.getsockname()[1]}/v1"}}
    return Config(providers, basic.recipes, env={**basic.env, "WOOLLAMA_BACKEND_TIMEOUT_SECS": "1"})


@clause("CLAUDE-1")
@whole_and_streamed
def test_claude_answers(router, claude, stream):
    claude.script(says(Thought("hm"), "Hello, ", "é日🙂\u2028world."))

    reply = router.chat("woollama/alone", stream=stream)

    assert reply.text == "Hello, é日🙂\u2028world.", "the text arrives unchanged"
    assert reply.finishes == ["stop"], "the answer ends normally"
    assert claude.run.model == "haiku", "the CLI runs the recipe's model"
    assert claude.run.system.strip() == "Be brief.", "the CLI has the recipe's prompt"


@clause("CLAUDE-1")
def test_claude_answers_a_response(router, claude, golden):
    claude.script(says("Hello, ", "world."))

    assert router.respond("woollama/alone").transcript == golden


@clause("CLAUDE-1")
def test_an_answer_may_be_one_very_long_line(router, claude):
    claude.script(says("x" * 300_000))

    assert len(router.chat("woollama/alone").text) == 300_000


@clause("CLAUDE-1")
def test_one_run_leaves_nothing_behind_for_the_next(router, claude):
    claude.always(says("ok"))

    router.chat("woollama/alone", "text1")
    router.chat("woollama/alone", "text2")

    assert re.findall(r"text\d", claude.run.seen) == ["text2"]


@clause("CLAUDE-1")
def test_an_answer_that_the_cli_starts_again_is_not_doubled(router, claude):
    claude.script(says("par", Retried("reset")), says("whole"))

    assert router.chat("woollama/alone").text == "whole"


@clause("CLAUDE-2")
@each(
    "text",
    a_dash="- item",
    an_option="--version",
    a_command="/context please",
    long="x" * 200_000,
    shell_syntax="é日🙂 \"$HOME\" `id` 'a'\\n\n\tb; c",
    a_null="a\0b",
)
def test_the_prompt_arrives_whole(router, claude, text):
    claude.script(says("ok"))

    reply = router.chat("woollama/alone", text)

    if reply.status != 400 or "\0" not in text:
        assert reply.text == "ok", "Claude answers"
        assert claude.run.seen.count(text) == 1, "Claude sees the whole text once"


@clause("CLAUDE-2")
def test_a_long_system_message_arrives_whole(router, claude):
    claude.script(says("ok"))
    rules = "x" * 200_000

    reply = router.chat("woollama/alone", [system(rules), user("hi")])

    if not reply.refuses("messages"):
        assert reply.text == "ok", "Claude answers"
        assert claude.run.seen.count(rules) == 1, "Claude sees the whole system message once"


@clause("CLAUDE-3")
@each(
    "messages",
    turns=[user("text1"), assistant("text2"), user("text3")],
    a_system_message=[system("text1 text2"), user("text3")],
    parts=[user([text_part("text1"), text_part("text2\ntext3")])],
)
def test_every_message_arrives_as_text(router, claude, messages):
    claude.script(says("ok"))

    if not router.chat("woollama/alone", messages).refuses("messages"):
        assert re.findall(r"\btext\d", claude.run.seen) == ["text1", "text2", "text3"]


@clause("CLAUDE-3")
def test_an_image_arrives_as_an_image(router, claude):
    claude.script(says("ok"))
    picture = image_part(f"data:image/png;base64,{PIXEL}")

    reply = router.chat("woollama/alone", [user([text_part("what is it?"), picture])])

    if not reply.refuses("image"):
        assert [image.get("data") for image in claude.run.images] == [PIXEL]


@clause("CLAUDE-4")
@each(
    "field, value, trace",
    max_tokens=("max_tokens", 77, "CLAUDE_CODE_MAX_OUTPUT_TOKENS=77"),
    temperature=("temperature", 0.75, r"temperature\W+0\.75"),
    temperature_zero=("temperature", 0, r"temperature\W+0"),
    reasoning_effort=("reasoning_effort", "low", "(?i)effort(_level)?[= ]low"),
    tools=("tools", [{"type": "function", "function": {"name": "forecast"}}], "forecast"),
)
def test_a_clients_setting_is_passed_on_or_refused(router, claude, field, value, trace):
    claude.script(says("ok"))

    if not router.chat("woollama/alone", **{field: value}).refuses(field):
        run = claude.run
        given = " ".join([*run.arguments, *map("=".join, run.env.items()), *run.tools, run.seen])
        assert re.findall(trace, given) != []


@clause("CLAUDE-5")
@each(
    "turn",
    an_api_error=says(Fault("E1")),
    a_crash=says("par", CLOSE),
    no_result=says("par", END),
    not_json=says(b"Please run /login\n", END),
)
@whole_and_streamed
def test_a_failed_run_is_a_failure(router, claude, turn, stream):
    claude.always(turn)

    assert router.chat("woollama/alone", stream=stream).failed, "the client sees a failure"
    assert claude.run.asked, "Claude was asked"


@clause("CLAUDE-27")
def test_a_run_that_never_stops_calling_tools_is_a_failure(router, claude):
    claude.script(*[calls("box.count_to", {"n": 1})] * 101)

    assert router.chat("woollama/counter").ending == "failure"
    assert len(claude.run.ran) in range(1, 101)


@clause("CLAUDE-5")
def test_a_stream_that_the_cli_starts_again_is_right_or_fails(router, claude):
    claude.script(says("par", Retried("reset")), says("whole"))

    reply = router.chat("woollama/alone", stream=True)

    assert ("whole" if reply.failed else reply.text) == "whole", (
        "the answer is the second attempt alone, or a failure"
    )
    assert claude.run.asked, "Claude was asked"


@clause("CLAUDE-5")
@whole_and_streamed
def test_an_answer_that_the_cli_gets_again_in_one_piece_is_right_or_fails(router, claude, stream):
    claude.script(says("par", RetriedWhole("E1")), says("whole"))

    reply = router.chat("woollama/alone", stream=stream)

    assert ("whole" if stream and reply.failed else reply.text) == "whole", (
        "the answer is the second attempt alone, or the stream fails"
    )
    assert claude.run.asked, "Claude was asked"


@clause("CLAUDE-5")
def test_a_missing_cli_is_an_error(router, claude):
    claude.program.unlink()

    reply = router.chat("woollama/alone")

    assert reply.status >= 400, "the status is an error"
    assert reply.error["message"] != "", "the error has a message"


@clause("CLAUDE-6")
@each("turn, cause", on_stdout=(says(Fault("E1")), "E1"), on_stderr=(says(CLOSE), CRASH))
def test_the_cause_reaches_the_client(router, claude, turn, cause):
    claude.always(turn)

    assert cause in router.chat("woollama/alone").failure


@clause("CLAUDE-16")
@whole_and_streamed
def test_a_hang_up_ends_the_cli(router, claude, stream):
    claude.script(says("par", STALL))
    reply = router.chat("woollama/alone", stream=stream, wait=False)
    claude.wait_for_stall()

    reply.disconnect()

    claude.wait_for_exit()


@clause("CLAUDE-20")
def test_text_streams(router, claude, golden):
    claude.script(says("Hello, ", gate := Gate(), "world."))

    reply = router.chat("woollama/alone", stream=True, wait=False)
    reply.wait_for_text("Hello, ")
    gate.open()

    assert reply.transcript == golden


@clause("CLAUDE-28")
def test_usage_is_reported(router, claude, golden):
    claude.script(calls("box.count_to", {"n": 1}), says("ok", usage=(100, 20)))

    assert router.chat("woollama/counter").transcript == golden


@clause("CLAUDE-29")
@whole_and_streamed
def test_an_answer_that_the_cli_continues_keeps_its_start(router, claude, stream):
    claude.script(says("par", finish="length"), says("tial"))

    assert router.chat("woollama/alone", stream=stream).text == "partial"


@clause("CLAUDE-21")
@configured(with_a_short_timeout)
def test_a_silent_cli_is_ended(router, claude):
    claude.script(says(STALL))

    assert router.chat("woollama/alone").status == 504
    claude.wait_for_exit()


@clause("HARD-14")
@configured(with_a_short_timeout)
def test_a_silent_provider_is_given_up_on(router, provider):
    provider.always(SILENCE)

    assert router.chat("fake/m").status == 504


@clause("CLAUDE-35")
def test_an_image_by_url_arrives_as_that_url(router, claude):
    claude.script(says("ok"))
    url = "https://images.invalid/a.png"

    router.chat("woollama/alone", [user([image_part(url)])])

    assert claude.run.images == [{"type": "url", "url": url}]


@clause("CLAUDE-36")
@each("content", empty="", a_file=[image_part("file:///a.png")])
def test_what_claude_cannot_be_shown_is_refused(router, claude, content):
    claude.script(says("ok"))

    assert router.chat("woollama/alone", [user(content)]).status == 400, "the request is refused"
    assert claude.asked == [], "Claude is not asked"


@clause("CLAUDE-37")
def test_an_answer_that_comes_only_in_the_result(router, claude):
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "ok", "session_id": "s"}
    claude.script(says(f"{json.dumps(result)}\n".encode(), END))

    assert router.chat("woollama/alone", stream=True).text == "ok"


@clause("CLAUDE-24")
def test_a_lone_message_is_bare_and_a_dialogue_says_who_spoke(router, claude):
    claude.always(says("ok"))

    router.chat("woollama/alone", "u1")
    for speaker in user, assistant:
        router.chat("woollama/alone", [user("u1"), speaker("u2")])

    lone, *dialogues = (run.messages[:-1] for run in claude.asked)
    assert lone == [user([text_part("u1")])]
    assert dialogues[0] != dialogues[1]


@clause("HARD-14")
@configured(with_a_short_timeout)
def test_a_provider_that_never_takes_a_long_request_is_given_up_on(router):
    assert router.chat("frozen/m", "a" * (8 << 20)).status == 504


@clause("CLAUDE-25")
@each("line", broken=lambda: b'{"type": "assistant", "mess\n', long=lambda: b"a" * (33 << 20) + b"\n")
def test_a_line_that_cannot_be_read_costs_at_most_its_request(router, claude, line):
    claude.script(says(line(), "ok"))
    claude.always(says("ok"))

    reply = router.chat("woollama/alone")

    assert ("ok" if reply.failed else reply.text) == "ok", "the request fails or is answered rightly"
    assert router.chat("woollama/alone").text == "ok", "the next request is answered"


@clause("CLAUDE-25")
def test_a_cli_whose_interpreter_is_missing_is_an_error(router, claude):
    claude.program.write_text("#!/no/such/node\n")

    reply = router.chat("woollama/alone")
    claude.program.unlink()

    assert reply.status // 100 == 5, "the status is 5xx"
    assert reply.error["message"] != "", "the error has a message"


@clause("CLAUDE-26")
def test_settings_that_change_nothing_are_accepted(router, claude):
    claude.script(says("ok"))
    idle = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0, "stop": []}
    idle |= {"tool_choice": "auto", "parallel_tool_calls": True, "response_format": {"type": "text"}}
    idle |= {"user": "u", "safety_identifier": "s", "prompt_cache_key": "k", "metadata": {}, "store": False}

    assert router.chat("woollama/alone", **idle).text == "ok"


@clause("ONCE-1")
def test_a_failure_after_claude_ran_a_tool_is_not_retried(router, claude, toolbox):
    claude.script(calls("box.count_to", {"n": 1}), says(Fault("E1")))

    reply = router.chat("woollama/counter").wait()

    assert toolbox.calls == [("count_to", {"n": 1})], "the tool runs once"
    assert reply.status >= 400, "the request fails"
    assert sdk_would(reply) == "give up", "the SDK does not run the recipe again"


@clause("CLAUDE-4")
@whole_and_streamed
def test_an_answer_at_the_clients_limit_is_not_continued(router, claude, stream):
    claude.script(says("par", finish="length"), says("tial"))

    reply = router.chat("woollama/alone", max_tokens=5, stream=stream)

    if not reply.refuses("max_tokens"):
        assert reply.text == "par", "the answer ends at the limit"
        assert reply.finishes == ["length"], "the client is told of the cut"


@clause("CLAUDE-42")
def test_a_cli_that_starts_without_the_recipes_tools_is_a_failure(router, claude):
    claude.always(says("ok"))
    claude.forbids_servers = True

    assert router.chat("woollama/alone").text == "ok", "a recipe without tools is answered"
    assert router.chat("woollama/counter").ending == "failure"
