"""Reading a gateway file, and naming the key of each mistake in it."""

import re
import shlex
from pathlib import Path

import click
import pytest

from woollama_conformance.commands.targets import choose, read_gateway
from woollama_conformance.files import NoVerdict
from woollama_conformance.target import Config
from woollama_conformance.target.gateway import Gateway
from woollama_conformance.target.templates import Templates

ROOT = Path(__file__).parents[2]
MODEL = 'routes = ["chat>chat"]\nmodels.chat = "x"\n'
LAUNCHED = f'command = "serve {{{{ port }}}}"\n{MODEL}'
RUNNING = f'url = "http://127.0.0.1:1/v1"\nfakes = "127.0.0.1:2"\n{MODEL}'
URL = {"url": "http://127.0.0.1:1/v1", "model": "x", "fakes": "127.0.0.1:2"}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "my gateway.toml").write_bytes(text.encode())
        return read_gateway(path)

    return read


def chosen(**options):
    return choose({"timeout": 10, **options})


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/gateways/*.toml")), ids=lambda path: path.stem)
def test_each_example_can_be_read(path):
    assert read_gateway(path).offered > {"process.control", "provider.key"}


def test_the_manual_shows_a_good_file_and_every_key(read):
    page = (ROOT / "docs/gateways.md").read_text()

    assert read(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]).routes == ["chat>chat", "responses>chat"]
    assert [key for key in Gateway.__struct_fields__ if f"`{key}" not in page] == []


def test_a_byte_order_mark_and_crlf_change_nothing(read):
    text = f"{LAUNCHED}files.a = '''\none\ntwo'''\n"

    assert read("\ufeff" + text.replace("\n", "\r\n")) == read(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LAUNCHED + "comand = 'x'", "unknown field `comand`"),
        (LAUNCHED + "start_timeout = 'long'", "`start_timeout`"),
        (LAUNCHED + "base_path = 'v1'", "`base_path`"),
        (LAUNCHED + "mcp.path = 7", "`mcp.path`"),
        (LAUNCHED + "features = ['client.model']", "`features` names 'client.model'.*'client.models'"),
        (LAUNCHED + "features = ['recipes']", "`features` names recipes"),
        (LAUNCHED + "features = ['mcp.stdio']", "`mcp.stdio_command`"),
        (LAUNCHED + "models.chats = 'x'", "`models` names 'chats'"),
        (LAUNCHED + "models.images = '{{ nom }}'\nfeatures = ['client.images']", "`models.images`.*'nom'"),
        (LAUNCHED + "files.'a.yaml' = '{{ prot }}'", "`files.a.yaml`.*'prot'"),
        (LAUNCHED + "files.a = '{% for %}'", "`files.a` has a mistake in line 1"),
        (LAUNCHED + "files.a = '{% include \"gone.j2\" %}'", "`files.a` includes gone.j2"),
        (LAUNCHED + "files.'../a' = ''", "`files` names '../a'"),
        (LAUNCHED + 'headers.a = "one\\ntwo"', "`headers.a` must be one line"),
        (LAUNCHED + "address_pattern = 'port'", "`address_pattern` must have one group"),
        (LAUNCHED + "api_key_env = 'NO_SUCH_VARIABLE'", "`api_key_env` names a variable that is not set"),
        (LAUNCHED + "name = no quotes\n", "line 4"),
        (LAUNCHED.replace("serve", "'serve"), "`command`.*No closing quotation"),
        (LAUNCHED.replace("chat>chat", "chat-chat"), "`routes` names 'chat-chat'"),
        (LAUNCHED.replace("models.chat", "name"), "`models.chat`"),
        (LAUNCHED + "env.PORT = 80", "`env.PORT` must be text"),
        (LAUNCHED + "files.config.yaml = ''", "`files.config`.*needs quotes"),
        ("command = 'x'\n[models]\nroutes = []", "`routes` must stand above"),
        (LAUNCHED.replace("{{ port }}", "8080"), "`command` or the config must tell the gateway its"),
        (MODEL, "`command`"),
        ("command = 'serve'", "`routes`"),
        (RUNNING + "command = 'serve'", "`command`.*cannot go with `url`"),
        (RUNNING + "features = ['process.control']", "`features` names process.control"),
        (RUNNING.replace("http://", ""), "`url`"),
        (RUNNING.replace("http://", "http://me:secret@"), "`url` must hold no password"),
        (RUNNING.replace("127.0.0.1:2", "9100"), "`fakes`"),
    ],
)
def test_a_mistake_is_named_with_its_key(read, text, words):
    with pytest.raises(NoVerdict, match=f"my gateway.toml.*{words}"):
        read(text)


def test_a_value_stays_one_word_of_a_command_and_a_list_becomes_several():
    server = {"command": "/my dir/server", "args": ["it's", "$HOME"]}
    templates = Templates(Gateway(here="/a b"), Config(servers={"box": server}), "http://x/v1", Path())

    words = templates.command("command", "{{ here }}/run -- {{ server.argv }}")

    assert words == ["/a b/run", "--", "/my dir/server", "it's", "$HOME"]


@pytest.mark.parametrize(
    ("template", "ids"), [("x/{{ name }}", ["x/m", "x/n"]), ("alias", ["alias", "alias-2"])]
)
def test_each_model_gets_an_id_of_its_own(template, ids):
    templates = Templates(Gateway(models={"chat": template}), Config(models=["n"]), "http://x/v1", Path())

    assert [templates.model_id("chat", name) for name in "mn"] == ids


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"command": "router", **URL}, "--cmd and --url each name a target"),
        ({"url": URL["url"]}, "--url needs --model and --fakes"),
        ({"model": "x"}, "--model goes with --url"),
        (URL | {"fakes": "nowhere"}, "--fakes must be the HOST:PORT"),
        (URL | {"features": ["mcp.http"]}, "--feature names mcp.http"),
    ],
)
def test_options_that_cannot_work_are_bad_usage(options, words):
    with pytest.raises(click.UsageError, match=words):
        chosen(**options)


def test_a_named_gateway_wins_over_the_variable(monkeypatch):
    monkeypatch.setenv("WOOLLAMA_TEST_CMD", "./router")

    assert chosen().target.command == "./router"
    assert chosen(**URL).target.command == URL["url"]


def test_a_url_claims_nothing_that_needs_its_process_and_a_rerun_claims_the_same():
    choice = chosen(**URL, profiles=["gateway"])

    kinds = ["client.embeddings", "client.images", "client.models"]
    assert choice.claim.features == {"client.chat", "provider.chat", *kinds}
    assert shlex.join(choice.words).split(" --feature ")[1:] == kinds
