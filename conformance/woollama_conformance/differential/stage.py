"""A step as the bytes of a request and the scripts of the fakes."""

from itertools import takewhile
from typing import Any

from woollama_fixtures import Thought, call, says
from woollama_fixtures.http import Request
from woollama_fixtures.provider import Answer as Scripted
from woollama_fixtures.store import Store
from woollama_fixtures.toolbox import Toolbox

from ..target import Config, Sandbox, recipe
from .scenario import Answer, Call, Step
from .vocabulary import HISTORIES, INSTEAD, MIDWAY, MISTAKES, RESULTS, ROOMY, STYLES, Json

ALLOWED = ("box.echo", "box.ping")
SYSTEM = "Be brief."
IMAGE = "data:image/png;base64,QUJD"
FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}}}


def everything(sandbox: Sandbox) -> Config:
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        recipes={"handy": recipe(tools=ALLOWED, system=SYSTEM)},
        store={"type": "http", "url": sandbox.fake(Store).url},
    )


def script(sandbox: Sandbox, step: Step) -> None:
    """The model picks its turn by the request, so a router that retries hears the same again."""

    def answer(request: Request) -> Scripted:
        since_prompt = takewhile(lambda message: message["role"] != "user", request.json["messages"][::-1])
        number = sum(message["role"] == "assistant" for message in since_prompt)
        return _turn(step.turns[number] if number < len(step.turns) else Answer())

    sandbox.provider.always(answer)
    for tool in ALLOWED if step.result else ():
        sandbox.fake(Toolbox).script(tool, *[RESULTS[step.result][0]] * len(step.run_calls))


def _turn(answer: Answer) -> Scripted:
    if answer.fails in INSTEAD:
        return INSTEAD[answer.fails]
    thoughts = [Thought(answer.thought)] if answer.thought else []
    calls = [
        call(each.tool, fragments=_fragments(each), id=None if each.without_id else "")
        for each in answer.calls
    ]
    ending = [MIDWAY[answer.fails]] if answer.fails else []
    style = {key: value for name in answer.style for key, value in STYLES[name].items()}
    return says(*thoughts, *answer.deltas, *calls, *ending, finish=answer.finish).styled(**style)


def _fragments(call: Call) -> list[str]:
    text = call.arguments
    return [text[:1], text[1:-3], text[max(1, len(text) - 3) :]] if call.in_pieces else [text]


def messages(step: Step) -> list[Json]:
    parts = [{"type": "text", "text": step.prompt}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    earlier = [message for name in step.history for message in HISTORIES[name]]
    return [*earlier, {"role": "user", "content": parts if step.image else step.prompt}]


def settings(step: Step) -> Json:
    """The step's own fields, and those that its kind of request implies."""
    implied = dict(ROOMY) if step.do == "ollama" else {}
    if step.turns[0].calls and not step.loops:
        flat = step.do in ("respond", "turn")
        implied["tools"] = [{"type": "function", **(FUNCTION if flat else {"function": FUNCTION})}]
    return implied | step.fields


def body(step: Step) -> Json:
    if step.do in ("respond", "turn"):
        content: Json = {
            "input": list(map(_item, messages(step))) if step.history or step.image else step.prompt
        }
    else:
        content = {"messages": messages(step)}
        content |= {"stream_options": {"include_usage": True}} if step.stream and step.usage else {}
    streaming = {"stream": True} if step.stream else {}
    return {
        "model": step.model_id,
        **content,
        **streaming,
        **settings(step),
        **MISTAKES.get(step.mistake, {}),
    }


def _item(message: Json) -> Any:
    """A chat message as the Responses API spells it."""
    match message:
        case {"tool_calls": [{"id": id, "function": function}]}:
            return {"type": "function_call", "call_id": id, **function}
        case {"tool_call_id": id, "content": output}:
            return {"type": "function_call_output", "call_id": id, "output": output}
        case {"content": [{"text": text}, _]}:
            image = {"type": "input_image", "image_url": IMAGE, "detail": "auto"}
            return {"role": "user", "content": [{"type": "input_text", "text": text}, image]}
    return message
