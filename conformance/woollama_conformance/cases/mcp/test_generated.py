"""Generated sessions, played on the server directly and through the gateway."""

from .. import clause, configured, each
from .servers import one_server
from .sessions import check_transparency

pytestmark = configured(one_server)


@clause("RELAY-37")
@each("seed", **{f"seed_{seed}": seed for seed in range(1, 5)})
def test_a_session_goes_as_it_does_directly(sandbox, connect, seed):
    check_transparency(sandbox, connect, seed, length=20)
