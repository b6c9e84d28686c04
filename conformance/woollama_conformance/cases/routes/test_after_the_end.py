"""What a provider does with its connection after the last event of a whole answer."""

from woollama_fixtures import CLOSE, RESET, STALL, says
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
