"""Codex and Claude Code on a real model, with nothing between them and the router.

Their instructions are replaced by one sentence, which a small model on a CPU reads in time.
"""

from ..cases import clause, configured, needs
from .client_programs import Workplace
from .test_ollama import CAPITAL, on_ollama, steady

INSTRUCTIONS = "Answer in one short sentence. Use no tool."


def with_a_small_model(sandbox):
    return on_ollama(recipes={"small": steady()})


@clause("CLIENT-6")
@needs("client.responses")
@configured(with_a_small_model)
def test_codex_finishes_a_turn_on_ollama(sandbox, router):
    workplace = Workplace(sandbox, router.url, "woollama/small")
    (workplace.folder / "instructions.md").write_text(INSTRUCTIONS)
    settings = [
        f"model_instructions_file={workplace.folder / 'instructions.md'}",
        "include_permissions_instructions=false",
        "include_environment_context=false",
        "skills.include_instructions=false",
        "tools.experimental_request_user_input.enabled=false",
        *(f"features.{tools}=false" for tools in ("shell_tool", "multi_agent", "goals", "view_image")),
    ]

    (answer,) = workplace.ask("codex", [CAPITAL], [f"--config={setting}" for setting in settings])

    assert "Paris" in answer, "Codex shows the model's answer"


@clause("CLIENT-6")
@needs("client.messages")
@configured(with_a_small_model)
def test_claude_code_finishes_a_turn_on_ollama(sandbox, router):
    workplace = Workplace(sandbox, router.url, "woollama/small")

    (answer,) = workplace.ask(
        "claude_code", [CAPITAL], ["--bare", "--tools=", f"--system-prompt={INSTRUCTIONS}"]
    )

    assert "Paris" in answer, "Claude Code shows the model's answer"
