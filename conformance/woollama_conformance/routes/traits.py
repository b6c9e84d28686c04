"""Names the things in a prompt or a turn that some routes cannot carry."""

from woollama_fixtures.dialects.endpoint import parse_arguments
from woollama_fixtures.prompts import Image, JsonOutput, Prompt, Reasoning, ToolCall, ToolResult
from woollama_fixtures.turns import Turn


def traits_of_prompt(prompt: Prompt) -> set[str]:
    parts = [part for _, part in prompt.parts]
    results = [part for part in parts if isinstance(part, ToolResult)]
    in_results = [part for result in results for part in result.parts if isinstance(part, Image)]
    images = [part for part in parts if isinstance(part, Image)] + in_results
    thoughts = [part for part in parts if isinstance(part, Reasoning)]
    found = {
        "tools": prompt.tools,
        "strict_tools": any(tool.strict for tool in prompt.functions),
        "tool_history": results or any(isinstance(part, ToolCall) for part in parts),
        "tool_errors": any(result.is_error for result in results),
        "images": images,
        "image_detail": any(image.detail for image in images),
        "linked_images": any(not image.url.startswith("data:") for image in images),
        "images_in_results": in_results,
        "earlier_reasoning": thoughts,
        "signatures": any(thought.signature for thought in thoughts),
        "json_object": prompt.settings.output == JsonOutput(),
        "blank_stop": any(not sequence.strip() for sequence in prompt.settings.stop or ()),
        "high_temperature": (prompt.settings.temperature or 0) > 1,
    }
    return {*prompt.settings.given(), *(trait for trait in found if found[trait])}


def traits_of_turn(turn: Turn) -> set[str]:
    style = turn.style
    event_framing = [style.comments, style.bom, style.multiline, style.named, not style.space]
    chat_quirks = [style.prelude, style.nulls, style.fresh_ids, style.repeated_finish, style.interleaved]
    found = {
        "calls": turn.calls,
        "broken_arguments": any(
            not isinstance(parse_arguments("".join(call.fragments) or "{}"), dict) for call in turn.calls
        ),
        "reasoning": turn.thoughts,
        "signatures": any(thought.signature for thought in turn.thoughts),
        "refusal": turn.refusal,
        "content_filter": turn.finish == "content_filter",
        "event_framing": any(event_framing) or style.newline == "\r",
        "chat_quirks": any(chat_quirks) or not style.done or any(t.key != "reasoning" for t in turn.thoughts),
    }
    return {trait for trait in found if found[trait]}
