import json
import signal
import stat
import sys
from importlib.resources import files

import psutil

from woollama_fixtures import Gate, says

from ...target import NeverStarted
from .. import clause, configured, each
from ..messages import user
from ..responses import MODEL
from . import create, fetch, listed, new_key, shown, talk, with_rest_store

pytestmark = configured(with_rest_store)

NAME = "conversations.json"
STATES = files("woollama_golden") / "states"


def contents(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@clause("CONV-12")
def test_what_was_acknowledged_survives_a_kill(target, provider):
    router = target.start()
    router.delete(f"/v1/conversations/{create(router)}")
    unused = create(router, title="Été")
    first = router.respond(MODEL, "u1", key=(key := new_key()))
    provider.script(says(Gate(), "a2"))
    router.respond(MODEL, "u2", key=key, wait=False)
    provider.wait_for_requests(2)

    router.process.stop(signal.SIGKILL)
    router = target.start()

    assert len(listed(router)) == 2, "the two conversations that were not deleted are listed"
    assert fetch(router, unused)["title"] == "Été"
    assert fetch(router, first.conversation)["status"] == "idle"
    router.respond(MODEL, "u3", previous_response_id=first.id)
    router.respond(MODEL, "u4", key=key)
    assert shown(provider) == ["u1", "a1", "u3", "a3", "u4"]


@clause("CONV-13")
@each("written", woollama="woollama-0.17.0.json", woollamad="woollamad-0.16.0.json")
def test_another_routers_conversations_go_on(target, provider, store, written):
    (target.state_dir / NAME).write_bytes(state := (STATES / written).read_bytes())
    named = {record["title"] or record["key"] or "chained": record for record in json.loads(state)["convs"]}
    for name in "chained", "desk":
        store.threads[named[name]["native_id"]] = [user(name)]

    router = target.start()

    fetched = fetch(router, named["Été"]["id"])
    assert fetched["title"] == "Été"
    assert fetched["metadata"] == {"topic": "tea"}
    router.respond(MODEL, "u2", previous_response_id=named["chained"]["response_ids"][-1])
    assert shown(provider) == ["chained", "u2"]
    router.respond(MODEL, "u2", key="desk")
    assert shown(provider) == ["desk", "u2"]
    assert len(listed(router)) == 4, "the file's four conversations are listed, and no other"


@clause("CONV-14")
def test_the_file_has_woollamas_fields_and_no_other(router, sandbox):
    known = json.loads((STATES / "woollama-0.17.0.json").read_bytes())["convs"][0]
    reply = router.respond(MODEL, "u1", store=True)

    state = json.loads((sandbox.state_dir / NAME).read_bytes())

    (record,) = (record for record in state["convs"] if record["id"] == reply.conversation)
    assert record.keys() - known.keys() == set()
    assert {"backend", "model", "native_id", "created_at", "updated_at"} - record.keys() == set()
    assert state["resp_to_conv"].get(reply.id) == record["id"]


@clause("CONV-14")
def test_the_file_is_private(router, sandbox):
    create(router)

    assert stat.filemode((sandbox.state_dir / NAME).stat().st_mode)[4:] == "------"


@clause("CONV-15")
def test_a_damaged_file_is_kept(target):
    damaged = (STATES / "woollama-0.17.0.json").read_bytes()[:-40]
    (target.state_dir / NAME).write_bytes(damaged)

    try:
        router = target.start()
    except NeverStarted as refusal:
        if NAME not in refusal.output:  # Declining to start is safe, if the router says why.
            raise
    else:
        assert router.respond(MODEL, "u1", store=False).text == "a1"
        router.post("/v1/conversations", {"model": MODEL})

    copies = [content for content in contents(target.state_dir) if content == damaged]
    assert copies != []


@clause("CONV-16")
def test_a_state_folder_that_cannot_be_written_is_an_error(target):
    router = target.start()
    # Permissions do not stop root, but a file in the folder's place stops everyone.
    moved = target.state_dir.rename(target.folder / "moved")
    target.state_dir.touch()

    reply = router.post("/v1/conversations", {"model": MODEL})

    # A router that holds the folder open can still save to it.
    if not any(b"ollama/m" in content for content in contents(moved)):
        assert reply.status in range(500, 600)


# Only Linux can limit a process that already runs.
if sys.platform == "linux":

    @clause("CONV-16")
    def test_a_full_disk_is_an_error(target):
        router = target.start()
        create(router)
        launcher = psutil.Process(router.process.popen.pid)
        router.process.expected_to_exit = True  # The limit kills a router that does not ignore SIGXFSZ.
        for process in launcher, *launcher.children(recursive=True):
            process.rlimit(psutil.RLIMIT_FSIZE, (0, 0))

        reply = router.post("/v1/conversations", {"model": MODEL, "title": "unsaved"}).wait()

        saved = any(b"unsaved" in content for content in contents(target.state_dir))
        if not (saved or reply.broken):
            assert reply.status in range(500, 600)


@clause("CONV-23")
def test_two_routers_share_one_state_folder(target, provider):
    one, other = target.start(), target.start(env={"XDG_RUNTIME_DIR": str(target.mkdir("other"))})
    made = [router.post("/v1/conversations", {"model": MODEL}, wait=False) for router in [one, other] * 5]
    assert len({reply.json["id"] for reply in made} & set(listed(one)) & set(listed(other))) == 10

    id = create(one)
    provider.script(says(gate := Gate(), "a1"))
    first = one.respond(MODEL, "u1", conversation=id, wait=False)
    provider.wait_for_requests()
    second = other.respond(MODEL, "u2", conversation=id, wait=False)
    talk(other, "u9")
    gate.open()

    assert [first.text, second.text] == ["a1", "a2"]
    assert shown(provider) == ["u1", "a1", "u2"]

    # Each router's first request after the other's change must see that change.
    third = one.respond(MODEL, "u3", previous_response_id=second.id)
    assert other.respond(MODEL, "u4", previous_response_id=third.id).conversation == id
    provider.script(says(gate := Gate(), "a5"))
    key, asked = new_key(), len(provider.requests)
    first = one.respond(MODEL, "u5", key=key, wait=False)
    provider.wait_for_requests(asked + 1)
    second = other.respond(MODEL, "u6", key=key, wait=False)
    create(other)
    gate.open()
    assert first.conversation == second.conversation, "a new key makes one conversation"
