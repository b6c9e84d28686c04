"""Requests that say one thing twice: a setting in two spellings, or a tool or a property in two places."""

from woollama_fixtures import call, says

from ...oracle.data import at
from ...routes import Route
from .. import clause, needs
from ..messages import HI, assistant, system, text_part, tool_round, user
from . import on
from .test_histories import called, output
from .test_offers import closed, function, namespace, sent_for

pytestmark = needs("woollama.config", "extras.hardening")

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
OPEN = {"type": "object", "properties": {"a": TEXT}}
SHUT = OPEN | {"additionalProperties": False}
ANY_JSON = {"type": "json_object"}
OLDER = {"model": "fake-messages/claude-haiku-4-5"}
REFERENCE = {"$ref": "#/$defs/d"}
PARAMETERS = "tools.0.function.parameters"


def offering(schema=OPEN, **fields):
    return {"tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}], **fields}


def having(**properties):
    return {"type": "object", "properties": properties}


def shaped(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}


def answered(**fields):
    return {"messages": [*HI, assistant("a", **fields), *HI]}


def detail(text, index=0, kind="text", **fields):
    return {"type": f"reasoning.{kind}", kind: text, "index": index, **fields}


def details(given, expected=None):
    return answered(reasoning_details=given), {"messages.2.reasoning_details": expected or given}


SEALED = {"type": "reasoning.encrypted", "data": "QUJD", "index": 0}

SENT = {
    Route("chat", "chat", recipe=True): {
        "two limits": ({"max_tokens": 5, "max_completion_tokens": 9}, {"max_tokens": 9}),
        "an effort in OpenRouter's spelling": (
            {"reasoning": {"effort": "low", "exclude": True}},
            {"reasoning": {"effort": "low", "exclude": True}, "reasoning_effort": None},
        ),
        "reasoning under both names": (
            answered(reasoning="x", reasoning_content="x"),
            {"messages.2.reasoning_content": "x"},
        ),
        "empty reasoning": (answered(reasoning_content=""), {"messages.2.reasoning_content": ""}),
        "a speaker's name": (answered(name="bot"), {"messages.2.name": "bot"}),
        "details in pieces": details(
            [detail("a", format="f"), detail("a", format=None), detail("", signature="s")],
            [detail("aa", format="f", signature="s")],
        ),
        "a summary in pieces": details([detail("a", kind="summary")] * 2, [detail("aa", kind="summary")]),
        "details after a signature": details([detail("a", signature="s"), detail("b", signature="t")]),
        "details at two indexes": details([detail("a"), detail("b", 1)]),
        "details of two kinds": details([detail("a"), detail("b", kind="summary"), SEALED, SEALED]),
        "a property in two alternatives": (
            offering({"oneOf": [having(a=TEXT, b=TEXT), having(a=TEXT, b=NUMBER), having(b=TEXT)]}),
            {f"{PARAMETERS}.properties": {"a": TEXT, "b": {"anyOf": [TEXT, NUMBER]}}},
        ),
        "a property at the root and in an alternative": (
            offering(OPEN | {"required": ["a"], "anyOf": [having(a=NUMBER, b=TEXT)]}),
            {f"{PARAMETERS}.properties": {"a": TEXT, "b": TEXT}, f"{PARAMETERS}.required": ["a"]},
        ),
        "two kinds of alternatives": (
            offering({"allOf": [REFERENCE], "oneOf": [having(b=TEXT)], "$defs": {"d": OPEN}}),
            {f"{PARAMETERS}.properties": {"a": TEXT, "b": TEXT}, f"{PARAMETERS}.allOf": None},
        ),
    },
    Route("chat", "responses"): {
        "two efforts": (
            {"reasoning_effort": "low", "reasoning": {"effort": "high"}},
            {"reasoning.effort": "low"},
        ),
        "an effort and a switch": (
            {"reasoning": {"enabled": True, "effort": "low"}},
            {"reasoning.effort": "low"},
        ),
        "a format and a verbosity": (
            {"response_format": ANY_JSON, "verbosity": "low"},
            {"text": {"format": ANY_JSON, "verbosity": "low"}},
        ),
        "a tool that leaves strictness open": (
            offering(closed(a=TEXT)),
            {"tools.0.strict": False, "store": False},
        ),
    },
    Route("chat", "messages"): {
        "two lists of stops": ({"stop": ["A"], "stop_sequences": ["B"]}, {"stop_sequences": ["B"]}),
        "an effort and Anthropic's thinking": (
            {"reasoning_effort": "low", "thinking": {"type": "disabled"}},
            {"thinking": {"type": "disabled"}},
        ),
        "a format beside Anthropic's effort": (
            shaped(SHUT) | {"output_config": {"effort": "max"}},
            {"output_config.format.schema": SHUT, "output_config.effort": "max"},
        ),
        "objects in lists and definitions": (
            shaped({"anyOf": [TEXT, OPEN, REFERENCE], "$defs": {"d": OPEN}}),
            {"output_config.format.schema": {"anyOf": [TEXT, SHUT, REFERENCE], "$defs": {"d": SHUT}}},
        ),
        "older definitions, and a property with their name": (
            shaped(having(definitions=OPEN) | {"definitions": {"enum": OPEN}}),
            {
                "output_config.format.schema.properties.definitions": SHUT,
                "output_config.format.schema.definitions.enum": SHUT,
            },
        ),
        "no call, one at a time": (
            offering(tool_choice="none", parallel_tool_calls=False),
            {"tool_choice": {"type": "none"}},
        ),
        "one at a time, without tools": ({"parallel_tool_calls": False}, {"tool_choice": None}),
        "a first question": ({}, {"cache_control": None}),
        "a first question with tools": (offering(), {"cache_control.type": "ephemeral"}),
        "a second question": (answered(), {"cache_control.type": "ephemeral"}),
        "a budget near the limit": (
            OLDER | {"reasoning_effort": "high", "max_tokens": 4000},
            {"thinking.budget_tokens": 3000},
        ),
        "a budget near the least": (
            OLDER | {"reasoning_effort": "high", "max_tokens": 1100},
            {"thinking.budget_tokens": 1024},
        ),
        "the client's own budget in a loop without thinking": (
            offering(
                thinking={"type": "enabled", "budget_tokens": 1024},
                messages=[*HI, *tool_round("f", "{}", "a")],
            ),
            {"thinking": None},
        ),
        "adaptive thinking in a loop without thinking": (
            offering(reasoning_effort="low", messages=[*HI, *tool_round("f", "{}", "a")]),
            {"thinking.type": "adaptive"},
        ),
        "blank texts": (
            {"messages": [user([text_part(" \n"), text_part(" a ")]), assistant("\n"), user("b")]},
            {"messages": [user([text_part(" a "), text_part("b")])]},
        ),
        "an earlier call with broken arguments": (
            offering(messages=[*HI, *tool_round("f", '{"a": ', "no")]),
            {"messages.1.content.0.input": {}},
        ),
        **{
            name: ({"model": f"fake-messages/{name}", "reasoning_effort": "low"}, {"thinking.type": kind})
            for kind, names in {
                "enabled": [
                    "claude-3-7-sonnet-latest",
                    "claude-sonnet-4-20250514",
                    "claude-opus-4-0",
                    "claude-opus-4-1-20250805",
                    "anthropic/claude-opus-4-5",
                ],
                "adaptive": ["claude-sonnet-4-6", "claude-opus-4-7-20260101"],
            }.items()
            for name in names
        },
    },
    Route("chat", "ollama"): {
        "two limits": ({"max_tokens": 5, "num_predict": 9}, {"options.num_predict": 9}),
        "an option in two places": ({"top_k": 5, "options": {"top_k": 0}}, {"options.top_k": 0}),
        "an option beside a null": ({"seed": 5, "options": {"seed": None, "top_k": 1}}, {"options.seed": 5}),
        "two formats": (shaped(OPEN) | {"format": "json"}, {"format": "json"}),
        "two efforts": ({"reasoning_effort": "high", "think": False}, {"think": False}),
        "truncation": ({"truncate": True}, {"truncate": True, "shift": True}),
        "truncation without a shift": (
            {"truncate": True, "shift": False},
            {"truncate": True, "shift": False},
        ),
        "a reference with a description of its own": (
            offering(
                having(a=REFERENCE | {"description": "x"}, b=REFERENCE)
                | {"$defs": {"d": TEXT | {"description": "y"}}}
            ),
            {
                f"{PARAMETERS}.properties": {
                    "a": TEXT | {"description": "x"},
                    "b": TEXT | {"description": "y"},
                }
            },
        ),
        "references in lists, in alternatives and in references": (
            offering(
                having(a={"items": REFERENCE}, b={"oneOf": [True, REFERENCE]})
                | {"$defs": {"d": {"$ref": "#/definitions/d"}}, "definitions": {"d": TEXT}}
            ),
            {f"{PARAMETERS}.properties": {"a": {"items": TEXT}, "b": {"oneOf": [{}, TEXT]}}},
        ),
        "a reference to itself": (
            offering(having(a=REFERENCE) | {"$defs": {"d": having(b=REFERENCE)}}),
            {f"{PARAMETERS}.properties.a": having(b=REFERENCE)},
        ),
    },
    Route("responses", "chat"): {
        "two limits": ({"max_output_tokens": 5, "max_tokens": 9}, {"max_tokens": 5}),
        "two efforts": (
            {"reasoning": {"effort": "low"}, "reasoning_effort": "high"},
            {"reasoning_effort": "low"},
        ),
        "two formats": (shaped(OPEN) | {"text": {"format": ANY_JSON}}, {"response_format": ANY_JSON}),
        "an earlier call with broken arguments": (
            {"input": [*HI, called("f") | {"arguments": '{"a": '}, output("no")]},
            {"messages.1.tool_calls.0.function.arguments": "{}"},
        ),
        "the default namespace": (
            {"tools": [namespace("functions", function("f"))]},
            {"tools.0.function.name": "f"},
        ),
        "a format in chat's spelling": ({"response_format": ANY_JSON}, {"response_format": ANY_JSON}),
        **{
            f"a schema with {name}": (
                {"tools": [function("f", parameters=schema)]},
                {"tools.0.function.strict": is_strict or None},
            )
            for name, schema, is_strict in [
                ("its names in another order", closed(a=TEXT, b=TEXT) | {"required": ["b", "a"]}, True),
                ("a name that is required twice", closed(a=TEXT, b=TEXT) | {"required": ["a", "a"]}, False),
                ("an open second member", closed(a=TEXT, b=OPEN), False),
                ("open items", closed(a={"type": "array", "items": OPEN}), False),
                ("a list without items", closed(a={"type": "array"}), False),
                ("a rare keyword", closed(a=TEXT | {"minLength": 1}), False),
            ]
        },
    },
    Route("responses", "ollama"): {"truncation": ({"truncation": "auto"}, {"truncate": True})},
    Route("responses", "responses", recipe=True): {
        "truncation and verbosity": (
            {"truncation": "auto", "text": {"verbosity": "low"}},
            {"truncation": "auto", "text.verbosity": "low"},
        ),
    },
    Route("messages", "chat"): {
        "an effort without thinking": (
            {"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}},
            {"reasoning_effort": "none"},
        ),
        "an effort with adaptive thinking": (
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
            {"reasoning_effort": "high"},
        ),
    },
}
"""The fields of a request, each time with what the provider then gets at some dotted paths."""


@clause("FIT-28")
@on(SENT)
def test_fields_that_meet_arrive_as_one(route, provider):
    provider.always(says("{}"))
    told = {}

    for name, (fields, expected) in SENT[route.route].items():
        reply = route.post(route.body() | fields)
        assert reply.result.error is None, f"the request is served, for {name}"
        body = provider.requests[-1].json
        # Chat has two names for the token limit, and a router may use either.
        body = {"max_tokens": body.get("max_completion_tokens")} | body
        sent = {path: at(body, path.split(".")) for path in expected}
        if sent != expected:
            told[name] = sent

    assert told == {}, "the provider gets what the fields mean together"


def defined(name, description):
    return {"name": name, "description": description, "input_schema": OPEN}


def change(kind, **tool):
    return {"type": f"tool_{kind}", "tool": tool}


@clause("FIT-28")
@on([Route("messages", "chat")])
def test_the_last_change_to_a_tool_holds(route, provider):
    removal, addition = change("removal", name="f"), change("addition", name="f")
    anew, other = (change("addition", definition=defined(name, "new")) for name in "fh")
    expected = {
        "removed": ([removal], "g:old"),
        "removed twice and added": ([removal, removal, addition], "f:old g:old"),
        "added and removed": ([addition, removal], "g:old"),
        "defined anew": ([anew], "f:new g:old"),
        "removed and defined anew": ([removal, anew], "f:new g:old"),
        "defined anew, removed and added": ([anew, removal, addition], "f:new g:old"),
        "both removed, one added": ([removal, change("removal", name="g"), other, addition], "f:old h:new"),
    }

    def offered(*turns):
        messages = [each for turn in turns for each in (*HI, system(turn), assistant("a"))]
        sent_for(route, provider, tools=[defined(name, "old") for name in "fg"], messages=[*messages, *HI])
        assert {text for role, text in provider.prompts[-1].texts if role == "user"} == {"hi"}, "none is text"
        return " ".join(sorted(f"{tool.name}:{tool.description}" for tool in provider.prompts[-1].functions))

    for name, (changes, tools) in expected.items():
        assert offered(changes) == tools, f"{name}, in one message"
        assert offered(*([each] for each in changes)) == tools, f"{name}, turn by turn"


@clause("FIT-28")
@on([Route("responses", "chat")])
def test_a_later_list_replaces_a_tool_of_the_same_name(route, provider):
    """The request's own `tools` are the latest list."""

    def listing(*tools):
        return {"type": "additional_tools", "role": "developer", "tools": list(tools)}

    later = [
        listing(function("f", description="first"), function("g", description="old")),
        listing({"type": "custom", "name": "f", "description": "second"}),
    ]
    tools = [function("g", description="kept")]
    provider.script(says(call("f", {"input": "a"})))

    reply = route.post(route.body() | {"tools": tools, "input": [*later, *HI]})

    assert sorted(tool.description for tool in provider.prompt.functions) == ["kept", "second"]
    assert reply.response["output"][-1]["type"] == "custom_tool_call", "the call is of the last tool's kind"


LONG = "n" * 70
PLACES = [(None, "f"), ("a", "f"), ("a", "g"), ("b_", "f"), (LONG, "f"), (LONG, "g")]
"""Namespaces and names. The last two are alike in all that fits into a function's name."""


def described(space, name):
    return f"<{space}.{name}>"


def alike_tools():
    spaces = {}
    for space, name in PLACES:
        spaces.setdefault(space, []).append(function(name, description=described(space, name)))
    return [*(namespace(space, *tools) for space, tools in spaces.items() if space), *spaces[None]]


def places_of(tools):
    return [place for place in PLACES if any(described(*place) in tool.description for tool in tools)]


@clause("CODEX-1")
@on([Route("responses", "chat")])
def test_tools_of_one_name_stay_apart(route, provider):
    provider.enforce("function_names_are_plain")
    provider.script(lambda request: says(*(call(tool.name) for tool in request.prompt.functions)))

    output = route.post(route.body() | {"tools": alike_tools()}).response["output"]

    meant = [places_of([tool])[0] for tool in provider.prompt.functions]
    assert set(meant) == set(PLACES), "the model is offered each tool"
    assert [(item.get("namespace"), item["name"]) for item in output] == meant, "each call names its tool"


@clause("FIT-28")
@on([Route("responses", "chat")])
def test_a_choice_among_tools_of_one_name_means_the_right_ones(route, provider):
    def allowed(*entries):
        choice = {"type": "allowed_tools", "mode": "auto", "tools": list(entries)}
        sent_for(route, provider, tools=alike_tools(), tool_choice=choice)
        return places_of(provider.prompts[-1].functions)

    for space, name in PLACES:
        entry = function(name, **({"namespace": space} if space else {}))
        assert allowed(entry, entry) == [(space, name)], "only that tool is allowed"
        forced = sent_for(route, provider, tools=alike_tools(), tool_choice=entry)["tool_choice"]["function"]
        tools = provider.prompts[-1].functions
        assert places_of([tool for tool in tools if tool.name == forced["name"]]) == [(space, name)]
    assert sum("Some tools." in tool.description for tool in tools) == 3, "each namespace is described once"
    assert allowed({"type": "namespace", "name": "a"}, function("f")) == PLACES[:3], (
        "a namespace means all of it"
    )
    assert allowed(function("g")) == [PLACES[2], PLACES[5]], "a bare name reaches into the namespaces"
