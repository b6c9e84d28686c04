"""Makes a provider fail: with each status, in each shape of error, and at any point of its reply."""

import json
from typing import Any

from woollama_fixtures.quirks import QUIRKS

from ..scripts import BAD_REPLY, BREAKDOWNS, RARE_STATUSES, USUAL_STATUSES, Answer
from .values import Values

TYPES = ["overloaded_error", "rate_limit_error", "invalid_request_error", "server_error", "BadRequestError"]
CODES = [400, 429, 503, 399, 599, 600, "context_length_exceeded", "rate_limit_exceeded", "own_code", None]
FAILED_FINISHES = {
    "chat": [
        "error",
        "abort",
        "pause_turn",
        "insufficient_system_resource",
        "MALFORMED_FUNCTION_CALL",
        "function_call_filter: MALFORMED_FUNCTION_CALL",
    ],
    "messages": ["pause_turn", "schema_enforcement_failed"],
}
"""Finish reasons which say that the answer is not finished."""
PLACES = [0, 1, 2, 3, 5, 8, -1, -1, -2, -2, -3, -4]
"""After how many events a stream fails. Much happens in the last few."""
PACING_HEADERS = ("request-id", "x-ratelimit-reset-requests", "anthropic-ratelimit-tokens-reset")
PRIVATE_HEADERS = ("set-cookie", "openai-organization")


def reply_headers(values: Values, chance: float) -> dict[str, str]:
    return {
        name: values.trace("Header") for name in (*PACING_HEADERS, *PRIVATE_HEADERS) if values.chance(chance)
    }


def usual_failure(values: Values, text: list[str]) -> Answer:
    """Return a failure that every router has to report, whatever the dialect."""
    if values.chance(0.5):
        return Answer(text=text, fails=values.choice(BREAKDOWNS), complaint=values.text("Complaint"))
    headers = values.some(0.3, **{"retry-after": "0", "x-ratelimit-reset-requests": values.trace("Header")})
    return Answer(
        fails=f"status {values.choice(USUAL_STATUSES)}", complaint=values.text("Complaint"), headers=headers
    )


def rare_refusal(values: Values, dialect: str, key: str) -> Answer:
    """Return an error in one of the shapes that providers and their proxies have. It may quote the key."""
    status = values.choice([*USUAL_STATUSES, *RARE_STATUSES, 200, 200, 200, 200])
    complaint = values.text("Complaint") + (f" for {key} ({key})" if key and values.chance(0.5) else "")
    if dialect == "ollama" and values.chance(0.3):
        complaint += ": model 'org/m:7b' not found"
    error = _error_in_a_reply(values, dialect, complaint) if status == 200 else _error_body(values, complaint)
    if status == 200 and values.chance(0.2):
        error = {"id": "neither an answer nor an error"}
    if key and isinstance(error, dict) and values.chance(0.3):
        # JSON may spell any letter as an escape.
        error = json.dumps(error).replace(key, f"\\u{ord(key[0]):04x}{key[1:]}")
    headers = reply_headers(values, 0.3)
    headers |= values.some(
        0.25,
        **{"retry-after": "0", "retry-after-ms": "1", "x-should-retry": values.choice(["true", "false"])},
    )
    headers |= {"x-ratelimit-key": key} if key and values.chance(0.2) else {}
    headers |= {"location": "/moved"} if status == 307 else {}
    return Answer(fails=f"status {status}", error=error, headers=headers)


def _error_object(values: Values, complaint: str) -> dict[str, Any]:
    optional = values.some(0.6, type=values.choice(TYPES), code=values.choice(CODES), param="messages")
    if values.chance(0.2):
        # OpenRouter's own message says nothing of the cause.
        return {"message": "Provider returned error", "metadata": {"raw": complaint}, **optional}
    return {"message": complaint, **optional}


def _error_body(values: Values, complaint: str) -> Any:
    error = _error_object(values, complaint)
    shapes: list[Any] = [
        *[{"error": error}] * 3,
        {"type": "error", "error": error},
        {"object": "error", **error},
        [{"error": error}],
        {"error": complaint},
        {"detail": complaint},
        {"detail": [{"loc": ["body"], "msg": complaint}]},
        {"error": {"message": values.choice(["", None]), "reason": complaint}},
        f"<html><h1>{complaint}</h1></html>",
        "",
    ]
    return values.choice(shapes)


def _error_in_a_reply(values: Values, dialect: str, complaint: str) -> Any:
    error = _error_object(values, complaint)
    choice = {"index": 0, "delta": {}, "finish_reason": None}
    shapes: dict[str, list[Any]] = {
        "chat": [
            {"error": error},
            {"error": complaint},
            {"message": complaint},
            {"choices": [choice | {"error": error}]},
            {"choices": [choice], "x_groq": {"error": complaint}},
        ],
        "messages": [{"type": "error", "error": {"type": values.choice(TYPES), "message": complaint}}],
        "ollama": [{"error": complaint}],
    }
    return values.choice(shapes.get(dialect, [{"type": "error", "error": error}]))


def interrupt(answer: Answer, values: Values, dialect: str) -> None:
    """Let a streamed answer fail at any event: inside its reasoning or a call, or after its finish."""
    # A connection that breaks may take bytes with it that were sent before, so the outcome would vary.
    answer.fails, answer.fails_after = values.choice(["early end", "error event"]), values.choice(PLACES)
    if answer.fails == "error event":
        answer.error = _error_in_a_reply(values, dialect, values.text("Complaint"))


def spoil(answer: Answer, values: Values, dialect: str) -> None:
    """Let an answer arrive whole, but with something that makes it useless."""
    answer.fails = BAD_REPLY
    if dialect in FAILED_FINISHES and values.chance(0.3):
        answer.finish = values.choice(FAILED_FINISHES[dialect])
    elif answer.calls and dialect != "ollama" and values.chance(0.3):
        values.choice(answer.calls).arguments = values.choice(['{"word": "cut', "[1]", '{"n": NaN}'])
        answer.style = [name for name in answer.style if name != "arguments as an object"]
    else:
        fitting = [
            name
            for name, quirk in QUIRKS.items()
            if quirk.breaks
            and name.startswith((dialect, "wire"))
            and (answer.calls or quirk.about != "calls")
        ]
        of_calls = [name for name in fitting if QUIRKS[name].about == "calls" and values.chance(0.7)]
        answer.style.append(values.choice(of_calls or fitting))
