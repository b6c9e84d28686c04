"""The servers that stand behind the gateway in these cases. A setup with one server suits a bridge too."""

from typing import Any, Literal

from woollama_fixtures.toolbox import STANDARD_TOOLS, Asks, Prompt, Resource, Tool, Toolbox

from ...client.mcp import Json
from ...target import Config, Sandbox, portable, recipe
from ...wire.mcp import STATELESS
from .. import each, needing
from . import IMAGE, block, has

ORDER = {
    "type": "object",
    "properties": {
        "née": {"type": "string", "enum": ["a", "b"], "description": "Which one."},
        "note": {"type": ["string", "null"], "default": None},
        "n": {"type": "integer", "minimum": 0},
    },
    "required": ["n"],
    "additionalProperties": False,
}
TOTAL = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
NESTED = {"type": "object", "properties": {"sum": {"$ref": "#/$defs/Total"}}, "$defs": {"Total": TOTAL}}
HINTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": False}
LOOKALIKES = ["a.b", "a_b", "x" * 70 + "1", "x" * 70 + "2", "chat"]

TOOLS = [
    *STANDARD_TOOLS,
    Tool("order", ORDER),
    Tool("nested", NESTED),
    Tool("total", fields={"outputSchema": TOTAL}),
    Tool("wipe", fields={"title": "Wipe everything", "annotations": HINTS}),
    Tool("ask", handler=lambda request: Asks(request["method"], request["params"])),
]
TASK_TOOLS = [
    Tool("may_wait", fields={"execution": {"taskSupport": "optional"}}),
    Tool("must_wait", fields={"execution": {"taskSupport": "required"}}),
]

GREET_ARGUMENTS: list[Json] = [
    {"name": "who", "description": "Whom to greet.", "required": True},
    {"name": "tone", "required": False},
]
EMBEDDED = {
    "type": "resource",
    "resource": {"uri": "note://box/today", "mimeType": "text/plain", "text": "é"},
}
DIALOGUE = [
    {"role": "user", "content": block("Look é日🙂.")},
    {"role": "assistant", "content": IMAGE},
    {"role": "user", "content": EMBEDDED},
]
PROMPTS = [Prompt("greet", GREET_ARGUMENTS), Prompt("dialogue", handler=lambda _: {"messages": DIALOGUE})]

TODAY = Resource("today", "note://box/today")
UNLISTED = Resource("draft", "note://drafts/7", listed=False)
RESOURCES = [
    TODAY,
    Resource("tomorrow", "note://box/tomorrow"),
    Resource("logo", "file:///logo.png", {"blob": "QUJD"}, "image/png"),
    Resource("day", "note://days/{day}"),
    UNLISTED,
]
LINK = {"type": "resource_link", "uri": UNLISTED.uri, "name": "draft"}

STATELESS_CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
CAPABILITIES: Json = STATELESS_CAPABILITIES | {
    "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
}

ELICIT = "elicitation/create"
FORM = {"type": "object", "properties": {"name": {"type": "string", "default": "Zoé"}}, "required": ["name"]}
QUESTIONS: dict[str, Json] = {
    ELICIT: {"message": "Your name? 日", "requestedSchema": FORM},
    "sampling/createMessage": {"messages": [{"role": "user", "content": block("2+2?")}], "maxTokens": 7},
    "roots/list": {},
}
ANSWERS: dict[str, Json] = {
    ELICIT: {"action": "accept", "content": {"name": "Zoé"}},
    "sampling/createMessage": {"role": "assistant", "content": block("4"), "model": "m"},
    "roots/list": {"roots": [{"uri": "file:///home/zoe/project", "name": "Project"}]},
}
every_question = each(
    "method",
    **{method.partition("/")[0]: needing(method, f"mcp.{method.partition('/')[0]}") for method in QUESTIONS},
)


def answering(*methods: str) -> dict[str, Json]:
    """Return the `answers` of a client that can be asked by these methods."""
    return {method: {"result": ANSWERS[method]} for method in methods}


def question(method: str) -> Json:
    """Return the arguments that make the tool `ask` put this question."""
    return {"method": method, "params": QUESTIONS[method]}


def instructions_of(server: str) -> str:
    return f"Ask {server} twice é日.\nThen stop."


def serve(sandbox: Sandbox, name: str, tools: list[Tool], **options: Any) -> Json:
    """Add a server, on the first transport by which the gateway can reach one."""
    transports: list[Literal["stdio", "http", "sse"]] = ["stdio", "http", "sse"]
    options.setdefault("transport", next(each for each in transports if has(sandbox, f"mcp.upstream.{each}")))
    # A gateway that does not translate needs a server which speaks the revision of each client.
    if has(sandbox, "mcp.stateless") and not has(sandbox, "mcp.translation") and "revision" not in options:
        options["also_stateless"] = True
    return sandbox.fake(Toolbox).serve(name, tools, **options)


def serve_everything(sandbox: Sandbox, name: str, *more_tools: Tool, **options: Any) -> Json:
    """Add a server that has something of every kind."""
    is_stateless = options.get("revision") == STATELESS
    return serve(
        sandbox,
        name,
        [*TOOLS, *more_tools, *([] if is_stateless else TASK_TOOLS)],
        prompts=PROMPTS,
        resources=RESOURCES,
        instructions=instructions_of(name),
        capabilities=STATELESS_CAPABILITIES if is_stateless else CAPABILITIES,
        **options,
    )


@portable
def one_server(sandbox: Sandbox) -> Config:
    return Config(servers={"box": serve_everything(sandbox, "box")})


@portable
def several_servers(sandbox: Sandbox) -> Config:
    """Configure several servers, of which `box` and `shed` use the same names and URIs."""
    mortals = ("dies", "dies-again", "dies-idle")
    return Config(
        servers={
            "box": serve_everything(sandbox, "box"),
            "shed": serve_everything(sandbox, "shed", *map(Tool, LOOKALIKES)),
            "paged": serve(
                sandbox,
                "paged",
                [Tool("t1"), Tool("t2"), Tool("t3")],
                prompts=PROMPTS,
                resources=RESOURCES,
                capabilities={"tools": {}, "prompts": {}, "resources": {}},
                page_size=1,
            ),
            "old": serve(sandbox, "old", [Tool("t")], revision="2024-11-05"),
            **{name: serve(sandbox, name, [Tool("t")], expendable=True) for name in mortals},
        }
    )


def with_recipes(sandbox: Sandbox) -> Config:
    greeting = {"who": {"description": "Whom to greet."}, "tone": {"default": "warmly"}}
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box", TOOLS)},
        recipes={
            "plain": recipe(),
            "counter": recipe(tools=["box.count_to", "box.ping"], system="Count é日🙂.\nThen stop."),
            "greeter": recipe(system="Greet {{who}} {{tone}}.", variables=greeting),
        },
    )
