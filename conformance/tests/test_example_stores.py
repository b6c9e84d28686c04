"""Tests that the example stores keep a conversation when both the store and the reference are killed."""

import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from woollama_conformance.cases.conversations import answering, items, shown, talk, texts
from woollama_conformance.runner import launching
from woollama_conformance.target import Config, Sandbox
from woollama_conformance.target.sandbox import REFERENCE
from woollama_conformance.target.strays import kill_strays

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def sandbox():
    with launching(REFERENCE) as launch:
        sandbox = Sandbox(launch)
        sandbox.provider.always(answering)
        yield sandbox
        sandbox.close()


@contextmanager
def rest_store(sandbox):
    address = sandbox.free_address()
    command = [sys.executable, EXAMPLES / "rest-convstore/server.py", "--port", address.partition(":")[2]]

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/threads/none", trust_env=False).is_success

    with subprocess.Popen(
        command, env=sandbox.env | {"CONVSTORE_DIR": str(sandbox.mkdir("threads"))}
    ) as store:
        try:
            sandbox.poll("the store", answers)
            yield Config(store={"type": "http", "url": f"http://{address}"})
        finally:
            store.kill()


@contextmanager
def mcp_store(sandbox):
    script, env = str(EXAMPLES / "mcp-convstore/server.py"), {"CONVSTORE_DIR": str(sandbox.mkdir("threads"))}
    yield Config(servers={"store": {"command": sys.executable, "args": [script], "env": env}}, store="store")


def on_disk(sandbox):
    return b"".join(path.read_bytes() for path in (sandbox.folder / "threads").iterdir())


@pytest.mark.parametrize("store", [rest_store, mcp_store])
def test_a_conversation_outlives_a_kill_and_is_gone_once_deleted(sandbox, store):
    with store(sandbox) as config:
        router = sandbox.start(config)
        id = talk(router, "u1 quince é")
        router.process.stop(signal.SIGKILL)
        kill_strays(sandbox.folder)

    with store(sandbox) as config:
        router = sandbox.start(config)
        assert router.respond("ollama/m", "u2", conversation=id).text == "a2"
        assert shown(sandbox.provider) == texts(items(router, id))[:3] == ["u1 quince é", "a1 quince é", "u2"]
        assert b"quince" in on_disk(sandbox)

        assert router.delete(f"/v1/conversations/{id}").json["deleted"]
        assert b"quince" not in on_disk(sandbox)


def test_the_rest_store_refuses_paths_and_bad_bodies(sandbox):
    with rest_store(sandbox) as config, httpx.Client(base_url=config.store["url"], trust_env=False) as http:
        made = [http.put(f"/threads/{id}").status_code for id in ("..%2Fout", "%2E%2E", "a%00", "t")]
        added = [
            http.patch("/threads/t", content=body).status_code for body in (b"{", b"{}", b"[7]", b"[{}]")
        ]

        assert (made, added) == ([404, 400, 400, 204], [400, 400, 400, 200])
        assert http.patch("/threads/other", json=[{}]).status_code == 404
        assert (http.put("/threads/t").status_code, http.get("/threads/t").json()) == (204, [{}])
    assert [path.name for path in sandbox.folder.rglob("*.json") if path.parent != sandbox.config_dir] == [
        "t.json"
    ]
