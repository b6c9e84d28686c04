"""Each documented key with values that cannot work. A reload is much cheaper than a start."""

import json
import os
import re
import signal
import sys
from itertools import count, cycle

import pytest
import tomli_w

from woollama_fixtures import says
from woollama_fixtures.device import CUSTOM_PROTOCOL

from ...oracle.configs import CLOSED, FAKES, TOOL
from .. import clause, configured, each
from .setups import reloadable

pytestmark = configured(reloadable)

PROVIDER = {"base_url": f"${{{FAKES}}}/lab/v1"}
RECIPE = {"inferencer": "ollama/m"}
ENDPOINTS = CUSTOM_PROTOCOL["endpoints"]
_numbers = count()


def names(file, place, log):
    """Say whether the log's lines about a file have each key of a dotted place as a whole word.

    Where a file has no key to blame, the place is the number of a line, or is empty.
    """
    said = "\n".join(line.replace(file, "") for line in log.splitlines() if file in line)
    keys = filter(None, place.split("."))
    return file in log and all(re.search(rf"(?<!\w){re.escape(key)}(?!\w)", said) for key in keys)


class Files:
    """Gives the router other files, and tells what came of that."""

    def __init__(self, sandbox, router):
        self._sandbox, self._router = sandbox, router
        self._before = {path: path.read_bytes() for path in sandbox.config_dir.glob("*.*")}

    def reload(self, name, content, word=None):
        """Return whether the router took the files, and its log. With `word`, wait for the log to name it."""
        self.restore()
        mark, process = f"mark-{next(_numbers)}", self._router.process
        text = tomli_w.dumps(content) if isinstance(content, dict) else content
        data = text.encode() if isinstance(text, str) else text
        if name != "recipes.toml":
            self._sandbox.write(name, data)
            data = b""
        self._sandbox.write("recipes.toml", data + tomli_w.dumps({"recipes": {mark: RECIPE}}).encode())

        def log():
            return "".join(process.written_in_case())

        def is_taken():
            return mark.encode() in self._router.get("/w1/patterns").body

        process.begin_case()
        process.send_signal(signal.SIGHUP)
        self._sandbox.poll("the reload to end", lambda: name in log() or is_taken())
        if word:
            self._sandbox.journal.wait_for(f"the log to name {word}", lambda: names(name, word, log()))
        return is_taken(), log()

    def mishandled(self, name, mistakes):
        """Try each content, and list those that were not refused with the place that goes with them."""
        wrong = []
        for word, content in mistakes:
            is_taken, log = self.reload(name, content)
            if is_taken or not names(name, word, log) or "Traceback" in log:
                wrong.append(f"{'taken' if is_taken else 'not explained'}: {content!r:.200}")
        return wrong

    def restore(self):
        for path, data in self._before.items():
            path.write_bytes(data)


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
        (name or "inferencers", providers(**{name: PROVIDER}))
        for name in ("woollama", "claude-code", "claude-agent", "a/b", "")
    ],
    "tables": [
        ("base_url", providers(lab={"discover": True})),
        ("lab", providers(lab="http://127.0.0.1:9")),
        ("ollama", providers(ollama="http://127.0.0.1:9")),
        ("lab.fallbacks.big", providers(lab=PROVIDER | {"fallbacks": {"big": ["nobody/m"]}})),
        ("providers", {"providers": {"lab": PROVIDER}}),
        *((next(iter(keys)), providers(lab=PROVIDER | {"extra_body": keys})) for keys in WRONG_SETTINGS),
    ],
    "syntax": [
        ("3", "[inferencers.ollama]\ndiscover = true\ndiscover = false\n"),
        ("2", "[inferencers.ollama]\n# caf\xe9\n".encode("latin-1")),
        ("", f"[inferencers.ollama.extra_body]\na = {'[' * 130}{']' * 130}\n"),
    ],
    "protocols": [
        ("management_protocols.mine.kind", {"management_protocols": {"mine": {"endpoints": ENDPOINTS}}}),
        ("keep_alive", {"management_protocols": {"mine": {"kind": "ollama", "keep_alive": [1]}}}),
        ("endpoints", {"management_protocols": {"mine": {"kind": "ollama", "endpoints": ENDPOINTS}}}),
        ("stop", protocol(stop=None)),
        ("path", protocol(running={"url": "{base}/state"})),
        ("url", protocol(start={"url": "/memory"})),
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

    outcomes = [files.reload("mcp.json", text) for text in texts]

    assert [is_taken and "mcp.json" not in log for is_taken, log in outcomes] == [True] * len(texts)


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
