import asyncio

import pytest

from woollama_reference import effects
from woollama_reference.errors import InferenceError
from woollama_reference.surfaces.http.replies import EventStream


def sent(chunks, on_send=lambda message: None, keep_alive=None):
    messages = []

    async def send(message):
        messages.append(message)
        on_send(message)

    async def main():
        effects.watch()
        async with asyncio.timeout(10):
            await EventStream(chunks())({"keep_alive": keep_alive}, None, send)

    asyncio.run(main())
    return messages[0]["status"], b"".join(message["body"] for message in messages[1:])


def test_a_quiet_stream_gets_keep_alives_before_and_after_its_first_chunk():
    kept_alive = asyncio.Event()

    async def chunks():
        for chunk in b"a", b"b":
            await kept_alive.wait()
            kept_alive.clear()
            yield chunk

    status, body = sent(
        chunks, lambda message: b"keep" in message.get("body", b"") and kept_alive.set(), 0.01
    )

    assert status == 200
    assert [part for part in body.split(b": keep-alive\n\n") if part] == [b"a", b"b"]
    assert body.startswith(b":")


def test_chunks_keep_their_order_and_a_burst_goes_together_whether_or_not_a_pause_came_before():
    bodies = []

    async def chunks():
        for burst in b"abc", b"d", b"efgh":
            for letter in burst:
                yield bytes([letter])
            await asyncio.sleep(0.01)

    assert sent(chunks, lambda message: bodies.append(message.get("body")))[1] == b"abcdefgh"
    assert b"abc" in bodies
    assert b"d" in bodies


def test_a_failure_before_the_first_chunk_is_left_to_become_a_status():
    async def chunks():
        raise InferenceError("not_found", "no")
        yield

    with pytest.raises(InferenceError):
        sent(chunks)


def test_an_effect_in_a_child_task_makes_a_later_failure_final():
    async def tool():
        effects.record()

    async def chunks():
        yield b"a"
        await asyncio.create_task(tool())
        raise InferenceError("upstream_error", "busy")

    assert b'"type":"failed_after_effect"' in sent(chunks)[1]
