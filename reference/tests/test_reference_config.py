import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.config import ConfigError, HttpStore, McpStore, Settings, load_config


def load(folder, files, **environ):
    for name, text in files.items():
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return load_config(Settings.from_env({"WOOLLAMA_CONFIG_DIR": str(folder), **environ}))


@pytest.mark.parametrize(
    ("address", "expected"),
    [("", ("127.0.0.1", 0)), (":80", ("127.0.0.1", 80)), ("host", ("host", 0)), ("[::1]:80", ("::1", 80))],
)
def test_an_address_may_omit_either_half(address, expected):
    found = Settings.from_env({"WOOLLAMA_ADDRESS": address})
    assert (found.host, found.port) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [("WOOLLAMA_ADDRESS", "a:b"), ("WOOLLAMA_ADDRESS", ":65536"), ("WOOLLAMA_TOOL_TIMEOUT", "nan")],
)
def test_a_bad_variable_is_named(name, value):
    with pytest.raises(ConfigError, match=name):
        Settings.from_env({name: value})


def test_the_tool_timeout_has_two_spellings_and_zero_lifts_it():
    assert Settings.from_env({"WOOLLAMA_MCP_CALL_TIMEOUT_SECS": "5"}).tool_timeout == 5
    assert Settings.from_env({"WOOLLAMA_TOOL_TIMEOUT": "0"}).tool_timeout is None


def test_folders_follow_xdg_and_then_home():
    found = Settings.from_env({"HOME": "/h", "XDG_CONFIG_HOME": "/c"})
    assert (found.config_dir, found.state_dir) == (Path("/c/woollama"), Path("/h/.local/state/woollama"))


def test_the_bundled_files_load_without_a_warning(tmp_path):
    config = load(tmp_path, {}, WOOLLAMA_EXAMPLES_DIR="/examples")
    assert config.warnings == []
    assert config.servers["hello"].args == ("/examples/mcp-hello/server.py",)


@settings(derandomize=True, deadline=None)
@given(value=st.text())
def test_a_variables_value_arrives_exactly(tmp_path_factory, value):
    server = {"command": "c", "args": ["${V}", "${V:-d}", "$V ${V"]}
    config = load(tmp_path_factory.mktemp("c"), {"mcp.json": {"mcpServers": {"s": server}}}, V=value)
    assert config.servers["s"].args == (value, value or "d", "$V ${V")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("mcp.json", '{\n"mcpServers": {}\n"a": 1}', ["line 3", "Expecting ','"]),
        ("mcp.json", {"mcpServers": {"s": {"command": "${GONE}"}}}, ["mcpServers.s.command", "GONE"]),
        ("mcp.json", {"mcpServers": {"s": {"command": "c", "args": "a"}}}, ["mcpServers.s", "args", "array"]),
        ("mcp.json", {"mcpServers": {"s": {}}}, ["mcpServers.s", "`command` or `url`"]),
        ("mcp.json", {"mcpservers": {}}, ["did you mean `mcpServers`"]),
        ("mcp.json", {"conversationStore": "s"}, ["conversationStore", "no server 's'"]),
        ("recipes.toml", '[recipes.r]\nsystem = "s"', ["recipes.r", "inferencer"]),
        ("recipes.toml", '[recipes.r]\ninferencer = "a/b"\ntools = ["t"]', ["recipes.r", "server.tool"]),
        (
            "recipes.toml",
            '[recipes.r]\ninferencer = "a/b"\nparams.max_tokens = "9"',
            ["recipes.r", "max_tokens"],
        ),
        ("inferencers.toml", '[inferencers.openai]\nbase_ulr = "x"', ["did you mean `base_url`"]),
        ("inferencers.toml", '[inferencers.p]\nbase_url = "host:80"', ["inferencers.p", "http://"]),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(tmp_path, name, text, words):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, {name: text})
    assert [word for word in [name, *words] if word not in str(caught.value)] == []


def test_settings_of_features_that_are_not_here_draw_a_warning_and_comments_do_not(tmp_path):
    servers = {"_comment": "${GONE}", "s": {"type": "stdio", "command": "c", "_note": "${GONE}"}}
    files = {
        "mcp.json": {"_comment": "c", "fabric": {}, "mcpServers": servers},
        "inferencers.toml": "[inferencers.ollama]\npool_max = 1\n[management_protocols.device]",
        "recipes.toml": "",
    }

    config = load(tmp_path, files)

    assert list(config.servers) == ["s"]
    ignored = {warning.split(": ")[1].split(".")[-1] for warning in config.warnings}
    assert ignored == {"fabric", "device", "ollama"}


@pytest.mark.parametrize(
    ("spelt", "store"),
    [
        ("s", McpStore("s")),
        ({"type": "mcp", "server": "s"}, McpStore("s")),
        ({"type": "http", "url": "http://store"}, HttpStore("http://store")),
    ],
)
def test_a_store_has_three_spellings(tmp_path, spelt, store):
    files = {"mcp.json": {"mcpServers": {"s": {"command": "c"}}, "conversationStore": spelt}}
    assert load(tmp_path, files).store == store


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("inferencers.TOML", b"", "name it inferencers.toml"),
        ("inferencers.toml", b'[inferencers.a]\nbase_url = "http://a/v1 "', "no space"),
        ("inferencers.toml", rb"inferencers.a.base_url = 'http://a\v1'", "backslash"),
        ("mcp.json", rb'{"mcpServers": "\ud83d"}', "surrogates"),
        ("mcp.json.txt", b"{}", "name it mcp.json"),
        ("recipes.toml", "\n\n# café".encode("cp1252"), "line 3: save the file as UTF-8"),
        ("mcp.json", rb'{"mcpServers": {"a": {"url": "http://a", "headers": {"A": "b\u00a0c"}}}}', r"'\xa0'"),
    ],
)
def test_a_file_that_was_saved_wrongly_is_pointed_out(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    if name == "inferencers.TOML" and (tmp_path / name.lower()).exists():
        pytest.skip("this file system ignores case")

    try:
        said = "\n".join(load_config(Settings.from_env({"WOOLLAMA_CONFIG_DIR": str(tmp_path)})).warnings)
    except ConfigError as error:
        said = str(error)

    assert (name in said, words in said) == (True, True)


def test_a_folder_of_patterns_that_holds_none_draws_a_warning(tmp_path):
    config = load(tmp_path, {"recipes.toml": '[patterns]\ndir = "misspelt"'})
    assert [str(tmp_path / "misspelt") in warning for warning in config.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[inferencers.ollama]\nparallel = -1", ["parallel"]),
        ("[inferencers.ollama]\nqueue_timeout = nan", ["queue_timeout"]),
        ("[inferencers.ollama]\nmanagement_url = 'localhost:11434'", ["management_url"]),
        ("[inferencers.ollama]\ncapabilities.chat = 'a*'", ["capabilities", "array"]),
        ("[inferencers.ollama]\nfallbacks.m = ['opnai/gpt']", ["fallbacks.m", "opnai/gpt"]),
        ("[management_protocols.p]", ["management_protocols.p", "kind"]),
        ("[management_protocols.p]\nkind = 'rest'\nendpoints.running.url = '{base}/ps'", ["path"]),
    ],
)
def test_a_mistake_in_pooling_or_fallbacks_is_named(tmp_path, text, words):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, {"inferencers.toml": text})
    assert [word for word in words if word not in str(caught.value)] == []
