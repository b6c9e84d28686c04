"""Servers that die again and again, go away, or refuse every client."""

from woollama_fixtures.toolbox import DIE, Tool, Toolbox

from ...target import Config
from .. import clause, configured
from . import health_of, tools_of

BASICS = {
    "USER": "u",
    "LOGNAME": "l",
    "SHELL": "/bin/sh",
    "TERM": "dumb",
    "TZ": "UTC",
    "LANGUAGE": "en",
    "LC_TIME": "C",
}


def failing_later(sandbox):
    toolbox, tools = sandbox.fake(Toolbox), [Tool("t")]
    return Config(
        servers={
            "phoenix": toolbox.serve("phoenix", tools, expendable=True),
            "flooding": toolbox.serve("flooding", tools, "http", replies="json", expendable=True),
            "leaving": toolbox.serve("leaving", tools, "http", replies="json", expendable=True),
            "forbidding": {"url": f"{sandbox.outside.url}/mcp"},
        },
        env=BASICS,
    )


pytestmark = configured(failing_later)


@clause("MCPX-17")
def test_a_server_that_worked_is_back_for_the_next_call(mcp, toolbox):
    toolbox.script("phoenix.t", *[DIE, "back"] * 3)

    assert [mcp.call("phoenix.t").ending for _ in range(6)] == ["failure", "success"] * 3


@clause("MCPX-27")
def test_an_absurdly_long_reply_over_http_costs_at_most_its_call(mcp, toolbox):
    toolbox.script("flooding.t", "x" * (33 << 20))

    reply = mcp.call("flooding.t")

    if not reply.failed:
        assert len(reply.text) == 33 << 20
    mcp.until("the server to answer again", lambda: not mcp.call("flooding.t").failed)


@clause("MCPX-16")
def test_a_server_that_went_away_stops_looking_healthy(router, mcp, toolbox):
    mcp.tool("leaving.t")

    toolbox.http["leaving"].close()

    assert mcp.call("leaving.t").ending == "failure"
    mcp.until("another health", lambda: health_of(router, "leaving")["health"] != "connected")
    assert (tools_of(router, "leaving"), health_of(router, "leaving")["tools"]) == ([], 0), "it has no tools"


@clause("MCPX-16")
def test_a_server_that_lets_nobody_in_shows_its_status(router, mcp):
    mcp.until(
        "the cause of the failure", lambda: "403" in health_of(router, "forbidding").get("last_error", "")
    )


@clause("MCPX-18")
def test_a_server_gets_the_basics_of_the_environment(mcp, toolbox):
    mcp.tool("phoenix.t")
    names = [*BASICS, "HOME", "PATH", "LANG", "TMPDIR", "HTTPS_PROXY", "http_proxy", "no_proxy"]

    given = toolbox.launches("phoenix")[0].env

    assert [name for name in names if name not in given] == [], "no variable is missing"
