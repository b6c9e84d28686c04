"""Chooses how a provider writes an answer: its framing, its quirks and its word for the finish."""

from woollama_fixtures.quirks import QUIRKS

from ...routes import Route
from ..scripts import CHAT_QUIRKS, FRAMINGS, SLOPPY_CALLS, Answer
from .values import Values

FRAMINGS_OF_LINES = ("crlf", "escapes", "one write")
"""Those that also apply to Ollama, which sends no server-sent events."""
FINISH_WORDS = {
    "chat": {
        "stop": ["STOP", "eos", "end_turn", "tool_calls", "function_call"],
        "tool_calls": ["stop", "function_call"],
        "length": ["max_tokens", "MAX_TOKENS", "model_length", "model_context_window_exceeded"],
        "content_filter": ["refusal", "SAFETY", "content_filter: RECITATION", "recitation", "sensitive"],
    },
    "messages": {
        "tool_calls": ["end_turn"],
        "stop": ["tool_use"],
        "length": ["model_context_window_exceeded"],
    },
}
"""What some providers say instead of the usual finish reason."""
UNREADABLE_WHEN_RELAYED = ("wire: pings that are not json", "wire: events without names")
KEEP_THE_CALLS = (
    "chat: own fields in the last fragment",
    "chat: own fields null in later fragments",
    "chat: pieces that end at braces",
    "chat: text inside a call",
)
"""The quirks of calls that are safe to combine. Others can make it unclear where a fragment belongs."""


def add_styles(answer: Answer, values: Values, route: Route, streams: bool) -> None:
    """Give an answer several styles at once. `streams` says whether the provider is likely to stream it."""
    dialect = route.provider
    framings = FRAMINGS_OF_LINES if dialect == "ollama" else [n for n in FRAMINGS if not n.startswith("cut")]
    style = values.several(framings, 2, least=0)
    style += values.several(list(CHAT_QUIRKS), 2, least=0) if dialect == "chat" else []
    subjects = ["", "text", "usage", *["reasoning"] * bool(answer.thought)]
    for subject in subjects:
        style += values.several(_quirks(route, subject, streams), 1 + (subject == ""), least=0)
    if streams and values.chance(0.15):
        style.append(values.choice(_quirks(route, "cuts", streams)))
    style += _styles_of_calls(answer, values, route, streams) if answer.calls else []
    if route.recipe and {"no index", "index zero"} & {*style}:
        # Only its index says to which call an interleaved fragment belongs.
        style = [name for name in style if name != "interleaved calls"]
    answer.style = style
    usual = answer.finish or ("tool_calls" if answer.calls else "stop")
    if values.chance(0.5 if answer.finish else 0.15):
        answer.finish = values.choice(FINISH_WORDS.get(dialect, {}).get(usual, [answer.finish]))


def _quirks(route: Route, subject: str, streams: bool) -> list[str]:
    return [
        name
        for name, quirk in QUIRKS.items()
        if quirk.about == subject and name.startswith((route.provider, "wire")) and not quirk.breaks
        if streams or quirk.in_whole_replies
        if not (route.may_relay and name in UNREADABLE_WHEN_RELAYED)
    ]


def _styles_of_calls(answer: Answer, values: Values, route: Route, streams: bool) -> list[str]:
    """Choose the quirks of calls. A recipe's calls have to run, so there they stay certain."""
    if route.provider != "chat":
        return values.several(_quirks(route, "calls", streams), 2)
    if route.may_relay:
        return []
    sloppy = list(SLOPPY_CALLS)
    if any(call.in_pieces or call.parsed is None or not call.arguments for call in answer.calls):
        sloppy.remove("arguments as an object")
    if values.chance(0.15):
        return [values.choice(sloppy)]
    quirks = _quirks(route, "calls", streams)
    if route.recipe or not streams or values.chance(0.3):
        has_own_fields = streams and any(call.extra for call in answer.calls)
        return [values.choice(KEEP_THE_CALLS if has_own_fields else quirks)]
    for call in answer.calls:
        # The router may have to make up an id, and that would show in the signature that carries these.
        call.extra = {}
    return values.several(quirks, 3) + values.several(sloppy[:5], 2, least=0)
