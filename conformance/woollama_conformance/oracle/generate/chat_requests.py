"""The variations of a chat request: its other spellings, and the fields that some providers add to it."""

from typing import Any

from ..data import Json
from .answers import AnswerMaker
from .schemas import object_schema
from .values import Values
from .variations import variation

PDF = "data:application/pdf;base64,"
IDLE: Json = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "functions": [],
    "function_call": "none",
    "frequency_penalty": 0,
    "presence_penalty": 0.0,
    "logit_bias": {},
    "response_format": {"type": "text"},
    "verbosity": "medium",
    "stop": [],
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}
"""Values that ask for nothing. Some clients always send them."""


def _messages(body: Json, *roles: str) -> list[Json]:
    return [message for message in body["messages"] if message["role"] in roles]


def _parts(message: Json) -> list[Json]:
    """Spell a message's content as a list, and return that."""
    if not isinstance(content := message["content"], list):
        message["content"] = [{"type": "text", "text": content}] if content else []
    return message["content"]  # type: ignore[no-any-return]


def ollamas_fields(values: Values) -> dict[str, list[Any]]:
    """Return the fields that only Ollama's own API reads, each with values that it may have."""
    number, fraction = values.whole_number(), values.fraction()
    return {
        **{name: [0, number] for name in ("num_keep", "num_predict", "repeat_last_n", "top_k")},
        **{name: [0, fraction] for name in ("min_p", "repeat_penalty", "typical_p")},
        **{name: [False, True] for name in ("shift", "truncate")},
        "num_ctx": [number],
        "think": [False, True, "low"],
        "keep_alive": [0, -1, "10m"],
        "format": ["", "json", object_schema(values)],
    }


@variation("chat", 0.3)
def name_the_speakers(body: Json, maker: AnswerMaker) -> None:
    for message in maker.values.several(body["messages"], 4):
        message["name"] = maker.values.trace("Name")


@variation("chat", 0.3)
def spell_content_as_parts(body: Json, maker: AnswerMaker) -> None:
    for message in maker.values.several(body["messages"], 4):
        for part in _parts(message):
            part |= maker.values.some(0.4, cache_control={"type": "ephemeral"})


@variation("chat", 0.15)
def recall_a_refusal(body: Json, maker: AnswerMaker) -> None:
    for message in _messages(body, "assistant")[-1:]:
        if maker.values.chance(0.6):
            _parts(message).append({"type": "refusal", "refusal": maker.values.text("Earlier")})
        else:
            message["refusal"] = maker.values.choice([None, maker.values.text("Earlier")])


@variation("chat", 0.35)
def attach_something(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    image, file = (
        f"data:image/png;base64,{values.base64('Image')}",
        {"file_data": PDF + values.base64("File")},
    )
    parts: list[Json] = [
        {"type": "image_url", "image_url": image},
        {"type": "image_url", "image_url": {"url": image, "detail": "auto"}},
        {"type": "image_url", "image_url": {"url": f"data:image/png,%89{values.trace('Image')}"}},
        {"type": "file", "file": file},
        {"type": "file", "file": file | {"filename": f"{values.trace('File')}.pdf"}},
    ]
    # Only Ollama takes an image that is not in base64, and it takes no file.
    if values.chance(0.85):
        parts = parts[:3] if maker.route.provider == "ollama" else [*parts[:2], *parts[3:]]
    for message in values.several(_messages(body, "user", "tool"), 2):
        if maker.route.provider == "ollama" and values.chance(0.3):
            message["images"] = [values.base64("Image")]
        else:
            _parts(message).insert(values.randint(0, 1), dict(values.choice(parts)))


@variation("chat", 0.4)
def send_reasoning_back(body: Json, maker: AnswerMaker) -> None:
    """Use the fields of DeepSeek, OpenRouter and Gemini, as a client does that once talked to them."""
    values = maker.values
    for message in _messages(body, "assistant"):
        details = [_reasoning_detail(values) for _ in range(values.randint(1, 4))]
        thought = values.choice(["", values.text("Thought"), values.text("Thought")])
        message |= values.some(
            0.4, reasoning=values.text("Thought"), reasoning_content=thought, reasoning_details=details
        )
        for call in message.get("tool_calls", ()):
            call |= values.some(
                0.4, extra_content={"google": {"thought_signature": values.trace("Signature")}}
            )


def _reasoning_detail(values: Values) -> Json:
    text, signature = values.text("Thought"), values.trace("Signature")
    entries: list[Json] = [
        {"type": "reasoning.text", "text": text, "signature": None},
        {"type": "reasoning.text", "text": text, "signature": signature},
        {"type": "reasoning.text", "signature": signature},
        {"type": "reasoning.summary", "summary": text},
        {"type": "reasoning.encrypted", "data": signature},
    ]
    return values.choice(entries) | {"index": values.choice([0, 0, 0, 1])}


@variation("chat", 0.4)
def add_what_asks_for_nothing(body: Json, maker: AnswerMaker) -> None:
    values, label = maker.values, maker.values.trace("Label")
    labels = values.some(
        0.3,
        user=label,
        metadata={label: label},
        store=values.chance(0.5),
        service_tier="auto",
        prompt_cache_key=label,
        prompt_cache_retention="24h",
        prompt_cache_options={"ttl": "30m"},
        safety_identifier=label,
        prediction={"type": "content", "content": label},
    )
    nulls = dict.fromkeys(values.several([*IDLE, "audio", "seed", "temperature", "max_tokens", "top_k"], 3))
    body |= nulls | values.some(0.3, **IDLE) | labels | body


@variation("chat", 0.15)
def give_both_token_limits(body: Json, maker: AnswerMaker) -> None:
    for name in ("max_tokens", "max_completion_tokens"):
        body.setdefault(
            name, maker.values.choice([None, maker.values.whole_number(), maker.values.whole_number()])
        )


@variation("chat", 0.2)
def ask_for_reasoning_as_openrouter_does(body: Json, maker: AnswerMaker) -> None:
    efforts = ["none", "low", "high"]
    forms = [{"effort": each} for each in efforts] + [{"enabled": each} for each in (True, False)]
    body["reasoning"] = maker.values.choice(
        [*forms, {"effort": "low", "exclude": True}, {"max_tokens": 2000}]
    )
    body |= maker.values.some(0.3, reasoning_effort=maker.values.choice(efforts))


@variation("chat", 0.5)
def describe_tools_and_formats_otherwise(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    for tool in body.get("tools") or ():
        tool["function"] |= values.some(
            0.2, strict=False, parameters=values.choice([None, {}]), description=""
        )
        tool["function"].pop(values.choice(["description", "parameters", "", "", ""]), None)
    if format := (body.get("response_format") or {}).get("json_schema"):
        format |= values.some(
            0.5, name=values.trace("Schema"), description=values.text("Schema"), strict=False
        )
        format.pop(values.choice(["strict", ""]), None)


@variation("chat", 0.1)
def choose_among_no_tools(body: Json, maker: AnswerMaker) -> None:
    body.setdefault("tool_choice", maker.values.choice(["auto", "none", "required"]))
    body.setdefault("parallel_tool_calls", maker.values.chance(0.3))


@variation("chat", 0.5)
def use_the_providers_own_settings(body: Json, maker: AnswerMaker) -> None:
    """Add settings that only this provider has. Some clash with one of OpenAI's, so that one must win."""
    values = maker.values
    if maker.route.provider == "messages":
        thinking = [{"type": "disabled"}, {"type": "adaptive"}, {"type": "enabled", "budget_tokens": 1024}]
        body |= values.some(
            0.3,
            top_k=values.choice([0, values.whole_number()]),
            thinking=values.choice(thinking),
            output_config=values.choice([{}, {"effort": "max"}, {"effort": "max"}]),
            stop_sequences=[values.trace("Stop")],
            cache_control={"type": "ephemeral", "ttl": "1h"},
            inference_geo="us",
        )
    elif maker.route.provider == "ollama":
        body |= values.some(
            0.25, **{name: values.choice(each) for name, each in ollamas_fields(values).items()}
        )
        options = values.some(
            0.3,
            **{
                name: values.choice([0, None, values.whole_number()])
                for name in ("seed", "top_k", "num_predict")
            },
            temperature=values.choice([0, None, values.fraction()]),
            stop=values.choice([values.trace("Stop"), [values.trace("Stop")]]),
        )
        body["options"] = body.get("options", {}) | options


@variation("chat", 0.15)
def ask_for_what_few_routes_carry(body: Json, maker: AnswerMaker) -> None:
    values = maker.values
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": []}}
    fields: list[Json] = [
        {"logprobs": True},
        {"top_logprobs": 2},
        {"n": 2},
        {"modalities": ["text", "audio"]},
        {"audio": {"voice": "alloy", "format": "wav"}},
        {"functions": [{"name": "f"}]},
        {"function_call": "auto"},
        {"verbosity": "low"},
        {"web_search_options": {}},
        {"own_setting": values.choice([0, False, ""])},
        {"tool_choice": allowed},
        {"tools": [{"type": "function", "function": {"name": "f"}}] * 2},
        {"tools": [{"type": "custom", "custom": {"name": "f"}}]},
        {"response_format": {"type": "json_object", "schema": object_schema(values)}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "answer"}}},
        {"temperature": 1.5},
        {"max_tokens": 0},
        {"max_tokens": values.whole_number(), "max_completion_tokens": 0},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": {}}}},
        {"output_config": "max"},
        {"stream": "false"},
        {"messages": values.choice([[], [{"role": "user", "content": None}]])},
        {"num_ctx": values.choice(["8192", 8192.5, True])},
    ]
    parts: list[Json] = [
        {"type": "input_audio", "input_audio": {"data": values.base64("Audio"), "format": "wav"}},
        {"type": "file", "file": {"file_id": values.trace("File")}},
        {"type": "image_url", "image_url": {"url": "ftp://images.invalid/a.png"}},
    ]
    if values.chance(0.8):
        body |= values.choice(fields)
    else:
        _parts(body["messages"][-1]).append(values.choice(parts))
