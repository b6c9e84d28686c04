"""Fallbacks where the first attempt may have done more than answer."""

from woollama_fixtures import refuses, says

from ...oracle.configs import FAKES, NEEDS, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs
from ..daemon.setups import reloadable
from ..messages import HI

pytestmark = [configured(reloadable), needs(*NEEDS)]

# The fake provider never connects to a server that a request names.
SERVER = "https://tools.invalid/mcp"
HEADERS = {"anthropic-version": "2023-06-01", "anthropic-beta": "mcp-client-2025-04-04"}
WITH_A_SERVER = {
    "responses": {
        "input": "hi",
        "store": False,
        "tools": [{"type": "mcp", "server_label": "s", "server_url": SERVER}],
    },
    "messages": {
        "messages": HI,
        "max_tokens": 9,
        "mcp_servers": [{"type": "url", "name": "s", "url": SERVER}],
    },
}


@clause("FALL-14")
@each("dialect", responses="responses", messages="messages")
def test_a_provider_that_may_have_run_a_tool_is_not_replaced(sandbox, router, provider, dialect):
    table = {"base_url": f"${{{FAKES}}}/a/v1", "dialect": dialect, "fallbacks": {"m": ["a/other"]}}
    stage_of(sandbox).lend(Files({"a": table}), router)

    def status_after(failure):
        provider.always(
            lambda request: refuses(failure, "no") if request.json["model"] == "m" else says("ok")
        )
        body = {"model": "a/m", **WITH_A_SERVER[dialect]}
        return router.post(f"/v1/{dialect}", body, headers=HEADERS).status

    assert [status_after(each) for each in (429, 503, 529)] == [200] * 3, "a plain refusal ran no tool"
    assert [status_after(each) for each in (500, 502)] == [424] * 2, "any other failure may have run one"


@clause("FALL-14")
def test_a_recipe_on_claude_code_may_fall_back(sandbox, router, provider):
    provider.always(says("ok"))
    # The sandbox's `claude` fails at once.
    recipes = {"r": {"inferencer": "claude-code/haiku", "fallbacks": ["groq/m"]}}
    stage_of(sandbox).lend(Files(recipes=recipes), router)

    assert router.chat("woollama/r").text == "ok"
