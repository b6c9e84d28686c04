"""State that the router finds when it starts, in files that another program wrote."""

import json
import sqlite3
from contextlib import closing

from woollama_fixtures import STALL, says
from woollama_fixtures.claude import Claude
from woollama_fixtures.store import Store

from ...target import Config
from ...target.setups import plain
from .. import clause, configured, needs
from ..messages import assistant, user
from ..responses import MODEL
from . import create, fetch, listed, shown

DATABASE = "responses.sqlite"
LONG_AGO = 1_700_000_000
INHERITED = {"LC_TIME": "C", "TZ": "UTC0", "no_proxy": "127.0.0.1,localhost"}
"""These and the limit on processes are for the cases of Claude Code that share this config."""


def record(id, **fields):
    usual = {"backend": "store-backed", "model": MODEL, "created_at": LONG_AGO, "updated_at": LONG_AGO}
    return {"id": id, **usual, **fields}


def with_an_earlier_state(sandbox):
    store, work = sandbox.fake(Store), sandbox.mkdir("work")
    (work / "notes.txt").write_text("The user's own file.")
    store.threads["older"] = [user("u1"), assistant("a1"), user("u2"), assistant("a2")]
    on_claude = {"backend": "claude-resume", "model": "claude-code/haiku", "workdir": str(work)}
    records = [
        record("conv_b"),
        record("conv_a", created_at=LONG_AGO + 1),
        record("conv_older", native_id="older", response_ids=["resp_1", "resp_2"]),
        record("conv_deleted", **on_claude),
        record("conv_resumed", **on_claude),
    ]
    state = {"convs": records, "resp_to_conv": {"resp_1": "conv_older", "resp_2": "conv_older"}}
    # An editor on Windows may have added the byte order mark.
    (sandbox.state_dir / "conversations.json").write_text(json.dumps(state), encoding="utf-8-sig")
    env = {
        "WOOLLAMA_CLAUDE_BIN": str(sandbox.fake(Claude).program),
        "WOOLLAMA_CLAUDE_PROCESSES": "1",
        **INHERITED,
    }
    return Config(store={"type": "http", "url": store.url}, env=env)


def with_a_damaged_database(sandbox):
    (sandbox.state_dir / DATABASE).write_bytes(b"This was a database once. " * 100)
    return Config()


pytestmark = configured(with_an_earlier_state)


@clause("CONV-34")
def test_a_change_moves_updated_at_and_not_the_place_in_the_list(router):
    assert fetch(router, "conv_b")["updated_at"] == LONG_AGO, "a read changes nothing"

    router.respond(MODEL, "u1", conversation="conv_b")
    router.post("/v1/conversations/conv_a", {"title": "New"})

    changed = [fetch(router, id) for id in ("conv_b", "conv_a")]
    assert [each["created_at"] for each in changed] == [LONG_AGO, LONG_AGO + 1]
    assert [each["id"] for each in changed if each["updated_at"] == LONG_AGO] == []
    assert [id for id in listed(router) if id in ("conv_a", "conv_b")] == ["conv_b", "conv_a"]


@clause("CONV-35")
def test_an_earlier_turn_of_another_router_is_not_taken_for_the_latest(router, provider):
    reply = router.respond(MODEL, "u3", previous_response_id="resp_1")

    if not reply.refuses("previous_response_id"):
        assert shown(provider) == ["u1", "a1", "u3"]


@clause("CLAUDE-38")
def test_a_folder_that_the_state_file_names_is_not_removed(router, sandbox):
    assert router.delete("/v1/conversations/conv_deleted").status == 200
    assert router.get("/v1/conversations/conv_deleted").status == 404
    assert (sandbox.folder / "work" / "notes.txt").exists(), "the user's file is still there"


@clause("CLAUDE-38")
def test_claude_does_not_run_in_a_folder_that_the_state_file_names(router, sandbox):
    (claude := sandbox.fake(Claude)).script(says("a1"))

    assert router.respond("claude-code/haiku", conversation="conv_resumed").text == "a1"
    assert claude.run.cwd.name != "work", "Claude runs in a folder of the router's own"


@clause("CLAUDE-34")
def test_a_hang_up_removes_claudes_files_only_on_a_first_turn(router, sandbox):
    claude, id = sandbox.fake(Claude), create(router, model="claude-code/haiku")

    def hang_up():
        claude.script(says("par", STALL))
        reply = router.respond(None, "left", conversation=id, stream=True, wait=False)
        reply.wait_for_text("par")
        reply.disconnect()
        return claude.run.cwd

    folder = hang_up()
    sandbox.poll("the working folder to be removed", lambda: not folder.exists())
    claude.script(says("a1"))
    router.respond(None, "text1", conversation=id).wait()
    hang_up()
    claude.script(says("a2"))

    assert router.respond(None, "u2", conversation=id).text == "a2"
    assert "text1" in claude.run.seen, "the history is still there"


def check_is_named_and_kept(router, path):
    before, model = path.read_bytes(), router.model("chat")
    assert router.respond(model, "u1", store=False).text == "a1"

    reply = router.respond(model, "u2", store=True)

    if reply.ending == "failure":  # A router that keeps its state in another file has no reason to fail.
        assert reply.status == 500
        assert DATABASE in reply.error["message"], "the error names the file"
    is_kept = path.read_bytes() == before and not any(b"u2" in each for each in logs_of(path))
    assert is_kept, "the file is left as it is"


def logs_of(database):
    """Return the contents of SQLite's other files, where a write waits before it reaches the database."""
    return [path.read_bytes() for path in database.parent.glob(f"{database.name}-wal")]


@clause("STATE-23")
@configured(with_a_damaged_database)
def test_a_damaged_database_is_named_and_kept(router, sandbox):
    check_is_named_and_kept(router, sandbox.state_dir / DATABASE)


@clause("STATE-23")
@configured(plain)
@needs("woollama.config")
def test_a_database_of_the_next_release_is_named_and_kept(target):
    """The database is the router's own, so that nothing but its version stands in the way of using it."""
    router = target.start()
    assert router.respond(router.model("chat"), "u0", store=True).text == "a0"
    router.process.end()
    with closing(sqlite3.connect(target.state_dir / DATABASE)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        database.execute(f"PRAGMA user_version = {version + 1}")

    check_is_named_and_kept(target.start(), target.state_dir / DATABASE)
