"""What arrives together with the last event of a provider, and what follows that event."""

from woollama_fixtures import CLOSE, STALL, Fault, Gate, says
from woollama_fixtures.backend import Pause
from woollama_fixtures.quirks import Quirk

from ...routes.properties import answer_of
from .. import clause
from . import EACH_SIDE, on


@clause("FIT-44")
@on(
    EACH_SIDE,
    "sequel",
    stays=[STALL],
    closes_at_once=[CLOSE],
    writes_more=[Pause(), b'data: {"broken\n\n'],
)
def test_a_stream_is_whole_at_its_last_event(route, sequel):
    turn = says("All ", "of it.").with_quirks(Quirk("wire", lambda writes: writes.extend(sequel)))

    assert answer_of(route.play(turn, stream=True)).text == "All of it."


@clause("FIT-45")
@on(EACH_SIDE)
def test_text_that_arrives_together_with_an_error_is_not_lost(route, provider):
    route.prove()
    provider.always(says("One, ", gate := Gate(), "two, ", "three", Fault("E1")).styled(merged=True))
    reply = route.send(stream=True, wait=False)
    # Until the client has some text, the router may report the error as a status.
    reply.wait_for_text("One, ")

    gate.open()

    assert reply.wait().text_so_far == "One, two, three"
