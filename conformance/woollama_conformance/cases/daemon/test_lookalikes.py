"""Config that only looks like a comment or a reference, and config that changes under a request."""

from woollama_fixtures import Gate, calls, json_response, refuses, says

from ...oracle.configs import FAKES, NEEDS, TOOL, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, needs
from ..conversations import create, fetch, items, texts
from ..messages import assistant, user
from .setups import reloadable

pytestmark = [configured(reloadable), needs(*NEEDS)]

LIKE_COMMENTS = ("_own", "$own", "description", "note")


def lab(**keys):
    return {"base_url": f"${{{FAKES}}}/lab/v1", **keys}


@clause("CONFIG-12")
def test_a_name_of_the_users_choosing_is_never_a_comment(sandbox, router, provider):
    settings = dict.fromkeys(LIKE_COMMENTS, 1)
    recipe = {
        "system": "{{_own}} {{note}}",
        "variables": {name: {"default": "set", "note": "A comment."} for name in ("_own", "note")},
        "params": {"nested": settings},
    }
    providers = {name: lab(extra_body=settings) for name in LIKE_COMMENTS}
    recipes = {name: recipe | {"inferencer": f"{name}/m"} for name in LIKE_COMMENTS}
    stage_of(sandbox).lend(Files(providers, recipes=recipes), router)
    provider.always(says("ok"))

    assert [router.chat(f"woollama/{name}").status for name in LIKE_COMMENTS] == [200] * len(LIKE_COMMENTS)

    sent = provider.requests[-1].json
    assert [{name: table.get(name) for name in settings} for table in (sent, sent["nested"])] == [
        settings
    ] * 2
    assert sent["messages"][0]["content"] == "set set"


@clause("CONFIG-12")
def test_each_reference_in_a_value_is_expanded_once(sandbox, router, provider):
    expanded = {
        "${BIG}${BIG} ${env:BIG}": "bigbig big",
        "${env:UNSET:-a} ${UNSET:-b} ${env:BLANK:-c}": "a b c",
        "${UNSET:-a:-b} ${UNSET:-env:c} ${UNSET:- d }": "a:-b env:c  d ",
        "${BIG:-a}} {${BLANK}} $BIG": "big} {} $BIG",
        "${AWKWARD}": 'a "b" \\ ${BIG}',
    }
    table = lab(extra_body={"own": [{"${BIG}": list(expanded)}]})
    # A built-in provider is read twice: by itself, and with the user's keys over it.
    recipes = {name: {"inferencer": f"{name}/m"} for name in ("lab", "groq")}
    stage_of(sandbox).lend(Files(dict.fromkeys(recipes, table), recipes=recipes), router)
    provider.always(says("ok"))

    for name in recipes:
        router.chat(f"woollama/{name}").wait()
        assert provider.requests[-1].json.get("own") == [{"big": list(expanded.values())}]


@clause("CONFIG-12")
def test_a_key_that_is_taken_out_goes_back_to_the_built_in_value(sandbox, router, provider):
    provider.always(says("ok"))
    recipes = {"r": {"inferencer": "groq/m"}}

    for keys in {"extra_body": {"seed": 1}, "api_key_env": "FIRST_KEY"}, {}:
        stage_of(sandbox).lend(Files({"groq": lab(**keys)}, recipes=recipes), router)
        router.chat("woollama/r").wait()

    sent = [(each.json.get("seed"), each.headers.get("authorization")) for each in provider.requests]
    assert sent == [(1, "Bearer Key_901_"), (None, "Bearer key-of-groq")]


@clause("CONFIG-12")
def test_a_run_keeps_its_config_through_a_reload(sandbox, router, provider):
    recipe = {"inferencer": "lab/m", "system": "Old.", "tools": [TOOL], "params": {"seed": 1}}
    stage_of(sandbox).lend(Files({"lab": lab()}, recipes={"r": recipe}), router)
    gate = Gate()
    provider.script(lambda request: gate.wait(10) and calls(TOOL), says("ok"))
    reply = router.chat("woollama/r", wait=False)
    provider.wait_for_requests()

    stage_of(sandbox).lend(Files(), router)
    gate.open()

    assert reply.text == "ok"
    assert [(each.json.get("seed"), each.prompt.texts[0][1]) for each in provider.requests] == [
        (1, "Old.")
    ] * 2


@clause("LOOP-34")
def test_a_null_among_a_clients_options_overrides_nothing(sandbox, router, provider):
    options = {"num_ctx": 8192, "top_k": 3, "temperature": 0.5}
    stage_of(sandbox).lend(
        Files(recipes={"r": {"inferencer": "ollama/m", "params": {"options": options}}}), router
    )
    provider.always(says("ok"))

    for own in {"top_k": 4}, dict.fromkeys(options):
        router.chat("woollama/r", options=own).wait()

    sent = provider.requests[-1].json["options"]
    assert {name: sent.get(name) for name in options} == options


@clause("FALL-14")
def test_when_all_fail_the_advice_is_the_first_models(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"lab": lab(fallbacks={"m": ["lab/m", "lab/m"]})}), router)
    provider.script(
        *(
            json_response({"error": {"message": "E1", "code": f"c{n}"}}, status, {"retry-after": str(n)})
            for n, status in enumerate([429, 503, 500], 1)
        )
    )

    reply = router.chat("lab/m")

    assert (reply.status, reply.error.get("code"), reply.headers.get("retry-after")) == (429, "c1", "1")
    assert len(provider.requests) == 3, "an entry that is listed twice is tried twice"


@clause("FALL-14")
@needs("extras.responses")
def test_a_fallback_gets_the_whole_history_and_answers_one_turn_only(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"lab": lab(fallbacks={"m": ["lab/other"]})}), router)
    id = create(router, model="lab/m", items=[user("u1"), assistant("a1")])
    provider.script(
        refuses(400, "Too much.", code="context_length_exceeded"), refuses(503, "down"), says("a2")
    )

    assert router.respond(None, "u2", conversation=id, truncation="auto").text == "a2"

    assert [len(prompt.messages) for prompt in provider.prompts] == [3, 1, 3]
    assert texts(items(router, id)) == ["u1", "a1", "u2", "a2"], "nothing is dropped from the conversation"
    assert fetch(router, id)["model"] == "lab/m", "the next turn goes to the first model again"
