"""What arrives together with the last event of a provider, and what follows that event."""

from woollama_fixtures import CLOSE, RESET, STALL, Fault, says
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
    closes_later=[Pause(), CLOSE],
    resets=[Pause(), RESET],
    writes_more=[Pause(), b'data: {"broken\n\n'],
)
def test_a_stream_is_whole_at_its_last_event(route, sequel):
    turn = says("All ", "of it.").with_quirks(Quirk("wire", lambda writes: writes.extend(sequel)))

    outcome = answer_of(route.play(turn, stream=True))

    assert (outcome.text, outcome.finishes) == ("All of it.", ["stop"])


@clause("FIT-45")
@on(EACH_SIDE)
def test_text_that_arrives_together_with_an_error_is_not_lost(route, provider):
    route.prove()
    provider.always(says("One, ", "two, ", "three", Fault("E1")).styled(merged=True))

    reply = route.send(stream=True)

    assert reply.result.failed, "the client sees the failure"
    if reply.status == 200:
        assert reply.text_so_far == "One, two, three"
