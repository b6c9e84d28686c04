"""The mcp.json of other programs means here what it means there, or is refused by name."""

import json

import pytest

from woollama_reference.config import ConfigError, Server
from woollama_reference.config.document import Document
from woollama_reference.config.servers import read_servers

URL = "https://example.invalid/mcp"


def load(path, document, **environ):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return read_servers(Document(path, {"HOME": "/home/me", **environ}, []))[0]


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ({"command": "~/bin/x", "cwd": "~", "args": ["~"]}, Server("/home/me/bin/x", ("~",), cwd="/home/me")),
        ({"command": "${userHome}${/}x", "type": "stdio"}, Server("/home/me/x", type="stdio")),
        (
            {"command": "x", "env": {"A": 8080, "B": True, "TZ": None}},
            Server("x", env={"A": "8080", "B": "true", "TZ": None}),
        ),
        ({"serverUrl": URL, "disabled": False, "autoApprove": [], "timeout": 60}, Server(url=URL)),
        ({"url": URL, "type": "streamableHttp"}, Server(url=URL, type="http")),
        ({"url": URL, "transportType": "sse"}, Server(url=URL, type="sse")),
        ({"url": URL, "transport": "sse"}, Server(url=URL, type="sse")),
        ({"transport": {"type": "sse", "url": URL}, "metadata": {}}, Server(url=URL, type="sse")),
        (
            {"command": "mcp-remote", "args": ["Key:${KEY}", "${HOME}"], "env": {"KEY": "k", "HOME": "/"}},
            Server("mcp-remote", ("Key:${KEY}", "/home/me"), {"KEY": "k", "HOME": "/"}),
        ),
    ],
)
def test_an_entry_is_understood(tmp_path, entry, meant):
    assert load(tmp_path / "mcp.json", {"mcpServers": {"s": entry}}) == {"s": meant}


def test_a_link_to_a_projects_file_knows_the_project(tmp_path):
    project = tmp_path / "my project"
    entry = {
        "command": "x",
        "args": ["${workspaceFolderBasename}", "${input:api-key}", "${input:level}"],
        "envFile": "${workspaceFolder}/.env",
        "env": {"B": "own"},
    }
    inputs = [{"id": "api-key", "password": True}, {"id": "level", "default": "info"}]
    (project / ".vscode").mkdir(parents=True)
    (project / ".env").write_bytes(b'\xef\xbb\xbfA="a b"\r\n# note\r\nexport B=b\r\n')
    (tmp_path / "mcp.json").symlink_to(project / ".vscode/mcp.json")

    servers = load(
        tmp_path / "mcp.json", {"servers": {"s": entry}, "inputs": inputs}, WOOLLAMA_INPUT_API_KEY="k"
    )

    assert servers == {"s": Server("x", ("my project", "k", "info"), {"A": "a b", "B": "own"}, str(project))}


def test_the_home_folder_is_not_taken_for_a_project(tmp_path):
    document = {"mcpServers": {"s": {"command": "x", "args": ["${workspaceFolder}"]}}}

    with pytest.raises(ConfigError, match="workspaceFolder"):
        load(tmp_path / ".cursor/mcp.json", document, HOME=str(tmp_path))


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({"tools": ["*"], "excludeTools": ["delete_*"]}, ["read"]),
        ({"includeTools": []}, []),
        ({"allowedTools": ["read", "delete_all"], "enabledTools": ["read"]}, ["read"]),
        ({"disabledTools": ["read"]}, ["delete_all"]),
    ],
)
def test_tools_are_switched_off(tmp_path, keys, allowed):
    [server] = load(tmp_path / "mcp.json", {"mcpServers": {"s": {"command": "x", **keys}}}).values()

    assert list(filter(server.allows, ["read", "delete_all"])) == allowed


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ({"command": "x", "sandboxEnabled": True}, "sandboxEnabled"),
        ({"command": "x", "args": ["${input:key}"]}, "WOOLLAMA_INPUT_KEY"),
        ({"command": "x", "args": ["${command:pick}"]}, "command:pick"),
        ({"command": "x", "envFile": "absent.env"}, "absent.env"),
        ({"command": "x", "enabled": "false"}, "enabled"),
        ({"url": URL, "oauth": {"clientId": "c"}}, "oauth"),
        ({"url": URL, "headersHelper": "x"}, "headersHelper"),
        ({"url": URL, "type": "ws"}, "ws"),
        ({"url": URL, "serverUrl": f"{URL}2"}, "serverUrl"),
        ({"transport": {"url": URL}, "url": URL}, "`url` is both"),
        ({"command": "x", "args": ["${KEY}"], "env": {"KEY": "${KEY}"}}, "KEY is not set"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, entry, named):
    with pytest.raises(ConfigError, match=named):
        load(tmp_path / "mcp.json", {"servers": {"s": entry}})
