"""The clause that a step breaks by going wrong in an aspect. The smaller the step, the more exact."""

from collections.abc import Iterator

from ..contract import CLAUSES, Clause
from .scenario import Step
from .vocabulary import CRASHES, FRAMINGS, HANGS, ODDITIES, REFUSALS, SLOPPY_CALLS, WIRE

READING = {"sloppy calls": SLOPPY_CALLS, "oddity": ODDITIES, "framing": FRAMINGS}
EVERYWHERE = {
    "ERR-2": ["mistake"],
    "ERR-3": ["unknown provider", "unknown recipe"],
    "ERR-4": ["refusal"],
    "ERR-8": ["breakdown"],
    "ERR-9": ["html", "early end"],
    "ERR-14": [CRASHES],
    "CHAT-6": ["model"],
    "CHAT-7": ["messages"],
    "CHAT-8": ["settings"],
    "CHAT-9": ["text"],
    "CHAT-10": ["finish"],
    "CHAT-11": ["usage"],
    "CHAT-12": ["calls"],
    "CHAT-13": ["reasoning"],
    "CHAT-16": ["framing"],
    "CHAT-21": ["oddity"],
    "LOOP-6": ["tool runs"],
    "LOOP-8": ["sloppy calls", "missing id"],
    "LOOP-11": ["forbidden tool"],
    "LOOP-12": ["unusable arguments"],
    "LOOP-14": ["failing tool"],
    "LOOP-17": ["summed usage"],
    "LOOP-24": ["tool results"],
}
BREAKDOWNS = ["html", "early end", "breakdown"]
TRANSLATED = {"ERR-7": ["html"], "ERR-8": ["early end"]}
"""Where the router builds the reply itself, it cannot plead that it only passed a fault on."""
RESPONSES = {
    **TRANSLATED,
    "RESP-1": ["text"],
    "RESP-8": ["messages"],
    "RESP-9": ["model"],
    "CHAT-7": ["rich input"],
    "RESP-20": ["mistake"],
    "RESP-22": ["context size"],
    "RESP-25": ["calls"],
}
BY_AREA = {
    "ollama": {
        **TRANSLATED,
        "OLLAMA-3": ["sampling"],
        "OLLAMA-7": ["text", "oddity"],
        "OLLAMA-17": ["calls"],
    },
    "recipes": {
        "LOOP-1": ["model", "messages", "text"],
        "LOOP-17": ["usage"],
        "LOOP-19": BREAKDOWNS,
        "LOOP-20": ["calls"],
    },
    "responses": RESPONSES,
    "conversations": RESPONSES
    | {
        "CONV-2": ["create"],
        "CONV-3": ["messages", "turn"],
        "CONV-5": ["delete"],
        "CONV-9": ["items"],
        "CONV-21": ["streamed turn"],
    },
    "mcp": {
        "MCP-9": ["proxied tool runs"],
        "MCP-10": ["mcp call"],
        "MCP-11": ["proxied failure"],
        "MCP-12": ["model", "messages", "text"],
        "MCP-13": ["refusal", *BREAKDOWNS],
    },
}
"""Clauses and their topics. An area's own take the place of those that hold everywhere."""


def clause_of(step: Step, aspect: str) -> Clause:
    if aspect.startswith(f"{WIRE} "):
        return CLAUSES[aspect.split()[1]]
    tables = EVERYWHERE, BY_AREA.get(step.area, {})
    clauses = {topic: id for table in tables for id, topics in table.items() for topic in topics}
    return next(CLAUSES[clauses[topic]] for topic in _topics(step, aspect) if topic in clauses)


def _topics(step: Step, aspect: str) -> Iterator[str]:
    """The most particular first."""
    fails, calls = step.turns[-1].fails, step.run_calls
    styles = {name for turn in step.turns for name in turn.style}
    ending = aspect in ("outcome", "status", "error message")
    asked = ending or aspect in ("messages", "settings")
    about_tools = aspect.startswith("tool ")
    applies = {
        CRASHES: aspect in (CRASHES, HANGS),
        "proxied tool runs": step.do == "mcp call" and about_tools,
        "proxied failure": step.do == "mcp call" and "error" in step.result,
        **dict.fromkeys([step.mistake, "mistake"], bool(step.mistake)),
        "refusal": ending and fails in REFUSALS,
        **dict.fromkeys([fails, "breakdown"], ending and bool(fails)),
        "streamed turn": ending and step.stream,
        "unusable arguments": about_tools and any(call.parsed is None for call in calls),
        "forbidden tool": about_tools and any(call.tool == "box.secret" for call in calls),
        "failing tool": about_tools and "error" in step.result,
        "summed usage": aspect == "usage" and bool(calls),
        "missing id": about_tools and any(call.without_id for call in calls),
        **{name: not styles.isdisjoint(group) and aspect != "usage" for name, group in READING.items()},
        "rich input": asked and (step.image or "tool use" in step.history),
        "context size": asked and "options" in step.fields,
        "sampling": asked and bool(step.fields.keys() - {"response_format", "keep_alive", "think"}),
        "settings": asked and bool(step.fields),
        "messages": ending and bool(step.image or step.history),
        "model": ending and bool(step.model),
    }
    yield from (topic for topic in applies if applies[topic])
    yield from (aspect, step.do, "text")
