"""How many copies of the CLI run, and what they inherit."""

from woollama_fixtures import CLOSE, says

from .. import clause, configured
from ..conversations.test_takeover import INHERITED, with_an_earlier_state
from . import MODEL

pytestmark = configured(with_an_earlier_state)


@clause("CLAUDE-40")
def test_requests_beyond_the_limit_wait_for_their_turn(router, sandbox, claude):
    claude.script(says(CLOSE), says("a1"), says("a1"))
    assert router.respond(MODEL, store=True).ending == "failure", "a run that crashes gives up its place"
    sandbox.journal.clear()

    replies = [router.respond(MODEL, store=True, wait=False) for _ in range(2)]

    assert [reply.text for reply in replies] == ["a1", "a1"]
    marks = {"(runs it with": "start", '{"type": "result"': "end"}
    texts = [entry.text for entry in sandbox.journal.entries]
    order = [word for text in texts for mark, word in marks.items() if text.startswith(mark)]
    assert order == ["start", "end", "start", "end"]


@clause("CLAUDE-41")
def test_the_cli_inherits_the_locale_and_the_proxies(router, claude):
    claude.script(says("a1"))

    router.respond(MODEL, store=True)

    assert {name: claude.run.env.get(name) for name in INHERITED} == INHERITED
