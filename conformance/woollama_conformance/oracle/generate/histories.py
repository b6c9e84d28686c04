"""Changes a history into the irregular shapes that real clients send, which a router has to put in order."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from woollama_fixtures.prompts import Image, Message, Part, Reasoning, Text, ToolCall, ToolResult

from .values import Values

Bend: TypeAlias = Callable[[list[Message], Values], None]
FOREIGN_IDS = ["functions.f:0", "functions_f_0", "functions_f_0_2", "functions:f.0", "call_0"]
"""Some providers use such ids again in each turn. Anthropic takes no dot or colon, and each id only once."""


def bend(messages: list[Message], values: Values) -> None:
    """Change the history in one or more ways."""
    has_calls = any(message.role == "tool" for message in messages)
    for change in values.several([*_OF_ANY_HISTORY, *_OF_CALLS * has_calls], 4):
        change(messages, values)


def _places(messages: list[Message], role: str) -> list[int]:
    return [at for at, message in enumerate(messages) if message.role == role]


def _some_results(messages: list[Message], values: Values) -> list[int]:
    """Return the places of one or two results, the later one first."""
    return sorted(values.several(_places(messages, "tool"), 2), reverse=True)


def _late_system_messages(messages: list[Message], values: Values) -> None:
    for _ in range(values.randint(1, 2)):
        texts = [values.text("System") for _ in range(values.randint(1, 2))]
        messages.insert(values.randint(1, len(messages)), Message.of("system", *texts))


def _one_role_twice(messages: list[Message], values: Values) -> None:
    at = values.randrange(len(messages))
    role, kind = ("assistant", "Earlier") if messages[at].role == "assistant" else ("user", "User")
    messages.insert(at, Message.of(role, values.text(kind)))


def _a_blank_message(messages: list[Message], values: Values) -> None:
    blank = Message.of(values.choice(["user", "assistant", "system"]), values.choice(["", " ", "\n"]))
    messages.insert(values.randrange(len(messages)), blank)


def _a_blank_part(messages: list[Message], values: Values) -> None:
    if (message := messages[at := values.randrange(len(messages))]).role != "tool":
        messages[at] = replace(message, parts=[Text(values.choice(["", " \n"])), *message.parts])


def _an_answer_first(messages: list[Message], values: Values) -> None:
    messages.insert(
        min(_places(messages, "user"), default=0), Message.of("assistant", values.text("Earlier"))
    )


def _an_answer_to_go_on_with(messages: list[Message], values: Values) -> None:
    messages.append(Message.of("assistant", values.text("Earlier")))


def _an_answer_that_is_only_reasoning(messages: list[Message], values: Values) -> None:
    turn = [
        Message.of("user", values.text("User")),
        Message.of("assistant", Reasoning(values.text("Thought"))),
    ]
    at = min(_places(messages, "user"), default=0)
    messages[at:at] = turn


def _more_parts_in_answers(messages: list[Message], values: Values) -> None:
    for at in _places(messages, "assistant"):
        more: list[Part] = [Reasoning(values.text("Thought")), Text(values.text("Earlier"))]
        messages[at] = replace(messages[at], parts=[*messages[at].parts, *values.several(more, 2)])


def _missing_results(messages: list[Message], values: Values) -> None:
    for at in _some_results(messages, values):
        del messages[at]


def _results_in_another_order(messages: list[Message], values: Values) -> None:
    for at in _places(messages, "tool"):
        if messages[at - 1].role == "tool":
            messages[at - 1], messages[at] = messages[at], messages[at - 1]


def _a_message_before_a_result(messages: list[Message], values: Values) -> None:
    for at in _some_results(messages, values):
        role = values.choice(["user", "user", "system"])
        messages.insert(at, Message.of(role, values.text(role.title())))


def _a_result_that_no_call_waits_for(messages: list[Message], values: Values) -> None:
    for at in _some_results(messages, values)[:1]:
        stray = Message("tool", [ToolResult(values.trace("Call"), [Text(values.text("Result"))])])
        messages.insert(at + 1, values.choice([stray, messages[at]]))


def _rewrite(messages: list[Message], change: Callable[[Part], Part]) -> None:
    messages[:] = [replace(message, parts=list(map(change, message.parts))) for message in messages]


def _foreign_ids(messages: list[Message], values: Values) -> None:
    ids: dict[str, str] = {}
    for message in messages:
        calls = [part.id for part in message.parts if isinstance(part, ToolCall)]
        ids |= zip(calls, values.sample(FOREIGN_IDS, len(FOREIGN_IDS)), strict=False)

    def renamed(part: Part) -> Part:
        if isinstance(part, ToolResult):
            return replace(part, call_id=ids.get(part.call_id, part.call_id))
        return part._replace(id=ids.get(part.id, part.id)) if isinstance(part, ToolCall) else part

    _rewrite(messages, renamed)


def _odd_arguments(messages: list[Message], values: Values) -> None:
    odd = values.choice([{}, "", " ", '{"word": "cut', "[1]"])
    _rewrite(
        messages, lambda p: p._replace(arguments=odd) if isinstance(p, ToolCall) and values.chance(0.6) else p
    )


def _odd_results(messages: list[Message], values: Values) -> None:
    image = Image(f"data:image/png;base64,{values.base64('Image')}")
    contents: list[list[Part]] = [
        [],
        [Text(" ")],
        [Text(f"[tool error] {values.text('Result')}")],
        [image],
        [image, Text(values.text("Result")), image],
    ]

    def changed(part: Part) -> Part:
        if isinstance(part, ToolResult):
            return replace(part, parts=values.choice(contents), is_error=values.chance(0.6))
        return part

    _rewrite(messages, changed)


_OF_ANY_HISTORY: list[Bend] = [
    _late_system_messages,
    _late_system_messages,
    _one_role_twice,
    _a_blank_message,
    _a_blank_part,
    _an_answer_first,
    _an_answer_to_go_on_with,
    _an_answer_that_is_only_reasoning,
    _more_parts_in_answers,
]
_OF_CALLS: list[Bend] = [
    _missing_results,
    _results_in_another_order,
    _a_message_before_a_result,
    _a_result_that_no_call_waits_for,
    _foreign_ids,
    _foreign_ids,
    _odd_arguments,
    _odd_results,
]
