"""What the client and the backends saw, less all that correct routers may do differently."""

import json
from itertools import pairwise
from typing import Any

from woollama_fixtures.http import Request

from ..client import ChatReply, Reply, ResponseReply
from ..client.mcp import Exchange
from . import stage
from .scenario import Call, Observation, Step
from .vocabulary import ANSWER, COMPLAINT, FAILURE, REFUSAL, REFUSALS, RESULTS, Json

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


def of_reply(step: Step, reply: ChatReply | ResponseReply, reached_model: bool) -> Observation:
    """Nothing at all, if the router took a way out that the contract allows."""
    if reply.rejects(*_optional(step)) or (reply.failed and _may_give_up(step)):
        return {}
    if reply.status in range(400, 500) and not reached_model:
        return {"outcome": REFUSAL}
    if reply.failed and step.turns[0].fails in REFUSALS:
        told: Observation = {"outcome": FAILURE, "error message": holding(reply.failure, [COMPLAINT])}
        # A response's stream may have begun before the model is asked.
        begun = step.stream and isinstance(reply, ResponseReply)
        return told if begun else told | {"status": status(reply.status)}
    # How any other failure is signalled, and how much text came before it, is the router's choice.
    if reply.failed:
        return {"outcome": FAILURE}
    finish = reply.finish if isinstance(reply, ChatReply) else reply.outcome
    if not finish:
        return {"outcome": "neither an error nor an ending"}
    seen: Observation = {"outcome": ANSWER, "text": final_text(step, reply.text)}
    # The rest of a turn's reply is that of any response.
    if step.do == "turn":
        return seen
    seen |= {"finish": finish, "calls": [[call.name, call.arguments] for call in reply.calls]}
    if step.usage or not step.stream:
        seen["usage"] = reply.usage and list(reply.usage)
    if len(step.turns) == 1:
        seen["reasoning"] = reply.reasoning
    return seen


def status(code: int) -> int | str:
    return "5xx" if code >= 500 else code


def _optional(step: Step) -> list[str]:
    """What a router may refuse by name."""
    if step.area == "chat" or step.mistake:
        return []
    parts = {
        "image": step.image,
        "function_call": "tool use" in step.history,
        "num_ctx": "options" in step.fields,
    }
    return [*stage.settings(step), *filter(parts.get, parts)]


def _may_give_up(step: Step) -> bool:
    return any(call.parsed is None for call in step.run_calls)


def of_status(reply: Reply) -> Observation:
    return {"outcome": {2: ANSWER, 4: REFUSAL}.get(reply.status // 100, FAILURE)}


def of_items(reply: Reply) -> Observation:
    if reply.status >= 300:
        return of_status(reply)
    messages = [item for item in reply.json["data"] if item["type"] == "message"]
    return {"outcome": ANSWER, "items": answered(lines(messages))}


def of_mcp_chat(step: Step, reply: Exchange) -> Observation:
    if reply.failed:
        return {} if _may_give_up(step) else {"outcome": FAILURE}
    return {"outcome": ANSWER, "text": final_text(step, reply.result["structuredContent"]["result"])}


def of_tool_result(step: Step, reply: Exchange) -> Observation:
    if reply.failed:
        return {"outcome": FAILURE, "error message": holding(reply.text, [COMPLAINT])}
    return {"outcome": ANSWER, "result": result(reply.result)}


def result(whole: Json) -> list[Any]:
    blocks = [
        {key: block[key] for key in block if key != "_meta" and block[key] is not None}
        for block in whole["content"]
    ]
    return [*blocks, *filter(None, [whole.get("structuredContent")])]


def final_text(step: Step, text: str) -> str:
    """What the model said on its way to the answer may be shown or not, and joined in any way."""
    last = "".join(step.turns[-1].deltas)
    return last if any(turn.text for turn in step.turns[:-1]) and text.endswith(last) else text


def holding(text: str, wanted: list[str]) -> str:
    """Wording is free, so a text that holds what it must is reduced to that."""
    return " … ".join(wanted) if all(part in text for part in wanted) else text


def of_requests(step: Step, requests: list[Request]) -> Observation:
    if not requests:
        return dict.fromkeys(["model", "messages", "settings"])
    first, instructions = requests[0], step.fields.get("instructions", "")
    seen = {
        "model": first.json.get("model"),
        "messages": lines(first.json.get("messages") or [], instructions),
        "settings": {name: setting(name, _effective(first)) for name in stage.settings(step)},
    }
    if step.do == "turn":
        seen["messages"] = answered(seen["messages"][:-1]) + seen["messages"][-1:]
    if instructions:
        system = [_text(m) for m in first.json["messages"] if m["role"] in ("system", "developer")]
        seen["settings"]["instructions"] = instructions if instructions in "".join(system) else None
    return seen


def _effective(request: Request) -> Json:
    """Ollama reads sampling settings only inside `options`, and `options` only on its own route."""
    if not request.path.endswith("/api/chat"):
        return {name: value for name, value in request.json.items() if name != "options"}
    read = {name: request.json.get(name) for name in ("options", "tools", "keep_alive", "think")}
    shape = {"response_format": {"type": "json_object"}} if request.json.get("format") == "json" else {}
    return (read["options"] or {}) | read | shape


def setting(name: str, fields: Json) -> Any:
    """Its value, in one spelling for every API."""
    match name, fields.get(name):
        case _ if name in LIMITS:
            return next((fields[limit] for limit in LIMITS if fields.get(limit) is not None), None)
        case "stop", str(stop):
            return [stop]
        case "options", dict(options):
            return {"num_ctx": options.get("num_ctx")}
        case "tools", list(tools):
            return [tool.get("function", tool).get("name") for tool in tools]
    return fields.get(name)


def lines(messages: list[Json], instructions: str = "") -> list[str]:
    """Messages in one spelling for every API. Where instructions go among them is free."""
    found = []
    for message in messages:
        role, text = message["role"].replace("developer", "system"), _text(message)
        text = text.replace(instructions, "").strip() if role == "system" and instructions else text
        parts = message["content"] if isinstance(message.get("content"), list) else []
        images = [*(message.get("images") or []), *(part for part in parts if "image" in part["type"])]
        text += "[image]" * len(images)
        text += "".join(f"[call {call['function']['name']}]" for call in message.get("tool_calls") or [])
        found += [f"{role}: {text}"] if text else []
    return found


def answered(said: list[str]) -> list[str]:
    """Whether a conversation keeps a prompt that got no answer is free."""
    pairs = pairwise([*said, "user: "])
    return [line for line, then in pairs if not (line.startswith("user: ") and then.startswith("user: "))]


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def shown_result(step: Step, call: Call) -> list[str]:
    """What the model must be told of a call. A refusal may be worded in any way."""
    if call.tool not in stage.ALLOWED or call.parsed is None:
        return []
    if step.result:
        return RESULTS[step.result][1]
    return ["pong" if call.tool == "box.ping" else json.dumps(call.parsed, ensure_ascii=False)]


def of_tools(step: Step, runs: list[tuple[str, Any]], requests: list[Request]) -> Observation:
    """Results are matched to calls by id, as the model would."""
    seen = {"tool runs": in_any_order(runs)}
    if not requests:
        return seen
    messages = requests[-1].json["messages"]
    own = messages[max((n for n, m in enumerate(messages) if m["role"] == "user"), default=0) :]
    ids = [call.get("id") for message in own for call in message.get("tool_calls") or []]
    results = {m.get("tool_call_id"): _text(m) for m in own if m["role"] == "tool"}
    shown = [
        holding(results[id], shown_result(step, call)) if id in results else None
        for id, call in zip(ids, step.run_calls, strict=False)
    ]
    return seen | {"tool results": shown}


def in_any_order(runs: list[tuple[str, Any]]) -> list[str]:
    return sorted(f"{tool} {json.dumps(value, ensure_ascii=False, sort_keys=True)}" for tool, value in runs)
