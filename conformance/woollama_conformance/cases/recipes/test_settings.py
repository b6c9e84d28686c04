"""Cases on the settings that a recipe adds, leaves out or passes on."""

import tomlkit

from woollama_fixtures import says

from ...target import Config, recipe
from .. import clause, configured, each, whole_and_streamed
from ..messages import image_part, text_part, user
from ..ollama import CONTEXT
from ..streams import completion


def opinionated(sandbox):
    (sandbox.mkdir("patterns/essay") / "system.md").write_text("Write.")
    params = {"num_predict": 5, "reasoning_effort": "high", "response_format": {"type": "json_object"}}
    recipes = {"firm": recipe("ollama/m", params={"options": CONTEXT, **params}), "bare": recipe(system="")}
    document = {"patterns": {"dir": str(sandbox.mkdir("patterns"))}, "recipes": recipes}
    return Config(verbatim={"recipes.toml": tomlkit.dumps(document)})


pytestmark = configured(opinionated)


@clause("LOOP-34")
@each(
    "asked, expected",
    nothing=({}, (5, "high", "json")),
    a_limit=({"max_output_tokens": 500}, (500, "high", "json")),
    no_reasoning=({"reasoning": {"effort": "none"}}, (5, False, "json")),
    plain_text=({"text": {"format": {"type": "text"}}}, (5, "high", None)),
)
def test_the_client_has_the_last_word(router, provider, asked, expected):
    provider.script(says("ok"))

    router.respond("woollama/firm", **asked)

    sent = provider.request.json
    limit, think, format = expected
    assert sent["options"].get("num_predict") == limit, "the token limit is the client's if it gave one"
    assert sent.get("think") == think, "the effort is the client's if it gave one"
    assert (sent.get("format") or None) == format, "the format is the client's if it gave one"


@clause("LOOP-34")
@each("reasoning", by_effort={"effort": "none"}, by_a_switch={"enabled": False})
def test_reasoning_is_switched_off_in_openrouters_words(router, provider, reasoning):
    provider.script(says("ok"))

    if not router.chat("woollama/firm", reasoning=reasoning).refuses("reasoning"):
        assert provider.request.json.get("think") is False


@clause("LOOP-35")
def test_a_recipe_without_a_prompt_adds_no_message(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/bare")

    assert [message["role"] for message in provider.request.json["messages"]] == ["user"]


@clause("LOOP-35")
def test_a_rendering_without_an_input_is_the_prompt(router):
    assert router.post("/w1/patterns/essay/render", {}).json["prompt"].strip() == "Write."


@clause("LOOP-35")
def test_a_run_without_an_input_adds_no_text(router, provider):
    provider.script(says("ok"))

    if not router.post("/w1/patterns/essay/run", {"model": "fake/m"}).refuses("input"):
        assert "".join(message["content"] for message in provider.request.json["messages"]) == "Write."


@clause("LOOP-35")
def test_a_pattern_without_a_model_needs_one(router, provider):
    assert router.post("/w1/patterns/essay/run", {"input": "hi"}).refuses("model"), "the error names `model`"
    assert provider.requests == [], "no model is asked"


@clause("LOOP-45")
@whole_and_streamed
def test_a_refusal_stays_a_refusal(router, provider, stream):
    provider.script(completion({"message": {"role": "assistant", "content": None, "refusal": "No."}}))

    reply = router.chat("woollama/bare", stream=stream)

    choices = [choice for body in (reply.chunks if stream else [reply.json]) for choice in body["choices"]]
    assert "".join((c.get("delta") or c.get("message") or {}).get("refusal") or "" for c in choices) == "No."


@clause("LOOP-36")
@each("part", text=text_part("hi"), image=image_part())
def test_a_parts_own_fields_reach_the_provider(router, provider, part):
    provider.script(says("ok"))
    marked = part | {"cache_control": {"type": "ephemeral"}}

    router.chat("woollama/bare", [user([marked])])

    assert provider.request.json["messages"][-1]["content"] == [marked]


@clause("LOOP-36")
@each(
    "part", marked=image_part() | {"cache_control": {}}, a_bare_url=image_part() | {"image_url": "data:,ABC"}
)
def test_an_image_in_another_shape_reaches_ollama(router, provider, part):
    provider.script(says("ok"))

    router.chat("woollama/firm", [user([part])])

    assert provider.request.json["messages"][-1].get("images") == ["QUJD"]


@clause("LOOP-34")
def test_a_clients_options_join_the_recipes(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/firm", options={"top_k": 3})

    assert [provider.request.json["options"].get(name) for name in ("num_ctx", "top_k")] == [
        CONTEXT["num_ctx"],
        3,
    ]
