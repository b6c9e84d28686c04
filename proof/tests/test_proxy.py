"""The proxy as a program, in front of a router that shares no code with the reference."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest

from proof.builds import ROOT
from proof.proxy import Hook, Rule
from woollama_conformance.target import ports
from woollama_conformance.target.readiness import answers_http, wait_while_alive
from woollama_fixtures.journal import Journal
from woollama_fixtures.provider import Provider
from woollama_fixtures.turns import says

ROUTER = """
import http.server, os, pathlib, urllib.request

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        url = pathlib.Path(os.environ["WOOLLAMA_CONFIG_DIR"], "url").read_text()
        body = self.rfile.read(int(self.headers["content-length"]))
        request = urllib.request.Request(url + self.path, body, {"content-type": "application/json"})
        answer = urllib.request.urlopen(request).read()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer)

host, port = os.environ["WOOLLAMA_ADDRESS"].split(":")
http.server.ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
"""

marks_each_leg = [
    Rule(Hook.CLIENT_REQUEST, lambda exchange: exchange.request.update(user="client")),
    Rule(Hook.UPSTREAM_REQUEST, lambda exchange: exchange.request.update(seed=7)),
    Rule(Hook.UPSTREAM_EVENT, lambda exchange, event: event.update(legs=["upstream"])),
    Rule(Hook.CLIENT_EVENT, lambda exchange, event: event.get("legs", []).append("client")),
]


@pytest.fixture
def provider(tmp_path_factory):
    with closing(Provider(Journal(10), tmp_path_factory.mktemp("provider"))) as provider:
        yield provider


@pytest.fixture
def proxy(tmp_path, provider):
    (tmp_path / "url").write_text(provider.base_url("fake"))
    with ports.reserve() as reserved:
        address = "{}:{}".format(*reserved.getsockname())
        env = {
            "WOOLLAMA_ADDRESS": address,
            "WOOLLAMA_CONFIG_DIR": str(tmp_path),
            "TMPDIR": str(tmp_path.parent),
        }
        env["PYTHONPATH"] = os.pathsep.join(sys.path)
        rules = "proof.tests.test_proxy:marks_each_leg"
        command = [sys.executable, "-m", "proof.proxy", rules, sys.executable, "-c", ROUTER]
        with subprocess.Popen(command, env=env, cwd=ROOT) as process:
            try:
                wait_while_alive(None, "answer", lambda seconds: answers_http(address, seconds), 20)
                yield process, address
            finally:
                process.kill()


def test_rules_act_on_all_four_legs(proxy, provider):
    _, address = proxy
    provider.script(says("Hi."))
    body = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}

    reply = httpx.post(f"http://{address}/chat/completions", json=body, trust_env=False)

    assert provider.requests[0].json == {**body, "user": "client", "seed": 7}
    assert reply.json()["legs"] == ["upstream", "client"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_router_and_shows_in_the_status(proxy, number):
    process, _ = proxy
    [router] = psutil.Process(process.pid).children()

    process.send_signal(number)

    assert process.wait(10) == -number
    assert wait_while_alive(None, "end", lambda _: _has_ended(router), 10)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
