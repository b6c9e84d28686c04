"""What mcp.json holds: the tool servers and the conversation store.

The file may have been written for Claude Desktop, Claude Code, Cursor, VS Code or Cline, which spell the
same things differently. `_Entry` has all their spellings, and `Server` is what they mean.
"""

import io
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import msgspec
from dotenv import dotenv_values
from msgspec import Struct

from .document import Document, check_url, entries, read_text

_TRANSPORTS = {"": "", "stdio": "stdio", "local": "stdio", "sse": "sse"}
_TRANSPORTS |= dict.fromkeys(("http", "streamablehttp", "streamable-http", "streamable_http"), "http")
_USE_HEADERS = "put a token in `headers`, as an Authorization header"


class Server(Struct, frozen=True):
    """An MCP server: a `command` that speaks on stdio, or a `url`."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str | None] = {}
    """None removes a variable that the server would inherit."""
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    """With `sse`, the older HTTP+SSE transport is tried first, and not second."""
    allow_lists: tuple[tuple[str, ...], ...] = ()
    denied: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url:
            check_url("url", self.url)
        for name, value in self.headers.items():
            if value.strip().lower() in ("", "bearer", "basic"):
                raise ValueError(f"the header {name!r} is blank; is a variable empty?")
            if odd := re.search("[^ -~]", name + value):
                raise ValueError(f"the header {name!r} holds {odd[0]!a}, which HTTP cannot carry")

    def allows(self, tool: str) -> bool:
        """Tell whether a tool is on each list of allowed tools, and not on the list of denied ones."""

        def is_on(patterns: tuple[str, ...]) -> bool:
            return tool in patterns or any(fnmatchcase(tool, pattern) for pattern in patterns)

        return all(map(is_on, self.allow_lists)) and not is_on(self.denied)


class _Entry(Struct, rename="camel"):
    # These are about a client's own prompts, time limits, debugger and catalogue.
    ignored_keys: ClassVar = {
        *("alwaysAllow", "alwaysLoad", "autoApprove", "dev", "extensionId", "gallery", "metadata"),
        *("name", "remoteConfigured", "sandbox", "timeout", "timeoutSeconds", "trust", "version"),
    }
    refused_keys: ClassVar = {"auth": _USE_HEADERS, "headersHelper": _USE_HEADERS, "oauth": _USE_HEADERS}

    type: str = ""
    transport: str = ""
    transport_type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str | int | float | bool | None] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    server_url: str = ""
    http_url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    enabled: bool = True
    sandbox_enabled: bool = False
    tools: tuple[str, ...] | None = None
    allowed_tools: tuple[str, ...] | None = None
    enabled_tools: tuple[str, ...] | None = None
    include_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    exclude_tools: tuple[str, ...] = ()


class McpStore(Struct, frozen=True, tag="mcp"):
    server: str


class HttpStore(Struct, frozen=True, tag="http"):
    url: str

    def __post_init__(self) -> None:
        check_url("url", self.url)


Store: TypeAlias = McpStore | HttpStore


class _McpFile(Struct, rename="camel"):
    # Claude Desktop keeps its own settings in the same file. `fabric` is woollama's, and `sandbox` VS Code's.
    ignored_keys: ClassVar = {
        *("awaitingSignIn", "chromiumFlags", "coworkUserFilesPath", "deploymentMode", "dxtMaxTotalSizeMB"),
        *("features", "globalShortcut", "isCoworkSdkDebuggingEnabled", "isDxtAutoUpdatesEnabled"),
        *("isHardwareAccelerationAutoDisabled", "isHardwareAccelerationAutoDisableNoticePending"),
        *("isHardwareAccelerationDisabled", "isUsingBuiltInNodeForMcp", "preferences"),
        *("fabric", "sandbox"),
    }

    mcp_servers: dict[str, Any] = {}
    servers: dict[str, Any] = {}
    inputs: list[dict[str, Any]] = []
    disabled_mcp_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []
    conversation_store: str | McpStore | HttpStore | None = None


def read_servers(file: Document) -> tuple[dict[str, Server], Store | None]:
    workspace = _workspace_of(file.path)
    _define_editor_variables(file, workspace)
    top = file.read(_McpFile)
    switched_off = top.disabled_mcp_servers + top.disabled_mcpjson_servers
    servers = {}
    for section, tables in ("mcpServers", top.mcp_servers), ("servers", top.servers):
        for name, table in entries(tables):
            key = f"{section}.{name}"
            if name in switched_off or _is_disabled(table := _flattened(file, key, table)):
                continue
            if (name := file.expand(key, name)) in servers:
                raise file.error(key, "there is another server of this name")
            _define_inputs(file, key, table, top.inputs)
            if isinstance(table, dict) and isinstance(env := table.get("env"), dict):
                file.leave(f"{key}.args", env)  # A program such as mcp-remote expands these by itself.
            try:
                servers[name] = _server(file.decode(key, table, _Entry), file, workspace)
            except ValueError as error:
                raise file.error(key, error) from error
    store = top.conversation_store
    if isinstance(store, str):
        store = McpStore(store)
    if isinstance(store, McpStore) and store.server not in servers:
        raise file.error("conversationStore", f"there is no server {store.server!r} in mcpServers")
    return servers, store


def _flattened(file: Document, key: str, table: object) -> object:
    """Cline's command line puts the keys that say how to reach a server inside `transport`."""
    match table:
        case {"transport": dict(inner), **outer}:
            if both := inner.keys() & outer.keys():
                raise file.error(key, f"`{min(both)}` is both inside and outside `transport`")
            return inner | outer
    return table


def _is_disabled(table: object) -> bool:
    return isinstance(table, dict) and (table.get("disabled") is True or table.get("enabled") is False)


def _workspace_of(path: Path) -> Path | None:
    """Find the project that the file belongs to. A link to a project's file counts as that file."""
    path = path.resolve()
    if path.parent.name in (".cursor", ".vscode"):
        return path.parent.parent
    return path.parent if path.name == ".mcp.json" else None


def _define_editor_variables(file: Document, workspace: Path | None) -> None:
    environ = file.variables or {}
    variables = {"userHome": environ.get("HOME") or str(Path.home()), "pathSeparator": os.sep, "/": os.sep}
    # ~/.cursor/mcp.json is for all projects. To take the home folder for one would expose all of it.
    if workspace and workspace != Path(variables["userHome"]).resolve():
        # The file's own project wins over that of the editor which has started the router.
        variables |= {"workspaceFolder": str(workspace), "CLAUDE_PROJECT_DIR": str(workspace)}
    if folder := variables.get("workspaceFolder") or environ.get("workspaceFolder"):
        variables["workspaceFolderBasename"] = Path(folder).name
    file.define(variables)


def _define_inputs(file: Document, key: str, table: object, inputs: list[dict[str, Any]]) -> None:
    """VS Code asks its user for each `${input:ID}`. The router has nobody to ask, and reads a variable."""
    defaults = {str(each.get("id")): each.get("default") for each in inputs}
    for id in re.findall(r"\$\{input:([^}]*)\}", msgspec.json.encode(table).decode()):
        variable = "WOOLLAMA_INPUT_" + re.sub(r"\W", "_", id).upper()
        if not isinstance(value := (file.variables or {}).get(variable, defaults.get(id)), str):
            raise file.error(key, f"this router cannot ask you for ${{input:{id}}}; set {variable}")
        file.define({f"input:{id}": value})


def _server(entry: _Entry, file: Document, workspace: Path | None) -> Server:
    """Raises ValueError if the entry asks for something that the router cannot do."""

    def with_home(path: str) -> str:
        return re.sub(r"^~(?=/|$)", lambda _: (file.variables or {})["userHome"], path)

    if entry.sandbox_enabled:
        raise ValueError("this router cannot honour `sandboxEnabled`; make `command` a sandbox, or remove it")
    urls = {entry.url, entry.server_url, entry.http_url} - {""}
    if len(urls) > 1:
        raise ValueError("give only one of `url`, `serverUrl` and `httpUrl`")
    kind = entry.type or entry.transport or entry.transport_type
    if kind.lower() not in _TRANSPORTS:
        raise ValueError(f"this router has no transport of `type` {kind!r}; it has stdio, http and sse")
    env: dict[str, str | None] = {}
    if entry.env_file:
        text = read_text((workspace or file.path.parent) / with_home(entry.env_file))
        env |= dotenv_values(stream=io.StringIO(text), interpolate=False)
    for name, value in entry.env.items():
        env[name] = value if isinstance(value, str | None) else msgspec.json.encode(value).decode()
    # Editors start a project's servers in the project's folder.
    cwd = str((workspace or Path()) / with_home(entry.cwd)) if entry.cwd or (workspace and not urls) else None
    allow_lists = entry.tools, entry.allowed_tools, entry.enabled_tools, entry.include_tools
    return Server(
        command=with_home(entry.command),
        args=entry.args,
        env=env,
        cwd=cwd,
        url=urls.pop() if urls else "",
        headers=entry.headers,
        type=_TRANSPORTS[kind.lower()],
        allow_lists=tuple(names for names in allow_lists if names is not None),
        denied=entry.disabled_tools + entry.exclude_tools,
    )
