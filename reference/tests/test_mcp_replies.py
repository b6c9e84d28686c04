import asyncio

from starlette.responses import Response

from woollama_reference.surfaces.mcp import replies

SCOPE = {"type": "http", "headers": [(b"mcp-session-id", b"1"), (b"accept", b"text/event-stream")]}


def test_a_slow_json_reply_becomes_a_stream_that_pings(monkeypatch):
    monkeypatch.setattr(replies, "PING_SECONDS", 0)
    sent, pinged = [], asyncio.Event()

    async def slow(scope, receive, send):
        await pinged.wait()
        await Response(b'{"id":1}', media_type="application/json")(scope, receive, send)

    async def send(message):
        sent.append(message)
        if "body" in message:
            pinged.set()

    asyncio.run(replies.reply(slow, b"{}", SCOPE, None, send))

    start, *pings, last = sent
    assert dict(start["headers"])[b"content-type"] == b"text/event-stream"
    assert {ping["body"] for ping in pings} == {b": ping\n\n"}
    assert last == {"type": "http.response.body", "body": b'data: {"id":1}\n\n'}
