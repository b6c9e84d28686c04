"""Which files the router makes and removes, and who may read them."""

import json

from ...target import plain
from .. import clause, configured, needs
from ..responses import MODEL
from . import create, listed, with_rest_store


@clause("LIFE-13")
@configured(plain)
@needs("extras.responses", "woollama.config")
def test_the_router_makes_no_file_to_read_it_and_removes_none_of_anothers(target):
    router = target.start()
    assert listed(router) == []
    router.delete(f"/v1/responses/{router.respond(MODEL, 'u1').id}")
    for path in "/v1/conversations/conv_0", "/v1/responses/resp_0":
        assert [router.get(path).status, router.delete(path).status] == [404, 404]
    target.poll("the address file", target.address_file.exists)
    (theirs := target.runtime_dir / "theirs").write_text("127.0.0.1:1\n")
    theirs.replace(target.address_file)

    router.process.stop()

    assert [path.name for path in target.state_dir.iterdir()] == [], "nothing was stored, so there is no file"
    assert target.address_file.exists(), "the address file that another router has written stays"


@clause("CONV-14")
@configured(plain)
@needs("extras.responses", "woollama.config")
def test_the_database_is_private(router, sandbox):
    assert router.respond(MODEL, "u1", conversation=create(router)).text == "a1"

    assert [path.name for path in sandbox.state_dir.iterdir() if path.stat().st_mode & 0o077] == []


@clause("CONV-14")
@configured(with_rest_store)
@needs("extras.responses", "woollama.config")
def test_the_index_of_responses_has_every_turn_until_its_conversation_is_deleted(router, sandbox):
    def owners():
        index = json.loads((sandbox.state_dir / "conversations.json").read_bytes())["resp_to_conv"]
        return [index.get(id) for id in turns]

    gone, kept = create(router), create(router)
    turns = [router.respond(MODEL, "u1", conversation=id).id for id in [gone, kept] * 2]
    assert owners() == [gone, kept] * 2

    router.delete(f"/v1/conversations/{gone}")

    assert owners() == [None, kept] * 2
