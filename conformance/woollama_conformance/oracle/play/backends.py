"""Prepares the store and the executors for one action."""

from .. import backend_quirks
from ..actions import Ask, Request
from .events import Event
from .stage import Stage


def prepare(action: Ask | Request, event: Event, stage: Stage) -> None:
    if stage.store:
        stage.store.failing |= action.store_fails  # type: ignore[arg-type]
        stage.store.quirks |= {quirk for quirk in backend_quirks.OF_A_STORE if quirk in action.quirks}
    if stage.agents:
        backend_quirks.set_up_the_service(stage.agents, action.quirks)
    if isinstance(action, Ask):
        _script_an_executor(action, event, stage)


def _script_an_executor(action: Ask, event: Event, stage: Stage) -> None:
    model = action.inferencer or (event.world.recipe(action.recipe) or {}).get("inferencer") or action.model
    executors = {"claude-code": stage.claude, "claude-agent": stage.agents}
    if executor := executors.get(str(model).partition("/")[0]):
        first, *others = action.answers or action.script
        turns = [first.as_turn(event.gates_at("provider")), *(each.as_turn() for each in others)]
        executor.script(*backend_quirks.with_quirks(turns, action.quirks), action.script[-1].as_turn())
