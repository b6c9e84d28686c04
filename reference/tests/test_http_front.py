"""What every request passes before its route: the guard, the limits, decompression, and 404 or 405."""

import asyncio
import gzip

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import Response

from woollama_reference.config import ConfigError, Settings
from woollama_reference.errors import InferenceError
from woollama_reference.surfaces.http import intake
from woollama_reference.surfaces.http.app import application
from woollama_reference.surfaces.http.bodies import MAX_BODY_BYTES
from woollama_reference.surfaces.http.compression import MAX_FRAMES, Decompressor, zstd
from woollama_reference.surfaces.http.endpoint import route

COMPRESS = {"gzip": gzip.compress, "zstd": zstd.compress}
each_coding = pytest.mark.parametrize("coding", COMPRESS)


async def echo(request, body):
    return Response(body)


def client_of(handler=echo, **environ):
    routes = [route("POST", "/v1/echo", handler), route("DELETE", "/v1/echo", handler)]
    transport = httpx.ASGITransport(application(routes, Settings.from_env(environ)))
    return httpx.AsyncClient(transport=transport, base_url="http://localhost:1")


def ask(method="POST", path="/v1/echo", environ=None, **options):
    return asyncio.run(client_of(**environ or {}).request(method, path, **options))


@each_coding
@settings(derandomize=True, deadline=None, max_examples=30)
@given(frames=st.lists(st.binary(), min_size=1, max_size=3), step=st.integers(1, 50))
def test_a_body_decompresses_wherever_it_is_cut(coding, frames, step):
    data, decompressor = b"".join(map(COMPRESS[coding], frames)), Decompressor(coding)
    pieces = [decompressor.feed(data[at : at + step], False) for at in range(0, len(data), step)]
    assert b"".join(pieces) + decompressor.feed(b"", True) == b"".join(frames)


@each_coding
def test_a_broken_or_endless_compressed_body_is_refused(coding):
    compress = COMPRESS[coding]
    bodies = {
        "over the limit": compress(bytes(MAX_BODY_BYTES // 8)) * 100,
        "ends too early": compress(b"body")[:-1],
        "cannot be read": compress(b"body") + b"rubbish",
        "frames": compress(b"") * (MAX_FRAMES + 1),
    }
    for words, body in bodies.items():
        with pytest.raises(InferenceError, match=words):
            Decompressor(coding).feed(body, True)


def test_another_coding_gets_415_with_the_known_ones():
    reply = ask(content=b"x", headers={"content-encoding": "br"})
    assert (reply.status_code, reply.headers["accept-encoding"]) == (415, "gzip, zstd")


def test_large_bodies_are_refused_first_and_the_allowance_comes_back(monkeypatch):
    large = bytes(2 * intake.LARGE_BODY_BYTES)
    monkeypatch.setattr(intake, "MAX_OPEN_BYTES_FOR_LARGE", len(large) * 3 // 2)
    monkeypatch.setattr(intake, "MAX_OPEN_BYTES", len(large) + 2 * intake.REQUEST_OVERHEAD_BYTES + 9)

    async def run():
        arrived, released = asyncio.Queue(), asyncio.Event()

        async def hold(request, body):
            arrived.put_nowait(None)
            await released.wait()
            return Response()

        client, held, refused = client_of(hold), [], []
        for body in large, b"small":
            held.append(asyncio.create_task(client.post("/v1/echo", content=body)))
            await arrived.get()
            refused.append(await client.post("/v1/echo", content=body))
        released.set()
        return refused, [*await asyncio.gather(*held), await client.post("/v1/echo", content=large)]

    refused, served = asyncio.run(asyncio.wait_for(run(), 20))

    assert [(reply.status_code, reply.headers["retry-after"]) for reply in refused] == [(503, "2")] * 2
    assert [reply.status_code for reply in served] == [200] * 3


def test_a_loaded_history_counts_like_a_body(monkeypatch):
    monkeypatch.setattr(intake, "MAX_OPEN_BYTES_FOR_LARGE", 3 * intake.LARGE_BODY_BYTES)

    async def load(request, body):
        intake.count_loaded(request, ["x" * intake.LARGE_BODY_BYTES] * int(body))
        return Response()

    async def run():
        client = client_of(load)
        return [(await client.post("/v1/echo", content=size)).status_code for size in ("2", "4", "2")]

    assert asyncio.run(run()) == [200, 503, 200]


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("https://chat.example", 200),
        ("https://a.b.example", 200),
        ("http://localhost:5173", 200),
        ("vscode-webview://1a2b", 200),
        ("https://chat.example.evil", 403),
        ("https://chat-example", 403),
        ("https://ab.example", 403),
        ("http://127.0.0.1:5173", 403),
        ("null", 403),
    ],
)
def test_only_a_listed_origin_passes_a_preflight(origin, status):
    listed = "https://Chat.example/, https://*.b.example,http://localhost:* vscode-webview://*"
    headers = {"origin": origin, "access-control-request-method": "POST"}
    assert ask("OPTIONS", environ={"WOOLLAMA_ORIGINS": listed}, headers=headers).status_code == status


@pytest.mark.parametrize(
    "listed", ["*", "https://*", "http://*:*", "null", "chat.example", "http://localhost*"]
)
def test_origins_that_would_admit_a_stranger_stop_the_router(listed):
    with pytest.raises(ConfigError, match="WOOLLAMA_ORIGINS"):
        Settings.from_env({"WOOLLAMA_ORIGINS": listed})


@pytest.mark.parametrize(
    ("path", "blames_base_url"),
    [("/echo", True), ("/v1/v1/echo", True), ("/api/v1/echo", True), ("/v1/other", False), ("/", False)],
)
def test_a_404_blames_the_base_url_only_if_that_is_the_cause(path, blames_base_url):
    reply = ask(path=path)
    assert reply.status_code == 404
    assert ("base URL" in reply.text) == blames_base_url


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://localhost:11434"),
        ("0.0.0.0", "http://localhost:11434"),
        (":9000", "http://localhost:9000"),
        ("http://[::1]:9000/", "http://[::1]:9000"),
        ("gpu-box:9000", "http://localhost:11434"),
    ],
)
def test_ollama_host_is_followed_only_on_this_machine(host, url):
    assert Settings.from_env({"OLLAMA_HOST": host}).ollama_url == url
