"""What a scenario's own script calls for, which tells who is wrong when two routers differ."""

from . import project, stage
from .scenario import Observation, Step, Steps
from .vocabulary import ANSWER, COMPLAINT, FAILURE, REFUSAL, REFUSALS, RESULTS

TOKENS = (7, 3, 10)
"""The scripted model's count for each turn."""


def expect(steps: Steps) -> list[Observation]:
    threads: dict[str, list[str] | None] = {}
    return [_conversation(step, threads) if step.area == "conversations" else _alone(step) for step in steps]


def _conversation(step: Step, threads: dict[str, list[str] | None]) -> Observation:
    """`threads` holds what was said in each, and None for one that was deleted."""
    said, keyed = threads.get(step.thread), step.thread == "keyed"
    may_begin = step.do == "create" or (step.do == "turn" and (keyed or step.thread not in threads))
    if said is None and not may_begin:
        return {"outcome": REFUSAL}
    match step.do:
        case "items":
            return {"outcome": ANSWER, "items": said}
        case "delete":
            threads[step.thread] = None
        case "create":
            threads[step.thread] = said if keyed and said else []
        case "turn":
            if (seen := _inference(step, said or []))["outcome"] == ANSWER:
                answer = project.lines([{"role": "assistant", "content": seen["text"]}])
                threads[step.thread] = project.answered(seen["messages"] + answer)
            return seen
    return {"outcome": ANSWER}


def _alone(step: Step) -> Observation:
    if step.do != "mcp call":
        return _inference(step, [])
    if (shown := project.shown_result(step, step.call)) == [COMPLAINT]:
        return {"outcome": FAILURE, "error message": COMPLAINT} | _tools(step)
    given = (
        RESULTS[step.result][0] if step.result else {"content": [{"type": "text", "text": "".join(shown)}]}
    )
    assert isinstance(given, dict)
    return {"outcome": ANSWER, "result": project.result(given)} | _tools(step)


def _inference(step: Step, remembered: list[str]) -> Observation:
    if step.mistake:
        return {"outcome": REFUSAL}
    last, settings = step.turns[-1], stage.settings(step)
    system = [f"system: {stage.SYSTEM}"] if step.loops else []
    asked = {
        "model": "m",
        "messages": [*system, *remembered, *project.lines(stage.messages(step))],
        "settings": {name: project.setting(name, settings) for name in settings},
    }
    if last.fails:
        return asked | {
            "outcome": FAILURE,
            "status": project.status(REFUSALS.get(last.fails, 500)),
            "error message": COMPLAINT,
        }
    answer = {
        "outcome": ANSWER,
        "text": "".join(last.deltas),
        "finish": _finish(step),
        "calls": [[call.tool, call.parsed] for call in last.calls],
        "usage": [count * len(step.turns) for count in TOKENS],
        "reasoning": last.thought,
    }
    return asked | answer | _tools(step)


def _tools(step: Step) -> Observation:
    runnable = [call for call in step.run_calls if call.tool in stage.ALLOWED and call.parsed is not None]
    return {
        "tool runs": project.in_any_order(
            [(call.tool.removeprefix("box."), call.parsed) for call in runnable]
        ),
        "tool results": [" … ".join(project.shown_result(step, call)) for call in step.run_calls],
    }


def _finish(step: Step) -> str:
    last = step.turns[-1]
    if step.do in ("respond", "turn"):
        return "incomplete" if last.finish in ("length", "content_filter") else "completed"
    return last.finish or ("tool_calls" if last.calls else "stop")
