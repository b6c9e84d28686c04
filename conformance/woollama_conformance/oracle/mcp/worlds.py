"""Makes a gateway's world: servers of every transport and revision, whose names and URIs collide."""

from collections.abc import Set
from typing import Any

from ...client.mcp import META
from ...wire.mcp import BATCHING, STATELESS
from ..data import Json, without
from ..generate.values import Values
from ..scenario import World
from .data import KEYS, MARKED, PLAIN_TOOL, TASK_TOOL, Upstream

TOOLS = (PLAIN_TOOL, "other", "marked", TASK_TOOL, "may_wait")
AWKWARD_TOOLS = ("a.b", "a_b", "chat", "é", "x" * 70 + "1", "x" * 70 + "2", "mcp__far__t")
SPARE_TOOLS = (PLAIN_TOOL, "read", "read_all", "Read", "wipe", "odd[1]")
SPARES = {"spare-a": "stdio", "spare-b": "stdio", "spare-http": "http", "spare-sse": "sse"}
MARKED_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "region": {"type": "string", "x-mcp-header": "Region"},
        "count": {"type": "integer", "x-mcp-header": "count"},
        "flag": {"type": "boolean", "x-mcp-header": "Flag"},
        "inner": {"type": "object", "properties": {"deep": {"type": "string", "x-mcp-header": "Deep"}}},
        "plain": {"type": "object", "default": {"x-mcp-header": "only data"}},
    },
}
CHOICES: list[Any] = ["", "warm", "warmer", "Warm", "cold", 0, 10, *(f"tone {n}" for n in range(101))]

_CHANGING: Json = {"tools": {"listChanged": True}, "prompts": {"listChanged": True}}
_ALL: Json = _CHANGING | {
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
_TASKS: Json = {"tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}}
_EXTENSION: Json = {"extensions": {META + "tasks": {}}}
_MARK: Json = {"type": "string", "x-mcp-header": "A"}
_FLAWS: dict[str, list[Json]] = {
    "tools": [
        {"inputSchema": {"type": "string"}},
        {"inputSchema": []},
        {"inputSchema": {"required": "a"}},
        {"annotations": {"readOnlyHint": "yes"}},
        {"outputSchema": []},
        {"inputSchema": {"properties": {"a": _MARK | {"type": "number"}}}},
        {"inputSchema": {"properties": {"a": _MARK | {"x-mcp-header": "two words"}}}},
        {"inputSchema": {"properties": {"a": _MARK, "b": _MARK | {"x-mcp-header": "a"}}}},
        {"inputSchema": {"anyOf": [{"properties": {"a": _MARK}}]}},
        {"inputSchema": {"properties": {"a": {"type": "array", "items": _MARK}}}},
        {"inputSchema": {"$defs": {"a": _MARK}}},
    ],
    "prompts": [{"arguments": [{"required": True}]}, {"arguments": "who"}],
    "resources": [{"name": None}, {"uri": 7}],
    "resourceTemplates": [{"name": None}, {"uriTemplate": None}],
}


def world(values: Values, features: Set[str] = frozenset()) -> World:
    stateless = values.sample(["stdio", "http"], 2)
    older = values.choice(["2024-11-05", BATCHING, "2025-06-18"])
    fewer = _CHANGING | {"resources": values.choice([{}, {"subscribe": False}])}
    shapes: list[tuple[str, Any, str | None, Json]] = [
        ("alpha", "stdio", None, _ALL | _TASKS),
        ("beta", "http", None, _ALL | _TASKS),
        ("alpha.b", stateless[0], STATELESS, _ALL | _EXTENSION),
        ("delta_", stateless[1], STATELESS, values.choice([_ALL, fewer]) | _EXTENSION),
        ("old one", "sse", older, _CHANGING | {"resources": {"subscribe": True}}),
    ]
    upstreams = {shape[0]: _upstream(values, *shape) for shape in values.sample(shapes, len(shapes))}
    upstreams[MARKED] = _upstream(values, MARKED, "http", None, {"tools": {}})
    upstreams[MARKED].replies = "json"
    # The router of a stdio client has only one server with resources, which is a case of its own.
    upstreams["twin"] = _upstream(values, "twin", values.choice(stateless), None, _ALL | _TASKS)
    upstreams["far"] = _upstream(values, "far", "http", STATELESS, _CHANGING | _EXTENSION)
    upstreams["twin"].place = upstreams["far"].place = "stdio"
    for name, transport in SPARES.items():
        tools = [entry(values, name, "tools", tool) for tool in SPARE_TOOLS]
        upstreams[name] = Upstream(transport, lists={"tools": tools}, place="spare")  # type: ignore[arg-type]
    env = {"TEAM": values.trace("Team"), "EMPTY": "", "NESTED": "${TEAM}", "TZ": "UTC", "LC_TIME": "C"}
    env |= {"WOOLLAMA_INPUT_API_KEY": values.trace("Input"), "WOOLLAMA_INPUT_BLANK": ""}
    env["WOOLLAMA_MCP_RETRY_MAX_SECS"] = "0.03"
    env |= values.some(0.5, workspaceFolder="/work/elsewhere")
    env |= values.some(0.5, WOOLLAMA_MCP_MAX_NESTING=values.choice(["0", "1", "3"]))
    return World(upstreams=upstreams, recipes=_recipes(values), env=env)


def _upstream(values: Values, name: str, transport: Any, revision: str | None, declared: Json) -> Upstream:
    kinds = [kind for kind in KEYS if ("resources" if kind == "resourceTemplates" else kind) in declared]
    # An empty cursor is a cursor too.
    cursors = values.choice([[], [], ["2"], ["2"], ["", "é 3"], ["0", ""]])
    faulty = [*cursors[-1:], *[""] * (revision != STATELESS)] if "" not in cursors else []
    return Upstream(
        transport=transport,
        revision=revision,
        capabilities=declared,
        lists={kind: entries(values, name, kind, revision) for kind in kinds},
        instructions=values.text("Instructions") if values.chance(0.7) else "",
        cursors=cursors,
        last_cursor=values.choice([None, None, *faulty]),
    )


def entries(values: Values, server: str, kind: str, revision: str | None) -> list[Any]:
    """Make one list of a server. Its last entry is sound, and is one that no other server has."""
    host = "".join(filter(str.isalpha, server))
    keys = {
        "tools": [*TOOLS, *values.several(AWKWARD_TOOLS, 6, least=3), "mcp__far__mcp__farther__t", "last"],
        "prompts": ["greet", *values.several(["a.c", "a_c", "mcp__far__p"], 3), "final"],
        "resources": [
            *values.several(["note://all/1", "note://all/10", "file:///dir", "file:///dir/"], 4, least=3),
            *values.several(["day://monday", "woollama://beta/x", "woollama://a/woollama://b/x"], 2, least=0),
            f"note://{host}/own",
        ],
        "resourceTemplates": [
            *values.several(["day://{day}", "file:///dir/{+path}", "note://all/{n}/part"], 3),
            f"page://{host}/[1]/{{a}}/{{b}}",
        ],
    }[kind]
    made: list[Any] = [entry(values, server, kind, key) for key in keys]
    if revision == STATELESS:  # Its tools do not say whether they run as tasks.
        made = [without(each, "execution") for each in made]
    for number, flaw in enumerate(values.several([*_FLAWS[kind], {"title": 7}, {"icons": {}}], 3, least=0)):
        made.insert(values.randrange(len(made)), entry(values, server, kind, f"flawed{number}") | flaw)
    if values.chance(0.2):
        made.insert(0, values.choice([None, "a text", []]))
    return made


def entry(values: Values, server: str, kind: str, key: str) -> Json:
    """Make one entry of a list, with some of its optional members. Servers often send null for those."""
    icons = [{"src": "https://example.org/icon.png", "sizes": ["48x48"]}]
    optional: Json = {"title": values.choice(["", values.trace("Title"), None]), "icons": icons}
    optional["_meta"] = {"example.org/own": values.trace("Meta")}
    made: Json = {"name": key, KEYS[kind]: key, "description": f"{server}/{key} | {values.trace('About')}"}
    if kind == "tools":
        # Servers leave out the type of a schema, or all of it.
        plain = values.choice([{"inputSchema": {"type": "object"}}] * 3 + [{"inputSchema": {}}, {}])
        made |= {"inputSchema": MARKED_SCHEMA} if key == "marked" else plain
        support = {TASK_TOOL: "required", "may_wait": "optional"}.get(key)
        made |= {"execution": {"taskSupport": support}} if support else {}
        optional["outputSchema"] = values.choice([{"type": "object"}, {"type": "array"}, {}, None])
        optional["annotations"] = values.choice([{"readOnlyHint": False, "title": ""}, {}, None])
    elif kind == "prompts":
        optional["arguments"] = values.choice([[], [{"name": "who", "required": False}], None])
    else:
        optional |= {"mimeType": "text/plain", "annotations": {"priority": 0}}
        optional |= {"size": 0} if kind == "resources" else {}
    return made | values.some(0.3, **optional)


def callable_in_recipes(servers: tuple[str, ...] = ("alpha", "beta", "alpha.b", "delta_")) -> list[str]:
    return [f"{server}/{tool}" for server in servers for tool in (PLAIN_TOOL, "marked", TASK_TOOL)]


def _recipes(values: Values) -> dict[str, Json]:
    variables = {
        "who": values.some(0.7, default=values.choice(["", 0, False, "you"]), description=""),
        "tone": {"choices": CHOICES, "description": values.trace("About")},
        "unused": {"default": "x"},
    }
    plain = {"inferencer": "fake/m", "tools": []}
    tools = [label.replace("/", ".") for label in callable_in_recipes()]
    return {
        "caller": plain | {"system": values.trace("System"), "tools": tools},
        "greeter": plain | {"system": "{{tone}} {{who}} {{tone}} {{n_1}}", "variables": variables},
        "woollama-silent": plain | {"system": ""},
    }
