"""The variations of a Messages request: the blocks and settings that only Anthropic's API has."""

from ..data import Json
from .answers import AnswerMaker
from .schemas import object_schema
from .values import Values
from .variations import variation

BUDGETS = [1024, 4095, 4096, 16383, 16384]
"""Budgets for thinking, just below and at each size where one effort becomes the next."""


def _messages(body: Json, role: str) -> list[Json]:
    return [message for message in body["messages"] if message["role"] == role]


def _blocks(holder: Json, key: str = "content") -> list[Json]:
    """Spell some content as a list of blocks, and return that."""
    if not isinstance(content := holder.get(key), list):
        holder[key] = [_text(content)] if content else []
    return holder[key]  # type: ignore[no-any-return]


def _results(body: Json) -> list[Json]:
    lists = [message["content"] for message in body["messages"] if isinstance(message["content"], list)]
    return [block for blocks in lists for block in blocks if block["type"] == "tool_result"]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(values: Values) -> Json:
    source = {"type": "base64", "media_type": "image/webp", "data": values.base64("Image")}
    return {"type": "image", "source": source}


def _use_a_beta(maker: AnswerMaker) -> None:
    maker.headers["anthropic-beta"] = f"{maker.values.trace('Header')},context-management-2025-06-27"


@variation("messages", 0.3)
def begin_as_claude_code_does(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    line = f"x-anthropic-billing-header: cc_version={values.trace('Label')};"
    line += values.choice(["", "", "\n", f"\n{values.text('System')}"])
    _blocks(body, "system").insert(values.randint(0, 1), _text(line))
    body["system"] += [_text(values.text("System")) for _ in range(values.randint(0, 2))]


@variation("messages", 0.3)
def attach_documents(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    for holder in values.several([*_messages(body, "user"), *_results(body)], 3):
        sources: list[Json] = [
            {"type": "text", "media_type": "text/plain", "data": values.text("File")},
            {"type": "content", "content": values.text("File")},
            {"type": "content", "content": [_text(values.text("File")), _image(values)]},
        ]
        if maker.route.provider != "ollama" or values.chance(0.2):
            sources += [
                {"type": "base64", "media_type": "application/pdf", "data": values.base64("File")},
                {"type": "url", "url": f"https://files.invalid/{values.trace('File')}.pdf"},
            ]
        about = values.some(
            0.5, title=values.choice(["", values.trace("Title")]), context=values.text("File")
        )
        _blocks(holder).append({"type": "document", "source": values.choice(sources), **about})


@variation("messages", 0.3)
def add_anthropics_own_blocks(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    found = {"type": "search_result", "source": "a", "title": "b", "content": [_text(values.text("Result"))]}
    for holder in values.several([*_messages(body, "user"), *_results(body)], 2):
        _blocks(holder).append(values.choice([dict(found), {"type": "tool_reference", "tool_name": "f"}]))
    for message in _messages(body, "assistant")[:1]:
        search = {"id": "srvtoolu_1", "name": "web_search", "input": {"query": values.trace("Argument")}}
        _blocks(message).insert(0, {"type": "server_tool_use", **search})


@variation("messages", 0.25)
def send_other_thinking_back(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    for message in values.several(_messages(body, "assistant"), 3):
        unsigned = {"type": "thinking", "thinking": values.text("Thought"), **values.some(0.5, signature="")}
        redacted = {"type": "redacted_thinking", "data": values.trace("Signature")}
        _blocks(message).insert(0, values.choice([unsigned, redacted]))


@variation("messages", 0.3)
def flag_results_otherwise(body: Json, maker: AnswerMaker) -> None:
    for result in _results(body):
        result |= maker.values.some(0.4, is_error=False, status=maker.values.choice(["failed", "completed"]))
    for message in _messages(body, "user") if maker.values.chance(0.3) else []:
        _blocks(message).insert(0, _text(maker.values.text("User")))


@variation("messages", 0.3)
def add_system_messages(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    for _ in range(values.randint(1, 2)):
        text = values.text("System")
        content = values.choice(
            [text, "", [_text(text), _text(values.text("System"))], [_text(text), _image(values)]]
        )
        place = values.choice([0, len(body["messages"]), values.randint(0, len(body["messages"]))])
        body["messages"].insert(place, {"role": "system", "content": content})


@variation("messages", 0.3)
def add_and_remove_tools(body: Json, maker: AnswerMaker) -> None:
    """Change the same two tools several times, so that each order of two changes occurs."""
    values = maker.values
    if maker.runs_tools:
        return
    names = [*(tool["name"] for tool in body.get("tools", [])[:1]), "later"]
    for _ in range(values.randint(1, 3)):
        changes = [_tool_change(values, values.choice(names)) for _ in range(values.randint(1, 3))]
        body["messages"].append(
            {"role": "system", "content": changes + [_text(values.text("System"))] * values.chance(0.3)}
        )
    _use_a_beta(maker)


def _tool_change(values: Values, name: str) -> Json:
    definition = {"name": name, "description": values.text("Tool"), "input_schema": object_schema(values)}
    named = {"type": "tool_reference", "name": name}
    changes: list[Json] = [
        *[{"type": "tool_removal", "tool": named}] * 2,
        {"type": "tool_addition", "tool": named},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}},
    ]
    return values.choice(changes)


@variation("messages", 0.3)
def mark_for_the_cache(body: Json, maker: AnswerMaker) -> None:
    holders = [*body.get("tools", ()), *(block for each in body["messages"] for block in _blocks(each)), body]
    for holder in maker.values.several(holders, 4):
        holder["cache_control"] = {"type": "ephemeral"}


@variation("messages", 0.35)
def ask_for_thinking(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    budgets = [{"type": "enabled", "budget_tokens": budget} for budget in BUDGETS]
    body["thinking"] = values.choice(
        [*budgets, {"type": "disabled"}, {"type": "adaptive", "display": "omitted"}]
    )
    body["max_tokens"] = values.whole_number() + 20_000
    if values.chance(0.3):
        body.setdefault("output_config", {})["effort"] = values.choice(["low", "xhigh", "max"])


@variation("messages", 0.4)
def add_what_asks_for_nothing(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    body |= values.some(
        0.3,
        metadata={"user_id": values.trace("Label")},
        service_tier="auto",
        speed="fast",
        diagnostics={"previous_message_id": None},
        context_management={"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        mcp_servers=[],
        container=None,
    )
    body |= values.some(0.2, stop_sequences=[], tools=[], system="", output_config={}) | body
    for tool in body.get("tools", ()):
        tool |= values.some(0.3, type="custom", defer_loading=True, description="", strict=False)
    _use_a_beta(maker)


@variation("messages", 0.25)
def use_the_providers_own_settings(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    body |= values.some(0.6, top_k=values.choice([0, values.whole_number()]))
    if maker.route.provider == "ollama":
        body |= values.some(0.5, num_ctx=values.whole_number(), options={"num_ctx": values.whole_number()})


@variation("messages", 0.15)
def name_another_version(body: Json, maker: AnswerMaker) -> None:
    maker.headers["anthropic-version"] = "2023-01-01"


@variation("messages", 0.12)
def ask_for_what_few_routes_carry(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    stored = {"type": values.choice(["image", "document"]), "source": {"type": "file", "file_id": "file_1"}}
    fields: list[Json] = [
        *({"max_tokens": limit} for limit in (0, 0, 0, None)),
        {"container": values.trace("Field")},
        {"mcp_servers": [{"type": "url", "name": "own", "url": "https://mcp.invalid/"}]},
        {"inference_geo": "us"},
        {"own_setting": values.choice([0, False, ""])},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"name": "f", "input_schema": {"type": "object"}}] * 2},
        {"tool_choice": {"type": "tool"}},
        {"output_config": {"task_budget": {"type": "tokens", "total": 20_000}}},
        {"messages": [{"role": "user", "content": [_text(values.text("User")), stored]}]},
    ]
    body |= values.choice(fields)
    _use_a_beta(maker)
