"""The real clients on a scripted provider, and the offline replay held to them."""

from contextlib import closing

from woollama_fixtures.prompts import without_nulls

from ..cases import clause
from ..cases.clients import for_each_client, prepare, replay
from ..real_clients import captures
from ..real_clients.readers import READERS
from .tap import Tap, converse

pytest_generate_tests = for_each_client

# A client takes seconds to start, so the second case uses what the first has seen.
seen = {}


def fails(play, *arguments):
    try:
        play(*arguments)
    except AssertionError:
        return True
    return False


def run_the_real_client(sandbox, router, route, client):
    with closing(Tap(router, sandbox.folder)) as tap:
        seen[route, client] = True, tap.exchanges
        converse(sandbox, tap, router.model(route.provider), client)
        seen[route, client] = False, tap.exchanges


def without_empty_fields(value):
    """Clients differ from release to release in whether they write a null."""
    if isinstance(value, dict):
        return {name: without_empty_fields(each) for name, each in without_nulls(value).items() if each != []}
    return list(map(without_empty_fields, value)) if isinstance(value, list) else value


@clause("CLIENT-3")
def test_the_real_client_finishes_two_turns(sandbox, router, route, client):
    run_the_real_client(sandbox, router, route.route, client)


@clause("CLIENT-4")
def test_the_replay_agrees_with_the_real_client(sandbox, router, provider, route, client):
    if (route.route, client) not in seen:
        fails(run_the_real_client, sandbox, router, route.route, client)
    really_fails, exchanges = seen[route.route, client]
    provider.reset()
    prepare(provider, client)

    replay_fails = fails(replay, client, router, provider, router.model(route.route.provider))

    assert replay_fails == really_fails, "the replay fails exactly if the real client does"
    if not really_fails:
        *earlier, (last, _) = exchanges
        capture = captures.load(client)
        assert sorted(last.json) == sorted({*capture.bodies[-1], "tools"}), "the capture has the same fields"
        echoes = [READERS[client](reply).echo_at(2) for _, reply in earlier]
        assert without_empty_fields(captures.echoes_in(last.json)) == without_empty_fields(echoes), (
            "the client sends the replies back as its reader says"
        )
