"""Configs that are drawn from the documented keys with a fixed seed. One router gets each by a reload."""

from collections import Counter
from functools import reduce
from itertools import combinations, product

from ...oracle.actions import Trial
from ...oracle.configs import CHAT, FAKES, MESSAGES, NEEDS, RESPONSES, TOOL, Files
from ...oracle.data import as_json
from ...oracle.generate import contests, spellings, trials
from ...oracle.generate.values import Values
from ...oracle.play.player import play
from .. import clause, configured, each, needs
from .setups import reloadable

pytestmark = [configured(reloadable), needs(*NEEDS)]


def holds(actions, sandbox, router):
    """Play the actions, and fail with the first fault that the oracle's model finds."""
    for action, played in zip(actions, play(actions, sandbox, router), strict=False):
        for fault in played.faults:
            details = f"It called for {as_json(fault.expected)}, and got {as_json(fault.received)}"
            raise AssertionError(f"this does not hold: {fault.words}\n{details}\n{as_json(action)}")


def values_for(name):
    values = Values(name)
    values.skip_to(1000)
    return values


@clause("FALL-14")
def test_chains_fail_at_every_place(sandbox, router):
    values = values_for("chains")

    holds([trials.of_chains(values, TOOL) for _ in range(24)], sandbox, router)


@clause("CONFIG-12")
def test_a_request_follows_the_tables(sandbox, router):
    values = values_for("settings")

    holds([trials.of_settings(values, TOOL) for _ in range(8)], sandbox, router)


@clause("CONFIG-13")
def test_the_lists_follow_the_tables(sandbox, router):
    values = values_for("lists")

    holds([trials.of_lists(values) for _ in range(12)], sandbox, router)


@clause("POOL-27")
@each("style", **{style.replace(" ", "_"): style for style in contests.STYLES})
def test_clients_contest_a_device(sandbox, router, style):
    values, met = values_for(style), Counter()

    holds([contests.contest(values, style, met) for _ in range(7)], sandbox, router)


def rivals(values, setting, dialect):
    """Yield the layers in which a weaker one meets a stronger one, in every pair of spellings."""
    in_a_config = spellings.spellings(setting, dialect)
    for weaker, stronger in combinations(range(3), 2):
        paths = [CHAT, RESPONSES, MESSAGES] if (weaker, stronger) == (1, 2) else [CHAT]
        for path, first in product(paths, in_a_config):
            for second in spellings.spellings(setting, dialect, path):
                # A router that takes zero for no value lets the weaker layer through.
                for is_falsy in [False, True] if second in spellings.FALSY else [False]:
                    layers = [{}, {}, {}]
                    layers[weaker] = spellings.written(values, first, weaker)
                    layers[stronger] = spellings.written(values, second, stronger, is_falsy)
                    yield path, layers
    # One layer may hold several spellings. The client's setting replaces them all.
    for weaker, second in product(range(2), in_a_config if len(in_a_config) > 1 else ()):
        layers = [{}, {}, spellings.written(values, second, 2)]
        layers[weaker] = reduce(
            spellings.merged, (spellings.written(values, each, weaker) for each in in_a_config)
        )
        yield CHAT, layers


@clause("LOOP-34")
@each("dialect", chat="chat", messages="messages", ollama="ollama")
def test_the_stronger_layer_wins_in_every_spelling(sandbox, router, dialect):
    values, files, requests = values_for(dialect), Files(), []
    marked = [name for name in spellings.SPELLINGS if name not in ("parallel_tool_calls", "tool_choice")]
    meetings = [meeting for setting in marked for meeting in rivals(values, setting, dialect)]
    for number, (path, (extra_body, params, own)) in enumerate(meetings):
        provider = f"p{number}" if extra_body else "plain"
        address = f"${{{FAKES}}}/{provider}/v1"
        files.providers[provider] = {"base_url": address, "dialect": dialect, "extra_body": extra_body}
        files.recipes[f"r{number}"] = {"inferencer": f"{provider}/m", "params": params}
        requests.append(trials.request(values, path, f"woollama/r{number}", own))

    holds([Trial(config=files, probes=requests)], sandbox, router)
