"""Each documented key with values that cannot work. A reload is much cheaper than a start."""

import json
import os
import re
import signal
import sys
from itertools import cycle

import pytest

from woollama_fixtures import says
from woollama_fixtures.device import CUSTOM_PROTOCOL

from ...oracle.configs import CLOSED, FAKES, TOOL
from .. import clause, configured, each
from .raw import nested
from .reloading import RECIPE, Files
from .setups import reloadable

pytestmark = configured(reloadable)

PROVIDER = {"base_url": f"${{{FAKES}}}/lab/v1"}
ENDPOINTS = CUSTOM_PROTOCOL["endpoints"]


@pytest.fixture
def files(sandbox, router):
    files = Files(sandbox, router)
    yield files
    files.restore()


def each_value(**values):
    return [{key: value} for key, wrong in values.items() for value in wrong]


def providers(**tables):
    return {"inferencers": tables}


ADDRESSES = [
    "ftp://127.0.0.1/v1",
    "127.0.0.1:9",
    "http:///v1",
    "http://127.0.0.1:0",
    "http://127.0.0.1:9/v1 ",
    7,
]
OF_A_PROVIDER = {
    "addresses": each_value(base_url=[*ADDRESSES, ""], management_url=ADDRESSES[:2]),
    "types": each_value(
        api_key_env=[7],
        models=["m", [7]],
        discover=["false"],
        model_patterns=["*"],
        capabilities=[{"chat": "*"}],
        virtual=[{"a": 7}],
        management_protocol=[7],
        extra_body=["x"],
    ),
    "choices": each_value(dialect=["grpc", [], ["chat", "grpc"]], max_tokens_field=["limit"]),
    "numbers": each_value(
        timeout=[-1, "20", float("inf")],
        parallel=[-1, 1.5],
        pool_max=[-1],
        queue_max=[-1],
        queue_timeout=[-1],
    ),
    "fallbacks": each_value(
        fallbacks=[{"m": "ollama/m"}, {"a": [], "b": ["nobody/m"]}]
        + [
            {"m": ["ollama/m", wrong]}
            for wrong in ("ollama", "ollama/", "woollama/plain", "claude-code/haiku")
        ]
    ),
    "unknown": [
        {key: "x"} for key in ("api_base", "endpoint", "host", "url", "api_key", "modles", "no_note")
    ],
    "references": each_value(
        models=[["m", "${NOT_SET}"], ["${env:NOT_SET}"], ["${BLANK:-${BIG}}"], ["${a b:-c}"], ["${}"]],
        extra_body=[{"a": [{"b": "${NOT_SET}"}]}, {"${NOT_SET}": 1}],
    ),
}


@clause("CONFIG-14")
@each("mistakes", **OF_A_PROVIDER)
def test_a_mistake_in_a_provider_is_refused(files, mistakes):
    # They stand in the second table, and in turn in a built-in provider's and in the user's own.
    tables = [
        (f"inferencers.{name}.{next(iter(keys))}", providers(first=PROVIDER, **{name: PROVIDER | keys}))
        for name, keys in zip(cycle(["lab", "groq"]), mistakes)
    ]

    assert files.mishandled("inferencers.toml", tables) == [], "each is refused with its file and its key"


def protocol(**endpoints):
    given = {name: table for name, table in (ENDPOINTS | endpoints).items() if table}
    return {"management_protocols": {"mine": {"kind": "rest", "endpoints": given}}}


def recipes(**keys):
    return {"recipes": {"first": RECIPE, "second": RECIPE | keys}}


WRONG_SETTINGS = each_value(temperature=["hot"], max_tokens=[1.5], max_completion_tokens=["9"], options=[7])
MISTAKES = {
    "names": [
        (name or "inferencers", providers(**before, **{name: PROVIDER}))
        for before in ({}, {"first": PROVIDER})
        for name in ("woollama", "claude-code", "claude-agent", "a/b", "")
    ],
    "tables": [
        ("base_url", providers(lab={"discover": True})),
        ("lab", providers(lab="http://127.0.0.1:9")),
        ("lab", providers(_a="A comment.", first=PROVIDER, lab="http://127.0.0.1:9")),
        ("lab.modles", providers(lab={"note": "", "_a": "", **PROVIDER, "modles": ["m"]})),
        ("_lab.base_url", providers(_lab={"discover": True})),
        ("ollama", providers(ollama="http://127.0.0.1:9")),
        ("lab.fallbacks.big", providers(lab=PROVIDER | {"fallbacks": {"big": ["nobody/m"]}})),
        ("providers", {"providers": {"lab": PROVIDER}}),
        *((next(iter(keys)), providers(lab=PROVIDER | {"extra_body": keys})) for keys in WRONG_SETTINGS),
    ],
    "syntax": [
        ("3", "[inferencers.ollama]\ndiscover = true\ndiscover = false\n"),
        ("2", "[inferencers.ollama]\n# caf\xe9\n".encode("latin-1")),
        ("", f"[inferencers.ollama.extra_body]\na = {'[' * 130}{']' * 130}\n"),
        ("", f"[inferencers.ollama.extra_body]\nflat = 1\na = {nested(125)}\n"),
    ],
    "protocols": [
        ("management_protocols.mine.kind", {"management_protocols": {"mine": {"endpoints": ENDPOINTS}}}),
        ("keep_alive", {"management_protocols": {"mine": {"kind": "ollama", "keep_alive": [1]}}}),
        ("endpoints", {"management_protocols": {"mine": {"kind": "ollama", "endpoints": ENDPOINTS}}}),
        ("stop", protocol(stop=None)),
        ("path", protocol(running={"url": "{base}/state"})),
        ("url", protocol(start={"url": "/memory"})),
        ("url", protocol(stop={"url": "{base}/un load"})),
        ("url", protocol(running={"url": "http:///state", "path": ""})),
        ("mine", {"management_protocols": {"mine": "ollama"}}),
        ("mine.kind", {"management_protocols": {"device": CUSTOM_PROTOCOL, "mine": {"kind": "grpc"}}}),
        ("method", protocol(start={"url": "{base}/memory", "method": "FETCH"})),
        ("mine.endpoints.stop.header", protocol(stop={"url": "{base}/memory", "header": {"a": "b"}})),
    ],
}


@clause("CONFIG-14")
@each("mistakes", **MISTAKES)
def test_another_mistake_in_inferencers_toml_is_refused(files, mistakes):
    assert files.mishandled("inferencers.toml", mistakes) == [], "each is refused with its file and its key"


@clause("CONFIG-14")
def test_a_mistake_in_recipes_toml_is_refused(files):
    values = each_value(
        inferencer=[7],
        system=[7],
        tools=[TOOL, [TOOL, "ping"], ["box."], [".ping"]],
        tool=[[TOOL]],
        variables=[{"a": {}, "who": {"defualt": "x"}}, {"who": {"choices": "x"}}, {"who": "x"}],
        fallbacks=["ollama/m", ["ollama/m", "nobody/m"], ["woollama/first"]],
    )
    mistakes = [
        *((f"recipes.second.{next(iter(keys))}", recipes(**keys)) for keys in values),
        *((next(iter(keys)), recipes(params=keys)) for keys in WRONG_SETTINGS[:2]),
        ("recipes.terse", {"recipes": {"terse": "ollama/m"}}),
        ("recipes.terse", {"recipes": {"_a": "A comment.", "first": RECIPE, "terse": "ollama/m"}}),
        ("second.fallbacks", recipes(fallbacks=["ollama/"])),
        ("inferencer", {"recipes": {"r": {"system": "s"}}}),
        ("second.fallbacks", recipes(inferencer="claude-code/haiku", tools=[TOOL], fallbacks=["ollama/m"])),
        ("second.variables.who.choices", recipes(variables={"who": {"choices": "x"}})),
        ("patterns.dir", {"patterns": {"default_inferencer": "ollama/m"}}),
        ("patterns.model", {"patterns": {"dir": ".", "model": "ollama/m"}}),
        ("recipe", {"recipe": {"r": RECIPE}}),
    ]

    assert files.mishandled("recipes.toml", mistakes) == [], "each is refused with its file and its key"


@clause("CONFIG-14")
def test_a_reload_does_not_change_the_store(files, sandbox):
    servers = json.loads((sandbox.config_dir / "mcp.json").read_text())
    stores = [{"type": "http", "url": f"${{{CLOSED}}}"}, "box"]
    changed = [("conversationStore", json.dumps(servers | {"conversationStore": each})) for each in stores]

    assert files.mishandled("mcp.json", changed) == [], "the old config stays, and the log says why"


def mcp_json(sandbox, entry=(), /, **top):
    """Return the router's mcp.json with more keys in its server's entry, and at its top."""
    box = json.loads((sandbox.config_dir / "mcp.json").read_text())["mcpServers"]["box"]
    return json.dumps({"mcpServers": {"box": box | dict(entry)}, **top})


@clause("CONFIG-14")
def test_a_mistake_in_mcp_json_is_refused(files, sandbox):
    in_an_entry = {
        "mcpServers.box.args": {"args": ["${NOT_SET}"]},
        "box.env.PORT": {"env": {"PORT": "${NOT_SET}"}},
        "box.headers": {"headers": {"a": 7}},
        "box.Authorization": {"headers": {"Authorization": "Basic ${NOT_SET:-}"}},
        "box.url": {"url": "ftp://127.0.0.1/mcp"},
        "mcpServers.box.url": {"url": "http:///mcp"},
        "box.hedaers": {"timeout": 1, "note": "", "hedaers": {}},
        "box.oauth": {"autoApprove": [], "oauth": {}},
        "box.url.transport": {"transport": {"url": "http://127.0.0.1:9"}},
    }
    at_the_top = {
        "servers.other": {"servers": {"other": "true"}},
        "servers.other.command": {"servers": {"other": {}}},
        "conversationStore.url": {"conversationStore": {"type": "http", "url": "127.0.0.1:9"}},
        "conversationStore.path": {"conversationStore": {"type": "mcp", "server": "box", "path": "x"}},
        "conversationStore.nobody": {"conversationStore": "nobody"},
    }
    mistakes = [
        *((place, mcp_json(sandbox, keys)) for place, keys in in_an_entry.items()),
        *((place, mcp_json(sandbox, **keys)) for place, keys in at_the_top.items()),
        ("servers", '{"servers": {}, "servers": {}}'),
        ("2", '{\n"servers" {}}'),
        ("", "[" * 100_000),
        ("", " "),
        ("", "[]"),
    ]

    assert files.mishandled("mcp.json", mistakes) == [], "each is refused with its file and its key"


OF_A_CLIENTS_ENTRY = [
    *("alwaysAllow", "alwaysLoad", "autoApprove", "dev", "extensionId", "gallery", "metadata", "name"),
    *("remoteConfigured", "sandbox", "timeout", "timeoutSeconds", "trust", "version"),
]
OF_A_CLIENTS_FILE = [
    *("awaitingSignIn", "chromiumFlags", "coworkUserFilesPath", "deploymentMode", "dxtMaxTotalSizeMB"),
    *("fabric", "features", "globalShortcut", "isCoworkSdkDebuggingEnabled", "isDxtAutoUpdatesEnabled"),
    *("isHardwareAccelerationAutoDisabled", "isHardwareAccelerationAutoDisableNoticePending"),
    *("isHardwareAccelerationDisabled", "isUsingBuiltInNodeForMcp", "preferences", "sandbox"),
]


@clause("CONFIG-15")
def test_each_setting_of_another_program_draws_a_warning(files, sandbox):
    comments = dict.fromkeys(["comment", "description", "note", "notes", "_a", "$schema", "//"], "")
    entry = dict.fromkeys(OF_A_CLIENTS_ENTRY, True) | comments | {"type": "streamable_http"}
    places = [*OF_A_CLIENTS_FILE, *(f"box.{key}" for key in OF_A_CLIENTS_ENTRY)]

    is_taken, _ = files.reload(
        "mcp.json", mcp_json(sandbox, entry, **dict.fromkeys(OF_A_CLIENTS_FILE, True)), ".".join(places)
    )

    assert is_taken, "the config is used all the same"


POOLED = PROVIDER | {"management_url": f"${{{CLOSED}}}"}


@clause("CONFIG-15")
@each(
    "name, word, content",
    **{
        f"idle_{key}": ("inferencers.toml", "management_url", providers(lab=PROVIDER | {key: value}))
        for key, value in {"virtual": {"a": "b"}, "pool_max": 1, "queue_max": 0, "parallel": 2}.items()
    },
    two_protocols=(
        "inferencers.toml",
        "inferencers.later",
        providers(a=POOLED, later=POOLED | {"management_protocol": "ollama"}),
    ),
    one_device_in_two_spellings=(
        "inferencers.toml",
        "inferencers.later",
        providers(
            a=POOLED, later=PROVIDER | {"management_url": f"${{{CLOSED}}}/", "management_protocol": "ollama"}
        ),
    ),
    a_built_in_protocol=("inferencers.toml", "device", {"management_protocols": {"device": CUSTOM_PROTOCOL}}),
    an_unknown_provider=("recipes.toml", "nobody", recipes(inferencer="nobody/m")),
    an_unknown_server=("recipes.toml", "boxes.ping", recipes(tools=[TOOL, "boxes.ping"])),
    an_empty_folder=("recipes.toml", "patterns.dir", {"patterns": {"dir": "nowhere"}}),
    a_wildcard=("recipes.toml", "box.*", recipes(tools=["box.*"])),
)
def test_what_will_do_nothing_draws_a_warning(files, name, word, content):
    is_taken, _ = files.reload(name, content, word)

    assert is_taken, "the config is used all the same"


@clause("CONFIG-15")
def test_an_unknown_protocol_turns_pooling_off(files, router, provider):
    provider.always(says("ok"))
    table = POOLED | {"management_protocol": "unheard-of", "virtual": {"m": "other"}}

    files.reload("inferencers.toml", providers(lab=table), "unheard-of")

    assert router.chat("lab/m").text == "ok", "the model is asked without its device"


@clause("CONFIG-15")
@each(
    "name, content",
    comments=(
        "inferencers.toml",
        {"_a": 1, "note": "", "inferencers": {"_b": "text", "//": [], "lab": PROVIDER}},
    ),
    comments_among_recipes=("recipes.toml", {"note": "", "recipes": {"r": RECIPE, "_a": "text", "$b": 1}}),
    comments_among_protocols=(
        "inferencers.toml",
        {"management_protocols": {"_a": "text", "mine": {"note": "", "kind": "ollama"}}},
    ),
    a_method_in_lower_case=("inferencers.toml", protocol(stop={"url": "{base}/{id}", "method": "patch"})),
    the_deepest_nesting=("inferencers.toml", f"[inferencers.ollama.extra_body]\na = {nested(124)}\n"),
    counts_of_zero=(
        "inferencers.toml",
        providers(lab=POOLED | dict.fromkeys(["parallel", "pool_max", "queue_max"], 0)),
    ),
    a_device_twice=("inferencers.toml", providers(a=POOLED, b=POOLED, c=PROVIDER)),
    limits_of_zero=(
        "inferencers.toml",
        providers(lab=POOLED | dict.fromkeys(["timeout", "queue_timeout"], 0)),
    ),
    the_routers_python=("inferencers.toml", providers(lab=PROVIDER | {"models": ["${WOOLLAMA_PYTHON}"]})),
    a_later_fallback=("inferencers.toml", providers(a=PROVIDER | {"fallbacks": {"m": ["b/m"]}}, b=PROVIDER)),
    claude_without_tools=("recipes.toml", recipes(inferencer="claude-code/haiku", fallbacks=["ollama/m"])),
    claude_without_fallbacks=(
        "recipes.toml",
        recipes(inferencer="claude-code/haiku", tools=[TOOL], fallbacks=[]),
    ),
)
def test_a_sound_file_draws_no_complaint(files, name, content):
    is_taken, log = files.reload(name, content)

    assert is_taken, "the config is used"
    assert name not in log, "the log has nothing to say about the file"


@clause("CONFIG-15")
def test_each_spelling_of_a_server_draws_no_complaint(files, sandbox):
    box = json.loads(mcp_json(sandbox))["mcpServers"]["box"]
    entries = [
        {"transport": box},
        box | {"transport": "streamableHttp"},
        # A program such as mcp-remote expands the variables of its own `env` in its arguments.
        box | {"args": ["${OWN}"], "env": {"OWN": "1"}},
    ]
    texts = [f'{{"_a": 1, "_a": 2, "mcpServers": {json.dumps({"box": entry})}}}' for entry in entries]
    texts += [json.dumps({"mcpServers": {"_a": "text", "box": box, "//": 1}})]

    outcomes = [files.reload("mcp.json", text) for text in texts]

    assert [is_taken and "mcp.json" not in log for is_taken, log in outcomes] == [True] * len(texts)


@clause("CONFIG-14")
def test_a_pattern_is_read_through_links_and_refused_if_unreadable(files, sandbox, router):
    folder, kept = sandbox.mkdir("linked-patterns/a_file").parent, sandbox.mkdir("kept-elsewhere")
    (kept / "system.md").write_text("Be brief.")
    (folder / "a_file/system.md").symlink_to(kept / "system.md")
    (folder / "a_folder").symlink_to(kept)
    table = {"patterns": {"dir": str(folder)}}

    files.reload("recipes.toml", table)
    (kept / "system.md").write_bytes("Réponds.".encode("latin-1"))
    router.process.send_signal(signal.SIGHUP)
    sandbox.journal.wait_for(
        "the log to name it", lambda: "system.md" in "".join(router.process.written_in_case())
    )

    prompts = [
        router.post(f"/w1/patterns/{name}/render", {}).json["prompt"] for name in ("a_file", "a_folder")
    ]
    assert [prompt.strip() for prompt in prompts] == ["Be brief."] * 2, "the last sound text stays"


# Other systems refuse to make a folder of such a name.
if sys.platform == "linux":

    @clause("CONFIG-15")
    def test_a_pattern_whose_name_is_not_utf8_is_left_out(files, sandbox, router):
        folder = sandbox.mkdir("odd-patterns")
        for name in b"caf\xe9", b"sound", b"th\xe9":
            (pattern := folder / os.fsdecode(name)).mkdir()
            (pattern / "system.md").write_text("Be brief.")

        is_taken, _ = files.reload("recipes.toml", {"patterns": {"dir": str(folder)}}, "patterns.dir")

        assert is_taken, "the config is used all the same"
        assert re.findall(rb'"(caf|sound|th\W)', router.get("/w1/patterns").body) == [b"sound"]
