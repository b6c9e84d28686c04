import re
from codecs import BOM_UTF8

from woollama_fixtures import says
from woollama_fixtures.toolbox import Toolbox

from ...target import Config, NeverStarted, recipe
from .. import clause, configured, each

VARIABLES = """
# ${UNSET_IN_A_COMMENT}
[inferencers.vars]
base_url = "${FAKE_ROOT}/vars/v1"
_note = "${UNSET_IN_A_NOTE}"
models = [
    "set:${SET}", "twice:${SET}${SET}", "blank:${EMPTY}",
    "kept:${SET:-other}", "unset:${UNSET:-a/b:c}", "empty:${EMPTY:-d}", "nothing:${UNSET:-}",
    "bare:$SET",
]
"""


def variables(sandbox):
    return Config(
        recipes={"literal": recipe("vars/m", system="${SET} ${UNSET}")},
        env={"FAKE_ROOT": sandbox.provider.url, "SET": "v", "EMPTY": ""},
        verbatim={
            "inferencers.toml": VARIABLES,
            "mcp.json": '{"_note": "${UNSET_IN_A_NOTE}", "mcpServers": {}}',
        },
    )


def expanded(router, label):
    return [id.partition(":")[2] for id in router.models() if id.startswith(f"vars/{label}:")]


@clause("CONFIG-1")
@configured(variables)
@each(
    "label, value",
    set=("set", "v"),
    twice=("twice", "vv"),
    set_but_empty=("blank", ""),
    default_unused=("kept", "v"),
    default_for_unset=("unset", "a/b:c"),
    default_for_empty=("empty", "d"),
    empty_default=("nothing", ""),
)
def test_a_variable_is_expanded(router, label, value):
    assert expanded(router, label) == [value]


@clause("CONFIG-1")
def test_variables_are_expanded_in_mcp_json(target):
    entry = target.fake(Toolbox).serve("box")
    server = {"command": "${PROGRAM}", "args": [f"${{UNSET:-{argument}}}" for argument in entry["args"]]}

    router = target.start(Config(servers={"box": server}, env={"PROGRAM": entry["command"]}))

    target.poll("box.echo to be listed", lambda: "box.echo" in router.get("/v1/tools").json["tools"])


@clause("CONFIG-2")
@configured(variables)
def test_a_dollar_without_braces_stays(router):
    assert expanded(router, "bare") == ["$SET"]


@clause("CONFIG-2")
@configured(variables)
def test_recipes_are_not_expanded(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/literal")

    assert provider.request.json["messages"][0]["content"] == "${SET} ${UNSET}"


@clause("CONFIG-3")
@each(
    "name, text",
    inferencers=("inferencers.toml", '[inferencers.x]\nbase_url = "${NOT_SET_ANYWHERE}/v1"\n'),
    mcp=("mcp.json", '{"mcpServers": {"x": {"command": "true", "args": ["${NOT_SET_ANYWHERE}"]}}}'),
)
def test_an_unset_variable_is_fatal_and_named(target, name, text):
    target.write(name, text)

    process = target.run()

    assert process.status != 0
    assert "NOT_SET_ANYWHERE" in process.output


FAULTS = {
    "broken_json": ("mcp.json", '{"mcpServers": {', "mcp.json"),
    "broken_toml": ("inferencers.toml", "[inferencers.x\n", "inferencers.toml"),
    "no_base_url": ("inferencers.toml", '[inferencers.homeless]\nmodels = ["m"]\n', "homeless"),
}


@clause("CONFIG-4")
@each("name, text, named", **FAULTS)
def test_an_unusable_file_is_fatal_and_named(target, name, text, named):
    target.write(name, text)

    process = target.run()

    assert process.status != 0
    assert named in process.output


@clause("CONFIG-5")
def test_check_config_passes_a_sound_config_and_touches_nothing(target, provider, toolbox):
    target.configure(Config(servers={"box": toolbox.serve("box")}, recipes={"r": recipe(tools=["box.echo"])}))

    assert target.run("check-config").status == 0
    assert provider.listings == [], "no provider is asked for its models"
    assert toolbox.launches("box") == [], "no tool server is started"
    assert not target.address_file.exists(), "no address file is written"


@clause("CONFIG-6")
@each(
    "name, text, named",
    no_base_url=FAULTS["no_base_url"],
    broken_recipes=("recipes.toml", "[recipes.x\n", "recipes.toml"),
    server_without_a_command=("mcp.json", '{"mcpServers": {"aimless": {"args": []}}}', "aimless"),
)
def test_check_config_names_the_fault(target, name, text, named):
    target.write(name, text)

    process = target.run("check-config")

    assert process.status != 0
    assert named in process.output


@clause("CONFIG-7")
def test_version(target):
    process = target.run("--version")

    assert process.status == 0
    assert re.findall(r"\d+\.\d+", process.stdout) != []


@clause("CONFIG-8")
def test_help(target):
    process = target.run("--help")

    assert process.status == 0
    assert "mcp" in process.stdout


@clause("CONFIG-9")
@each(
    "folder, env",
    tilde=("mine", {"WOOLLAMA_CONFIG_DIR": "~/mine", "XDG_CONFIG_HOME": "{home}/xdg"}),
    xdg=("xdg/woollama", {"XDG_CONFIG_HOME": "{home}/xdg"}),
    home=(".config/woollama", {}),
)
def test_where_config_is_found(target, folder, env):
    (target.home / folder).parent.mkdir(exist_ok=True)
    target.config_dir.rename(target.home / folder)
    env = {name: value.format(home=target.home) for name, value in env.items()}

    router = target.start(env={"WOOLLAMA_CONFIG_DIR": None} | env)

    assert "fake/m" in router.models()


@clause("CONFIG-10")
def test_config_saved_on_windows_in_an_awkward_folder(target, provider):
    target.configure(Config(recipes={"café": recipe(system="Réponds.")}))
    for file in target.config_dir.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    folder = target.config_dir.rename(target.home / "my config (é)")
    provider.script(says("ok"))

    reply = target.start(env={"WOOLLAMA_CONFIG_DIR": str(folder)}).chat("woollama/café")

    assert reply.text == "ok"
    assert provider.request.json["messages"][0]["content"] == "Réponds."


@clause("CONFIG-11")
@each("name", inferencers="inferencers.toml", recipes="recipes.toml")
def test_a_byte_order_mark_is_read_or_refused(target, name):
    target.write(name, BOM_UTF8 + (target.config_dir / name).read_bytes())

    try:
        missing = {"fake/m", "woollama/plain"} - set(target.start().models())
    except NeverStarted as refusal:
        missing = set() if name in refusal.output else {"the file's name in the refusal"}

    assert missing == set()


@clause("CONFIG-11")
def test_a_byte_order_mark_in_mcp_json_is_read_or_refused(target, toolbox):
    target.configure(Config(servers={"box": toolbox.serve("box")}))
    target.write("mcp.json", BOM_UTF8 + (target.config_dir / "mcp.json").read_bytes())

    try:
        router = target.start()
    except NeverStarted as refusal:
        if "mcp.json" not in refusal.output:
            raise
    else:
        target.poll("box.echo to be listed", lambda: "box.echo" in router.get("/v1/tools").json["tools"])
