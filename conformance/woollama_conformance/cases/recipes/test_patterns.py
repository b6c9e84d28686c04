import tomlkit

from woollama_fixtures import Gate, says

from ...client import ChatReply
from ...target import Config, recipe
from .. import clause, configured, each, whole_and_streamed

TONE = {"default": "dry", "choices": ["dry", "warm"], "description": "How it sounds"}


def with_patterns(sandbox):
    for name in "essay", "letter":
        (sandbox.mkdir(f"patterns/{name}") / "system.md").write_text("Write on {{topic}}.")
    letter = recipe(
        system="Be {{tone}} to {{who}}, {{tone}}.", variables={"tone": TONE}, params={"top_p": 0.5}
    )
    patterns = {"dir": str(sandbox.mkdir("patterns")), "default_inferencer": "fake/default"}
    recipes = tomlkit.dumps({"patterns": patterns, "recipes": {"letter": letter, "plain": recipe()}})
    return Config(verbatim={"recipes.toml": recipes})


pytestmark = configured(with_patterns)


def listed(router):
    return {pattern["name"]: pattern for pattern in router.get("/w1/patterns").json["data"]}


def render(router, **body):
    return router.post("/w1/patterns/letter/render", body).json["prompt"]


def run(router, name="letter", **body):
    return router.send(ChatReply, "POST", f"/w1/patterns/{name}/run", {"input": "hi"} | body)


@clause("PATTERN-1")
def test_patterns_are_listed_with_their_variables(router):
    patterns = listed(router)

    assert [variable["name"] for variable in patterns["letter"]["variables"]] == ["tone", "who"]
    assert {key: patterns["letter"]["variables"][0].get(key) for key in TONE} == TONE
    assert patterns["plain"]["variables"] == []


@clause("PATTERN-2")
@each(
    "variables, system",
    given=({"tone": "warm", "who": "Zoë"}, "Be warm to Zoë, warm."),
    defaulted=({"who": "Bo"}, "Be dry to Bo, dry."),
    left_open=({"other": "x"}, "Be dry to {{who}}, dry."),
    not_text=({"tone": True, "who": 7}, "Be true to 7, true."),
    empty=({"tone": "", "who": "$1 \\1"}, "Be  to $1 \\1, ."),
)
def test_variables_are_filled_in(router, provider, variables, system):
    assert render(router, variables=variables, input="hi") == f"{system}\n\nhi"
    assert provider.requests == []


@clause("PATTERN-3")
@whole_and_streamed
def test_a_run_uses_the_filled_in_prompt(router, provider, stream):
    provider.script(says("Dear ", "Bo"))

    reply = run(router, variables={"who": "Bo"}, stream=stream)

    assert reply.text == "Dear Bo", "the answer arrives"
    assert reply.finishes == ["stop"], "it ends normally"
    assert [message["content"] for message in provider.request.json["messages"]] == [
        "Be dry to Bo, dry.",
        "hi",
    ]


@clause("PATTERN-3")
def test_a_streamed_run_passes_its_text_on_as_it_arrives(router, provider):
    provider.script(says("Dear ", gate := Gate(), "Bo"))
    body = {"input": "hi", "stream": True}

    reply = router.send(ChatReply, "POST", "/w1/patterns/letter/run", body, wait=False)
    reply.wait_for_text("Dear ")
    gate.open()

    assert reply.text == "Dear Bo", "the client gets the whole text"


@clause("PATTERN-3")
def test_a_run_takes_messages_as_its_input(router, provider):
    provider.script(says("ok"))
    messages = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]

    run(router, input=messages)

    assert provider.request.json["messages"][1:] == messages


@clause("PATTERN-4")
def test_a_run_may_change_the_model_and_settings_for_itself_alone(router, provider):
    provider.always(says("ok"))

    run(router, model="fake/other", options={"top_p": 0.25})
    run(router)

    sent = [(request.json["model"], request.json.get("top_p")) for request in provider.requests]
    assert sent == [("other", 0.25), ("m", 0.5)]


@clause("PATTERN-5")
@each("action", render="render", run="run")
def test_an_unknown_pattern_is_not_found(router, action):
    reply = router.post(f"/w1/patterns/nothing/{action}", {"input": "hi"})

    assert reply.status == 404, "the status is 404"
    assert bool(reply.error), "the reply has an error object"


@clause("PATTERN-6")
def test_a_folder_holds_patterns(router, provider):
    provider.script(says("ok"))

    run(router, "essay", variables={"topic": "tea"})

    assert provider.request.json["model"] == "default", "the default model is asked"
    assert provider.request.json["messages"][0]["content"] == "Write on tea.", "the prompt is filled in"
    assert sorted(listed(router)) == ["essay", "letter", "plain"]


@clause("PATTERN-6")
def test_a_recipe_wins_over_a_folder_of_its_name(router):
    assert render(router, input="hi") == "Be dry to {{who}}, dry.\n\nhi"


@clause("PATTERN-7")
def test_a_value_is_not_filled_in_again(router):
    prompt = render(router, variables={"tone": "{{who}}", "who": "{{tone}}"}, input="hi")

    assert prompt == "Be {{who}} to {{tone}}, {{who}}.\n\nhi"
