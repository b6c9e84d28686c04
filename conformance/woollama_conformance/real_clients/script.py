"""The conversation that every client holds, live or replayed: two turns, with a tool call in the first.

That takes three requests, which are called its steps here.
"""

from woollama_fixtures.http import Request
from woollama_fixtures.prompts import Prompt, ToolResult, text_of
from woollama_fixtures.provider import Answer
from woollama_fixtures.turns import Call, Thought, Turn, says

NOTE_FILE, NOTE = "note.txt", "marmot-42"
QUESTIONS = ("What does the note say?", "And which animal is that?")
ANSWERS = ("It holds a code.", "A ground squirrel.")
PREFACE = "I will read it."


def model_that_calls(tool: Call) -> Answer:
    """Answer by what the prompt holds, since a client may repeat a request or send others of its own."""

    def answer(request: Request) -> Turn:
        assert request.prompt, "the provider accepted the request"
        if step := step_of(request.prompt):
            return says(*ANSWERS[step - 1].partition(" "))
        return says(Thought("The note is a file.", signature="c2lnbmVk"), PREFACE, tool)

    return answer


def step_of(prompt: Prompt) -> int:
    """Tell which of the three requests a prompt belongs to, from 0."""
    if any(QUESTIONS[1] in text for _, text in prompt.texts):
        return 2
    return int(any(isinstance(part, ToolResult) for _, part in prompt.parts))


def model_was_told_all(prompts: list[Prompt], step: int, tool: Call) -> None:
    """Require that the model's last prompt has the client's tool and all of the conversation so far."""
    if not prompts:
        raise AssertionError("expected the provider to accept a request, received none")
    prompt = prompts[-1]
    said = {
        role: "".join(m.text for m in prompt.messages if m.role == role) for role in ("user", "assistant")
    }
    results = text_of([part for _, part in prompt.parts if isinstance(part, ToolResult)])
    facts = [
        (0, "the client's tool", tool.tool in [each.name for each in prompt.functions]),
        (0, "the first question", QUESTIONS[0] in said["user"]),
        (1, "the tool's result", NOTE in results),
        (2, "its own first answer", ANSWERS[0] in said["assistant"]),
        (2, "the second question", QUESTIONS[1] in said["user"]),
    ]
    if lost := [what for since, what, arrived in facts if since <= step and not arrived]:
        raise AssertionError(f"expected the whole conversation, received a prompt without {', '.join(lost)}")
