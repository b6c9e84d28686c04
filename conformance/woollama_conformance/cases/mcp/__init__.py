"""The router as an MCP server."""

from typing import Any, NamedTuple

from woollama_fixtures.toolbox import STANDARD_TOOLS, Tool, Toolbox

from ...client.mcp_transports import McpOverStdio
from ...target import Config, Process, Sandbox, recipe
from ...wire.mcp import HANDSHAKE, STATELESS
from .. import each


class Channel(NamedTuple):
    transport: str
    revision: str


HTTP, STDIO = Channel("http", HANDSHAKE), Channel("stdio", HANDSHAKE)
STATELESS_HTTP, STATELESS_STDIO = Channel("http", STATELESS), Channel("stdio", STATELESS)

both_transports = each("channel", http=HTTP, stdio=STDIO)
stateless = each("channel", http=STATELESS_HTTP, stdio=STATELESS_STDIO)
every_channel = each(
    "channel", http=HTTP, stdio=STDIO, stateless_http=STATELESS_HTTP, stateless_stdio=STATELESS_STDIO
)

IMAGE = {"type": "image", "data": "QUJD", "mimeType": "image/png"}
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
LOOKALIKES = ["a.b", "a_b", "x" * 70 + "1", "x" * 70 + "2"]
SHED = [
    Tool("echo"),
    Tool("chat"),
    Tool("order", ORDER),
    Tool("nested", NESTED),
    Tool("total", fields={"outputSchema": TOTAL}),
    Tool("wipe", fields={"title": "Wipe everything", "annotations": HINTS}),
    *map(Tool, LOOKALIKES),
]


def block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def aggregating(sandbox: Sandbox) -> Config:
    toolbox = sandbox.fake(Toolbox)
    greeting = {"who": {"description": "Whom to greet."}, "tone": {"default": "warmly"}}
    return Config(
        servers={
            "box": toolbox.serve("box", STANDARD_TOOLS),
            "shed": toolbox.serve("shed", SHED),
            "fickle": toolbox.serve("fickle", [Tool("first")], expendable=True),
        },
        recipes={
            "plain": recipe(),
            "counter": recipe(tools=["box.count_to"], system="Count é日🙂.\nThen stop."),
            "greeter": recipe(system="Greet {{who}} {{tone}}.", variables=greeting),
        },
    )


def spawn_on_stdio(sandbox: Sandbox, revision: str = HANDSHAKE, **env: str) -> tuple[Process, McpOverStdio]:
    process = sandbox.spawn("mcp", env=env, talks=True)
    client = McpOverStdio(
        revision, process.popen, sandbox.journal, sandbox.noticed, sandbox.launch.time_to_start
    )
    sandbox.cleanup.callback(client.close)
    return process, client
