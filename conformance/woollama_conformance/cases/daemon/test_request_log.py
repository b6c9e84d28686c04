"""The line that each request writes to the log, on every route and for every way to end."""

import re
import time

from woollama_fixtures import Fault, Gate, says
from woollama_fixtures.provider import succeeds

from .. import clause, each, needs
from ..messages import HI
from ..streams import SILENCE
from .paths import asking

pytestmark = needs("client.responses", "client.messages", "client.embeddings", "client.images")


def lines_with(router, word):
    return re.findall(f".*{re.escape(word)}.*\n", "".join(router.process.written_in_case()))


def line_with(router, word):
    return router.journal.wait_for(f"a line in the log with {word}", lambda: lines_with(router, word))[0]


@clause("CONFIG-17")
@each("ending", answered="", disconnected="hang-up")
def test_every_route_logs_its_model_and_its_ending(router, provider, ending):
    provider.always(SILENCE if ending else succeeds)

    for number, (path, body) in enumerate(asking("", streams=True)):
        model = f"fake/logged-{number}-{len(ending)}"
        reply = router.post(path, body | {"model": model}, wait=not ending)
        if ending:
            provider.wait_for_requests(number + 1)
            reply.disconnect()
        line = line_with(router, model)

        assert path in line, "the line has the route"
        assert re.findall("hang-up|error", line) == ([ending] if ending else []), "it says how it ended"
        assert ending or re.search(r"\b200\b", line), "it has the status"
        assert len(lines_with(router, model)) == 1, "there is one line"
    router.journal.wait_for(
        "each abandoned request to end",
        lambda: not ending or all(each.disconnected for each in provider.requests),
    )


@clause("CONFIG-17")
def test_every_stream_logs_its_error_and_its_whole_time(router, provider):
    gate, streams = Gate(), [each for each in asking("", streams=True) if each[1].get("stream")]
    provider.always(says("~", gate, Fault("no")))
    models = [f"fake/broken-{number}" for number in range(len(streams))]
    for model, (path, body) in zip(models, streams, strict=True):
        reply = router.post(path, body | {"model": model}, wait=False)
        reply.wait_until("the first text", lambda reply=reply: b"~" in reply.received)

    began = time.monotonic()
    for _ in range(10):  # These requests let time pass while the streams are open.
        router.models()
    held = int((time.monotonic() - began) * 1000)
    gate.open()

    for line in (line_with(router, model) for model in models):
        assert {"200", "upstream_error"} <= set(re.findall(r"\w+", line)), "it has the status and the error"
        assert int(re.findall(r"(\d+)(?:\.\d+)? ?ms\b", line)[0]) >= held - 1, "the time covers the stream"


@clause("CONFIG-17")
def test_a_request_that_reaches_no_model_is_logged(sandbox, router):
    count = {"model": "fake/counted", "messages": HI}
    replies = {
        "/v1/unknown": router.get("/v1/unknown"),
        "/v1/from-a-page": router.get("/v1/from-a-page", headers={"origin": "https://other.invalid"}),
        "/v1/in-brotli": router.post("/v1/in-brotli", {}, headers={"content-encoding": "br"}),
        "/v1/on-the-socket": sandbox.over_the_socket(router).get("/v1/on-the-socket"),
        "fake/counted": router.post("/v1/messages/count_tokens", count),
        "nowhere/refused": router.chat("nowhere/refused"),
        "fake/mistyped": router.chat("fake/mistyped", stream="yes"),
    }

    for word, reply in replies.items():
        assert re.search(rf"\b{reply.status}\b", line_with(router, word)), "its line has the status"
