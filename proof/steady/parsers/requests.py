"""Properties of the parsers with which the reference reads clients' requests and its own files."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.json import encode

from woollama_reference.config import ConfigError, Recipe, Settings, load_config
from woollama_reference.conversations.table import Table
from woollama_reference.dialects import chat
from woollama_reference.dialects.base import Prompt
from woollama_reference.dialects.responses.items import as_items, decode_items
from woollama_reference.dialects.responses.request import Asked, decode_settings
from woollama_reference.dialects.responses.tools import ClientTools
from woollama_reference.engine.recipes import render, variable_names
from woollama_reference.errors import InferenceError, checked
from woollama_reference.lm import Conversation, GenParams, ToolDefinition
from woollama_reference.nesting import MAX_DEPTH
from woollama_reference.providers.claude import prompt as claude_input
from woollama_reference.providers.dialects import DIALECTS
from woollama_reference.providers.registry import ModelRegistry
from woollama_reference.surfaces.http.bodies import read_json
from woollama_reference.surfaces.http.guard import _is_local

from .. import samples
from .parser import GOLDEN, Parser, lines, runner, saved
from .replies import provider_that_sends

Decoded = tuple[Conversation, GenParams, tuple[ToolDefinition, ...]]

PROVIDER = provider_that_sends(b"", 1)


def _chat(data: bytes) -> Decoded:
    fields = read_json(data)
    messages = chat.decode_messages(fields.get("messages"))
    return messages, chat.decode_params(fields), chat.decode_tools(fields.get("tools"))


def _responses(data: bytes) -> Decoded:
    asked, tools = checked(fields := read_json(data), Asked), ClientTools()
    messages = decode_items(as_items(asked.input, "input"), "input", tools)
    tools.add(asked.tools or [], "tools")
    params, definitions = decode_settings(asked, fields, tools)
    return messages, params, tuple(definitions)


def request(decode: Callable[[bytes], Decoded], data: bytes) -> bool:
    """Check that each dialect sends a request or refuses it with 400, and that a store returns it whole."""
    sendable = []
    with _unless_refused():
        messages, params, tools = decode(data)
        if stored := list(map(chat.encode_message, messages)):
            again = list(map(chat.encode_message, chat.decode_messages(stored)))
            assert [each["content"] for each in again] == [each["content"] for each in stored]
        asked = Prompt("m", messages, chat.typed(params), tools, PROVIDER.inferencer)
        for dialect in DIALECTS.values():
            with _unless_refused():
                sendable.append(encode(dialect.request(asked)))
        encode(claude_input.blocks(messages))
    return bool(sendable)


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except InferenceError as error:
        if error.status != 400:
            raise


def nesting(data: bytes) -> bool:
    """Build nested JSON from the bytes, and check that it is refused if and only if it is too deep."""
    levels = data[: MAX_DEPTH * 2]
    opening = b"".join([b"[", b'[0,"[",', b'{"a":', b'{"b":{},"a":'][byte % 4] for byte in levels[1:])
    closing = b"".join(b"]]}}"[byte % 4 :][:1] for byte in reversed(levels[1:]))
    depth = len(levels) + (len(levels) > 1 and levels[-1] % 4 == 3)
    try:
        read_json(b'{"a":%b0%b}' % (opening, closing))
    except InferenceError:
        assert depth > MAX_DEPTH
        return False
    assert depth <= MAX_DEPTH
    return True


def prompt(data: bytes) -> bool:
    """Check that a variable's value is not expanded again, and that a prompt without values is unchanged."""
    recipe = Recipe("p/m", system := data.decode(errors="replace"))
    assert render(recipe) == system
    value = "\0{{a}}\\1"
    filled = render(recipe, dict.fromkeys(names := variable_names(recipe), value))
    assert filled.count(value) >= len(names)
    return bool(names)


def address(data: bytes) -> bool:
    """Check that only loopback counts as a local host, and that an address is parsed or refused cleanly."""
    if _is_local(data):
        assert data.lower().lstrip(b"[").startswith((b"127.", b"localhost", b"::", b"0"))
    try:
        return Settings.from_env({"WOOLLAMA_ADDRESS": data.decode(errors="surrogateescape")}).port < 1 << 16
    except ConfigError:
        return False


def config(name: str, data: bytes) -> bool:
    """Check that the router can start on a config file, or else names that file in its error."""
    folder = (path := saved(name, data)).parent
    settings = Settings.from_env({"WOOLLAMA_CONFIG_DIR": str(folder), "HOME": str(folder), "SET": "a"})
    try:
        loaded = load_config(settings)
    except ConfigError as error:
        if str(path) not in str(error):
            raise
        return False
    ModelRegistry(loaded, settings)
    encode([[*loaded.recipes, *loaded.servers, *loaded.inferencers], *map(render, loaded.recipes.values())])
    return True


def state(data: bytes) -> bool:
    """Check that a write loses nothing of a readable state file, and leaves an unreadable one as it is."""
    path = saved("conversations.json", data)
    try:
        runner().run((first := Table(path.parent)).put("absent", None))
    except InferenceError:
        assert path.read_bytes() == data
        return False
    runner().run((second := Table(path.parent)).refresh())
    assert second.handles() == first.handles()
    assert len(second.handles()) == len(json.loads(path.read_text(errors="replace"))["convs"])
    return True


_SERVERS = {
    "mcpServers": {
        "a": {"command": "${SET}", "args": ["${UNSET:-b}"], "env": {"A": "b"}, "cwd": "/", "disabled": False},
        "b": {"url": "http://127.0.0.1:1/mcp", "headers": {"A": "b"}, "type": "http"},
    },
    "conversationStore": {"type": "http", "url": "http://127.0.0.1:1"},
}
_RECIPES = b"""[recipes.r]
inferencer = "ollama/m"
system = "In {{language}}."
tools = ["hello.hello"]
params = { options = { num_ctx = 512 } }
variables.language = { default = "English", choices = ["English"] }
[patterns]
dir = "prompts"
default_inferencer = "ollama/m"
"""
_INFERENCERS = b"""[inferencers.lab]
base_url = "http://user:word@127.0.0.1:8000/v1?key=${SET}"
api_key_env = "SET"
models = ["big"]
discover = true
model_patterns = ["q*"]
extra_body = { temperature = 0.2 }
"""

PARSERS = {
    "chat-request": Parser(partial(request, _chat), [lines(samples.CHAT_REQUEST)]),
    "responses-request": Parser(partial(request, _responses), [lines(samples.RESPONSES_REQUEST)]),
    "nesting": Parser(nesting, [bytes(MAX_DEPTH), bytes(range(MAX_DEPTH - 1))]),
    "prompt": Parser(prompt, [b"In {{language}}, {{ a.b-c }} and {{{a}}}."]),
    "address": Parser(address, [b"127.0.0.1:80", b"[::1]:8080", b"localhost"]),
    "mcp.json": Parser(partial(config, "mcp.json"), [lines(_SERVERS)]),
    "recipes.toml": Parser(partial(config, "recipes.toml"), [_RECIPES]),
    "inferencers.toml": Parser(partial(config, "inferencers.toml"), [_INFERENCERS]),
    "conversations.json": Parser(state, [path.read_bytes() for path in sorted(GOLDEN.glob("states/*.json"))]),
}
