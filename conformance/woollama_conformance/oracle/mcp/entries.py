"""Makes an mcp.json from all of its documented keys and variables, together with what it has to mean."""

import json
import re
from collections.abc import Iterator

from ..data import Json, without
from .cast import Cast
from .data import Configure, Finish, McpStep, Script
from .worlds import SPARE_TOOLS, SPARES

HOME = "<sandbox>/home"
_PROJECT = "<sandbox>/my project"
_PATHS = ["", "", "my project/.mcp.json", "my project/.vscode/mcp.json", "my project/.cursor/mcp.json"]
_PATHS += ["home/.cursor/mcp.json", "elsewhere/mcp.json"]
_INPUTS = [
    {"type": "promptString", "id": "api-key", "password": True, "default": "loses to the variable"},
    {"type": "promptString", "id": "blank", "default": "loses to the empty variable"},
    {"type": "pickString", "id": "level", "options": ["info"], "default": "info"},
    {"type": "promptString", "id": "nothing", "default": ""},
]
_ALLOWING, _DENYING = (
    ("includeTools", "allowedTools", "enabledTools", "tools"),
    ("excludeTools", "disabledTools"),
)
_KEYS_OF: dict[str, tuple[str, ...]] = {
    "arguments": ("args",),
    "env": ("env", "envFile"),
    "cwd": ("cwd",),
    "headers": ("headers",),
}
_KEYS_OF |= {"tools": (*_ALLOWING, *_DENYING)}
_PATTERNS = ["read", "read*", "*", "*_all", "odd[1]", "wipe", "echo", "R*", "*e*", "nothing"]
_IGNORED: Json = {"autoApprove": ["read"], "timeout": 0, "dev": {"watch": "*"}, "alwaysAllow": [], "_note": 1}
_ENV_FILE = """\
# A comment
SHARED=from the file
export QUOTED="two words"
UNEXPANDED='${TEAM}'
REMOVED=from the file
BLANK=
TZ=Europe/Oslo
"""
_IN_THE_FILE = {"SHARED": "from the file", "QUOTED": "two words", "UNEXPANDED": "${TEAM}", "BLANK": ""}
_IN_THE_FILE |= {"REMOVED": "from the file", "TZ": "Europe/Oslo"}


def configure(cast: Cast) -> Iterator[McpStep]:
    """Reload with a new file, and then perhaps with small changes to it while a call is open."""
    values, writer = cast.values, Writer(cast)
    yield (first := writer.new_file())
    offered = [f"{name}/{tool}" for name, meaning in first.meaning.items() for tool in meaning["tools"]]
    if offered and values.chance(0.6):
        held = cast.send(cast.client(), "tools/call", {"arguments": values.data("Argument")})
        held.target, held.script = values.choice(offered), Script(holds=True)
        yield from (held, writer.changed_file(), Finish(of=held.name))
    # These tools may be switched on or off.
    for server in values.several(list(SPARES), 2):
        action = cast.send(cast.client(), "tools/call")
        action.target, action.unusual = f"{server}/{values.choice(SPARE_TOOLS)}", True
        yield action
    yield cast.send(cast.client(), values.choice(["tools/list", "resources/list"]))


class Writer:
    """Each method that makes a part of the file returns its spelling and its meaning."""

    def __init__(self, cast: Cast) -> None:
        self._values, self._env = cast.values, cast.world.env
        self._path = cast.values.choice(_PATHS)
        self._in_a_project = self._path.startswith("my project")
        self._files: dict[str, str] = {}
        self._document: Json = {"mcpServers": {"<servers>": 0}, "inputs": _INPUTS}
        self._meaning: dict[str, Json] = {}

    def new_file(self) -> Configure:
        values, document = self._values, self._document
        for name in values.several(list(SPARES), 4, least=3):
            entry, meaning = self._entry(name)
            if self._is_switched_on(name, entry, document):
                self._meaning[name] = meaning
            document.setdefault(values.choice(["mcpServers", "servers"]), {})[name] = entry
        document |= values.some(0.2, preferences={}, isDxtAutoUpdatesEnabled=True, _comment="A note.")
        return self._action(kept=[])

    def changed_file(self) -> Configure:
        """Keep each entry, or remove it, or change one thing about it. A reload has to notice just that."""
        kept = []
        for name, meaning in list(self._meaning.items()):
            section = self._document["mcpServers" if name in self._document["mcpServers"] else "servers"]
            other, other_meaning = self._entry(name)
            part = self._values.choice([*meaning, "nothing", "removed"])
            if part == "removed":
                del section[name], self._meaning[name]
            elif other_meaning.get(part, meaning.get(part)) == meaning.get(part):
                kept.append(name)
            else:
                keys = _KEYS_OF[part]
                section[name] = without(section[name], *keys) | {k: other[k] for k in keys if k in other}
                self._meaning[name] = meaning | {part: other_meaning[part]}
        return self._action(kept)

    def _action(self, kept: list[str]) -> Configure:
        text, files, meaning = self._saved(self._document), dict(self._files), dict(self._meaning)
        return Configure(text=text, path=self._path, files=files, meaning=meaning, kept=kept)

    def _entry(self, name: str) -> tuple[Json, Json]:
        entry, meaning = self._program(name) if SPARES[name] == "stdio" else self._address(name)
        lists, meaning["tools"] = self._tool_lists()
        return entry | lists | self._values.some(0.15, **_IGNORED), meaning

    def _saved(self, document: Json) -> str:
        """Write the file as an editor may have left it."""
        values = self._values
        text = json.dumps(document, indent=1, ensure_ascii=False)
        text = text.replace('"<servers>": 0', values.choice(["<servers>", "<servers in reverse>"]))
        if values.chance(0.5):
            text = '// "My" servers\n' + re.sub(r"(?<=[^\[{,])(\n *[\]}])", r", /* a note */\1", text)
        text = text.replace("\n", "\r\n") if values.chance(0.2) else text
        return "\ufeff" * values.chance(0.15) + text

    def _is_switched_on(self, name: str, entry: Json, document: Json) -> bool:
        values = self._values
        entry |= values.some(0.25, disabled=values.chance(0.3), enabled=values.chance(0.7))
        if is_listed := values.chance(0.12):
            key = values.choice(["disabledMcpServers", "disabledMcpjsonServers"])
            document.setdefault(key, ["unknown"]).append(name)
        if is_listed or entry.get("disabled") or entry.get("enabled") is False:
            # What is switched off need not be usable.
            entry |= values.some(0.4, cwd="${NOT_SET}", oauth={}, envFile="${input:unknown}")
            return False
        return True

    def _text(self) -> tuple[str, str]:
        """Make a text with one or two variables in it."""
        team = self._env["TEAM"]
        parts = {"${TEAM}": team, "${env:TEAM}": team, "${TEAM:-other}": team, "${NOT_SET:-a:-b}": "a:-b"}
        parts |= {"${EMPTY}": "", "${EMPTY:-other}": "other", "${NOT_SET:-}": "", "${env:NOT_SET:-x}": "x"}
        parts |= {"${NESTED}": "${TEAM}", "${userHome}": HOME, "${/}": "/", "${pathSeparator}": "/"}
        parts |= {"${input:api-key}": self._env["WOOLLAMA_INPUT_API_KEY"], "${input:level}": "info"}
        parts |= {"${input:blank}": "", "${input:nothing}": ""}
        parts |= {each: each for each in ("$TEAM", "~", "//x", "/* x */", ",]", '\\"')}
        if folder := _PROJECT if self._in_a_project else self._env.get("workspaceFolder"):
            parts |= {"${workspaceFolder}": folder, "${workspaceFolderBasename}": folder.rpartition("/")[2]}
        if self._in_a_project:
            parts["${CLAUDE_PROJECT_DIR}"] = _PROJECT
        chosen, end = self._values.several(list(parts), 2), self._values.trace("Value")
        return "".join(chosen) + end, "".join(parts[each] for each in chosen) + end

    def _program(self, name: str) -> tuple[Json, Json]:
        values = self._values
        command = values.choice(["~", "${userHome}", "${HOME}", HOME]) + f"/bin/{name}"
        arguments = [self._text(), self._text(), *values.several([("", ""), ("~/x", "~/x")], 2, least=0)]
        entry: Json = {"command": command, "args": [spelled for spelled, _ in arguments]}
        entry |= values.some(0.4, type=values.choice(["stdio", "local"]))
        env: Json = {"HOME": HOME, "TZ": "UTC", "LC_TIME": "C", "TEAM": None}
        if values.chance(0.6):
            entry["envFile"] = self._env_file(name)
            env |= _IN_THE_FILE
        spelled, meant = self._text()
        own = {
            "SHARED": (spelled, meant),
            "REMOVED": (None, None),
            "BLANK": ("own", "own"),
            "QUOTED": ("", ""),
        }
        own |= {"TZ": values.choice([(None, None), ("", ""), ("Asia/Tokyo", "Asia/Tokyo")])}
        numbers = {"PORT": (0, "0"), "RATE": (0.5, "0.5"), "DEBUG": (False, "false")}
        if chosen := values.some(0.6, **own, **numbers):
            entry["env"] = {key: pair[0] for key, pair in chosen.items()}
        meaning = {"arguments": [each for _, each in arguments]}
        folders = {"~": HOME, "~/bin": f"{HOME}/bin", "${userHome}/bin": f"{HOME}/bin"}
        if self._in_a_project:
            self._files["my project/src/file"] = ""
            folders |= {"src": f"{_PROJECT}/src", "${workspaceFolder}/src": f"{_PROJECT}/src"}
        if values.chance(0.5):
            entry["cwd"] = values.choice(list(folders))
        if folder := folders.get(entry.get("cwd", ""), _PROJECT * self._in_a_project):
            meaning |= {"cwd": folder}  # type: ignore[dict-item]
        return entry, meaning | {"env": env | {key: pair[1] for key, pair in chosen.items()}}

    def _env_file(self, name: str) -> str:
        """Write a file of variables, and return how the entry names it."""
        folders = {"~/": "home", "${userHome}/": "home"}
        if self._in_a_project or not self._path:
            folders[""] = "my project" if self._in_a_project else "config"
        start = self._values.choice(list(folders))
        text = _ENV_FILE.replace("\n", "\r\n") if self._values.chance(0.3) else _ENV_FILE
        self._files[f"{folders[start]}/{name}.env"] = text
        return f"{start}{name}.env"

    def _address(self, name: str) -> tuple[Json, Json]:
        values = self._values
        url = f"<{name}>" + "?key=${TEAM}"
        entry: Json = dict.fromkeys(
            values.several(["url", "serverUrl", "httpUrl"], values.choice([1, 1, 2])), url
        )
        # Whatever the type says, both transports are tried.
        kinds = ["http", "sse", "sse", "SSE", "streamableHttp", "streamable-http", "streamable_http"]
        entry |= values.some(0.5, type=values.choice(kinds)) | values.some(
            0.2, transportType=values.choice(kinds)
        )
        (token, token_meant), (team, team_meant) = self._text(), self._text()
        entry["headers"] = {"Authorization": f"Bearer {token}", "x-TEAM": team}
        entry["headers"] |= values.some(0.2, Accept="text/html", **{"Content-Type": "text/html"})
        return entry, {"headers": {"authorization": f"Bearer {token_meant}", "x-team": team_meant}}

    def _tool_lists(self) -> tuple[Json, list[str]]:
        values = self._values
        keys = values.several([*_ALLOWING, *_DENYING], 3, least=0)
        lists = {key: values.sample(_PATTERNS, values.choice([0, 1, 2, 3, 3, 4])) for key in keys}

        def is_on(tool: str, patterns: list[str]) -> bool:
            return any(re.fullmatch(re.escape(each).replace(r"\*", ".*"), tool) for each in patterns)

        offered = [
            tool
            for tool in SPARE_TOOLS
            if all(is_on(tool, patterns) == (key in _ALLOWING) for key, patterns in lists.items())
        ]
        return lists, sorted(offered)
