"""What agents rely on in the Responses API: state that needs no set-up, and Codex's kinds of tools.

The proof of a history is what the model was shown, never its answer.
"""

from typing import Any

from woollama_fixtures import says
from woollama_fixtures.http import Request
from woollama_fixtures.provider import Answer, Provider

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
COUNT = {"type": "function", "name": "count", "description": "Counts.", "parameters": SCHEMA}
SIGNATURE = {"google": {"thought_signature": "c2ln"}}


def answering(request: Request) -> Answer:
    """Answer u1 with a1, and u2 with a2."""
    assert request.prompt
    return says(request.prompt.messages[-1].text.replace("u", "a", 1))


def shown(provider: Provider) -> list[str]:
    """Give the text of each message in the model's latest request."""
    return [text for _, text in provider.prompts[-1].texts] if provider.prompts else []


def output_of(call_id: str, output: object = "1 2 3") -> dict[str, Any]:
    return {"type": "function_call_output", "call_id": call_id, "output": output}
