"""Many more generated sessions than `run` has time for."""

from ..cases import clause, configured, each
from ..cases.mcp.conftest import channel, connect
from ..cases.mcp.servers import one_server
from ..cases.mcp.sessions import check_transparency

__all__ = ["channel", "connect"]


@clause("RELAY-37")
@configured(one_server)
@each("first_seed", **{f"from_{seed}": seed for seed in range(100, 200, 20)})
def test_many_generated_sessions_go_as_they_do_directly(sandbox, connect, first_seed):
    for seed in range(first_seed, first_seed + 20):
        check_transparency(sandbox, connect, seed, length=20)
