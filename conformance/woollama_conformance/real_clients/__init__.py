"""The clients that people run: what each sends, and what it needs of a reply.

`live` runs the real programs. The offline cases replay their captured requests.

Each client holds two turns with a tool call, which takes three requests. In the captures, the prose is
replaced by filler of the same length. A replay reads each reply as that client does, and in `live` CLIENT-4
warns if a replay and its real client disagree. After changing a version in this file, run `nox -s captures`.
"""

from typing import NamedTuple

from woollama_fixtures.turns import Call, call

from .script import NOTE_FILE

AREA = "clients"
# The clients judge the router, so their versions are fixed. After a change, capture their requests anew.
NPM_VERSIONS = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.4",
    "ai": "7.1.21",
    "@ai-sdk/openai": "4.0.145",
    "zod": "4.6.7",
}
PYPI_VERSIONS = {
    "openai-agents": "0.30.0",
    "pydantic-ai-slim[openai]": "2.85.0",
    "langgraph": "1.3.6",
    "langchain": "1.7.1",
    "langchain-openai": "1.8.11",
}


class RealClient(NamedTuple):
    title: str
    dialect: str
    """The one that it speaks on its default settings."""
    tool: Call
    """The call with which a model reads the note."""


_READ_NOTE = call("read_note", {"name": NOTE_FILE})
REAL_CLIENTS = {
    "codex": RealClient("Codex", "responses", call("exec_command", {"cmd": f"cat {NOTE_FILE}"})),
    "claude_code": RealClient("Claude Code", "messages", call("Read", {"file_path": NOTE_FILE})),
    "vercel_ai": RealClient("Vercel AI SDK", "responses", _READ_NOTE),
    "openai_agents": RealClient("openai-agents", "responses", _READ_NOTE),
    "pydantic_ai": RealClient("pydantic-ai", "responses", _READ_NOTE),
    "langgraph": RealClient("LangGraph", "chat", _READ_NOTE),
}
