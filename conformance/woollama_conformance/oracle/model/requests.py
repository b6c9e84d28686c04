"""Judges lists, rendered patterns, embeddings and images."""

from fnmatch import fnmatchcase

from ..actions import Request
from ..data import as_json, without
from ..play.events import ANSWER, Event
from ..scenario import World
from ..traces import kinds_of, traces_in
from . import recipes
from .faults import ANSWERS, FAILURES, LISTS, MESSAGES, NO_LEAK, SERVES, Fault, Faults, unless_equal
from .state import State


def check(event: Event, state: State) -> Faults:
    action, world = event.action, event.world
    assert isinstance(action, Request)
    if action.unusual or action.area == "conversations":
        return
    pattern = action.path.split("/")[3] if action.path.endswith("/render") else None
    if action.status >= 400 or (pattern and not world.recipe(pattern)):
        yield from unless_equal(
            FAILURES, "a request that fails is seen to fail", False, event.ending == ANSWER
        )
    elif event.ending != ANSWER:
        yield Fault(SERVES, f"a valid request for {action.area} is answered", ANSWER, event.ending)
    elif pattern:
        system = recipes.rendered(world.recipe(pattern) or {}, action.body.get("variables", {}))
        expected = f"{system}\n\n{action.body.get('input', '')}".strip()
        yield from unless_equal(
            LISTS, "a pattern is rendered with its variables", expected, event.document["prompt"].strip()
        )
    elif action.reply is not None:
        yield from _relayed(action, event)
    elif action.path == "/v1/models" and state.has_woollama_config:
        yield from _models(world, [each["id"] for each in event.document["data"]])
    elif action.path == "/w1/patterns":
        listed = {each["name"]: [v["name"] for v in each["variables"]] for each in event.document["data"]}
        for name in [*world.recipes, *world.patterns]:
            used = recipes.VARIABLE.findall((world.recipe(name) or {}).get("system", ""))
            yield from unless_equal(
                LISTS,
                "each pattern is listed with its variables",
                {*used},
                name in listed and {*listed[name]},
            )


def _relayed(action: Request, event: Event) -> Faults:
    assert action.reply
    received = event.requests[0].json if event.requests else {}
    inputs = ("input", "prompt")
    sent, arrived = (traces_in([body.get(key) for key in inputs]) for body in (action.body, received))
    yield from unless_equal(
        MESSAGES, f"the provider of {action.area} gets each input, once and in order", sent, arrived
    )
    if found := set(traces_in([received, event.document])) - set(traces_in(action)):
        yield Fault(
            NO_LEAK,
            f"a request for {action.area} meets no foreign value: {kinds_of(found)}",
            [],
            sorted(found),
        )
    given = [without(each, "object", "revised_prompt") for each in action.reply["data"]]
    data = event.document["data"]
    shown = [{key: each.get(key) for key in entry} for entry, each in zip(given, data, strict=False)]
    yield from unless_equal(
        ANSWERS, f"the client gets the provider's {action.area}", given, shown + data[len(given) :]
    )


def _models(world: World, listed: list[str]) -> Faults:
    for provider, table in world.providers.items():
        if "models" not in table or "$" in as_json(table):
            continue
        found = world.catalogues.get(provider, []) if table.get("discover") else []
        patterns = table.get("model_patterns") or ["*"]
        matching = [name for name in found if any(fnmatchcase(name, each) for each in patterns)]
        expected = sorted({f"{provider}/{name}" for name in [*table["models"], *matching]})
        shown = sorted(id for id in listed if id.startswith(f"{provider}/"))
        yield from unless_equal(
            LISTS, "a provider's configured and discovered models are listed once", expected, shown
        )
    missing = [name for name in world.recipes if f"woollama/{name}" not in listed]
    yield from unless_equal(LISTS, "each recipe is listed as a model", [], missing)
