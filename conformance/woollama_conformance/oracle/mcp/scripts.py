"""Makes what a server says during a request: progress, logs, questions, and a result or an error."""

from typing import Any

from woollama_fixtures.toolbox.session import LOG_LEVELS, META

from ..data import Json
from ..generate.values import EDGES, Values
from .data import Cue, Script

ELICIT, SAMPLE, ROOTS = "elicitation/create", "sampling/createMessage", "roots/list"
_LINKED = ("note://all/1", "note://all/10", "day://monday", "day://x", "file:///dir/a", "woollama://beta/x")
_FORM = {"type": "object", "properties": {"name": {"type": "string", "default": ""}}}


def own_meta(values: Values, chance: float = 0.2) -> Json:
    return values.some(chance, _meta={"example.org/own": values.trace("Meta")})


def log(values: Values) -> Cue:
    data = values.choice([values.text("Log"), values.data("Log"), values.choice(EDGES)])
    params = {"level": values.choice(LOG_LEVELS), "data": data, "logger": values.trace("Log")}
    return Cue("notifications/message", params | own_meta(values, 0.1))


def progress(values: Values) -> Cue:
    optional = values.some(
        0.4, total=values.choice([0, 50]), message=values.choice(["", values.text("Step")])
    )
    return Cue("notifications/progress", {"progress": values.choice([-1, 0, 0, 0.5, 1, 1, 50]), **optional})


def question(values: Values, method: str = "") -> Cue:
    method = method or values.choice([ELICIT, ELICIT, ELICIT, SAMPLE, SAMPLE, ROOTS, ROOTS])
    words, reply = values.text("Question"), values.text("Reply")
    answer: Json = {"action": "accept", "content": {"name": reply, "sure": False}}
    if method == ROOTS:
        return Cue(method, answer={})
    if method == SAMPLE:
        params = {"messages": [{"role": "user", "content": {"type": "text", "text": words}}], "maxTokens": 7}
        params |= values.some(
            0.3, tools=values.choice([[], [{"name": "t", "inputSchema": {"type": "object"}}]])
        )
        params |= values.some(0.2, temperature=0, includeContext="thisServer")
        answer = {"role": "assistant", "content": {"type": "text", "text": reply}, "model": "m"}
    elif values.chance(0.35):
        params = {"message": words, "mode": "url", "url": "https://example.org/sign-in"}
        params |= values.some(0.8, elicitationId=values.trace("Errand"))
        answer = {"action": values.choice(["accept", "decline"])}
    else:
        params = {"message": words, "requestedSchema": _FORM, **values.some(0.4, mode="form")}
    outcome = {"error": error(values)} if values.chance(0.12) else {"result": answer | own_meta(values)}
    return Cue(method, params | own_meta(values), outcome)


def ask_as_tasks(values: Values, script: list[Cue]) -> None:
    """Let a server with a session ask some of a script's questions as tasks, if it asks one at a time."""
    if not any(cue.together or cue.aside for cue in script):
        for cue in script:
            if cue.method in (ELICIT, SAMPLE) and values.chance(0.4):
                cue.params["task"] = values.choice([{}, {"ttl": 60_000}])


def error(values: Values) -> Json:
    code = values.choice([-32603, -32602, -32601, -32002, -32000, 0, 7])
    data = values.choice([values.data("Complaint"), *(each for each in EDGES if each is not None)])
    return {"code": code, "message": values.text("Complaint"), **values.some(0.6, data=data)}


def sign_in_error(errands: list[str]) -> Json:
    """Make the error by which a server asks its user to open some URLs."""
    page = {"mode": "url", "url": "https://example.org/sign-in", "message": "Sign in."}
    wanted = [page | {"elicitationId": errand} for errand in errands]
    return {"code": -32042, "message": "Sign in.", "data": {"elicitations": wanted}}


def errand_done(errand: str) -> Cue:
    return Cue("notifications/elicitation/complete", {"elicitationId": errand})


def cues(values: Values, methods: list[str] | None = None) -> list[Cue]:
    """Make the messages before a result. `methods` are the only ones by which the server may ask."""
    made: list[Cue] = []
    for _ in range(values.choice([0, 0, 1, 1, 2, 3, 5])):
        kind = values.choice(["log", "log", "progress", "progress", "question", "question", "rare"])
        if kind == "question" and methods != []:
            method = values.choice(methods) if methods else ""
            if values.chance(0.2) and method != ROOTS:
                made.append(question(values, method or ELICIT))
                made[-1].together = True
            made.append(question(values, method))
        elif kind == "rare" and methods is None:
            own = Cue("notifications/example", {"word": values.trace("Log")})
            unknown = Cue("example/ask", {"word": values.trace("Question")}, {"result": {}})
            made.append(values.choice([own, unknown, Cue()]))
        else:
            made += [log(values)] if kind == "log" else [progress(values), progress(values)]
    if made and not any(cue.together for cue in made) and values.chance(0.15):
        values.choice(made).aside = True
    if made and values.chance(0.15):
        values.choice(made).interrupts = True
    return made


def uri(values: Values) -> str:
    """Choose a URI for a result: one that several servers list, or match, or that none lists."""
    return values.choice([*_LINKED, f"draft://{values.serial() // 200}", f"draft://{values.trace('Draft')}"])


def block(values: Values) -> Json:
    text = values.text("Result")
    blocks: list[Json] = [
        *[{"type": "text", "text": text}] * 3,
        *[{"type": "resource_link", "uri": uri(values), "name": text}] * 3,
        {"type": "resource", "resource": {"uri": uri(values), "text": text}},
        {"type": "resource", "resource": {"uri": values.choice([uri(values), "data:,x"]), "blob": "QUJD"}},
        {"type": "image", "data": values.base64("Image"), "mimeType": "image/png"},
        {"type": "audio", "data": values.base64("Audio"), "mimeType": "audio/wav"},
        {"type": "text", "text": values.choice(["", '"uri"'])},
    ]
    return values.choice(blocks) | values.some(0.1, annotations={"priority": 0}) | own_meta(values, 0.1)


def result(values: Values, method: str, is_stateless: bool) -> Json:
    blocks = [block(values) for _ in range(values.choice([0, 1, 1, 2, 3]))]
    meta = own_meta(values)
    if is_stateless and values.chance(0.3):
        meta["_meta"] = meta.get("_meta", {}) | {META + "serverInfo": {"name": "own", "version": "1"}}
    if method == "prompts/get":
        return {
            "messages": [{"role": values.choice(["user", "assistant"]), "content": b} for b in blocks]
        } | meta
    if method == "resources/read":
        contents = [{"uri": uri(values), "text": values.text("Result")} for _ in blocks]
        cache = {"ttlMs": values.choice([0, 737]), "cacheScope": "public"} if is_stateless else {}
        return {"contents": contents} | cache | meta
    if method == "completion/complete":
        optional = values.some(0.5, total=0, hasMore=False)
        return {"completion": {"values": [values.text("Result") for _ in blocks], **optional}} | meta
    # Only the stateless revision lets structured content be something other than an object.
    structured: list[Any] = [values.data("Result"), {}, *(EDGES if is_stateless else ())]
    made = {"content": blocks} | values.some(0.35, structuredContent=values.choice(structured))
    if made.get("structuredContent") and not blocks and values.chance(0.5):
        del made["content"]
    return made | values.some(0.2, isError=values.chance(0.6)) | meta


def malformed_result(values: Values) -> Json:
    sound = {"type": "text", "text": values.text("Result")}
    lacking = [{"type": "text"}, {"type": "image", "data": ""}, {"type": "audio", "mimeType": "audio/wav"}]
    lacking += [{"type": "resource_link", "name": "n"}, {"type": "resource"}, {"text": "no type"}]
    return values.choice([{}, {"content": "a text"}, *({"content": [sound, each]} for each in lacking)])


def script(values: Values, method: str, is_stateless: bool, methods: list[str] | None) -> Script:
    made = Script(cues=cues(values, methods) if method != "completion/complete" else [])
    if is_stateless and made.cues:
        # A result that asks for nothing must at least have a state.
        states: list[str | None] = ["", values.text("State"), values.text("State")]
        made.state = values.choice(states + [None] * all(cue.method for cue in made.cues))
    if values.chance(0.12):
        made.error = error(values)
    elif values.chance(0.75):
        made.result = result(values, method, is_stateless)
    return made
