"""Cases on the real programs that the fakes imitate.

`woollama-conformance live` tells the cases where those are.

The parts have these limits:

- `ollama`: a case looks only for a word that the model cannot have guessed. Unless the user names an Ollama,
  one is started on loopback with a temporary home, and stopped afterwards. Its model is kept at q8_0, with a
  template that lets it call tools.
- `mcp`: the official runner uses the router's names for its fixtures. Its three scenarios on skills, which
  the reference does not declare, are left out. So is `tasks-status-notifications`, which has no checks.
  `server-sse-polling` resumes no stream.
- `claude`: the CLI gets a dummy key, and the model is a scripted Messages API on loopback. A control without
  the lockdown does get the shell, the unlisted tool and the file.
- `clients`: each reply arrives in one piece.
- `coding`: the agents' instructions are cut to one sentence.

The area `fakes` sends the same probes to each fake and to the real Ollama, MCP servers and `claude`. It
compares statuses, error codes and the shapes of replies.
"""

from pathlib import Path

FOLDER = Path(__file__).parent

OLLAMA_URL = "WOOLLAMA_LIVE_OLLAMA_URL"
MODEL = "WOOLLAMA_LIVE_MODEL"
CLAUDE = "WOOLLAMA_LIVE_CLAUDE"
NODE = "WOOLLAMA_LIVE_NODE"
MCP_PACKAGES = "WOOLLAMA_LIVE_MCP_PACKAGES"
NPM_PACKAGES = "WOOLLAMA_LIVE_NPM_PACKAGES"
CLIENTS_PYTHON = "WOOLLAMA_LIVE_CLIENTS_PYTHON"


def example(name: str) -> str:
    """Return the script of an example server, from the wheel or else from the checkout."""
    installed = FOLDER / "examples"
    return str((installed if installed.is_dir() else FOLDER.parents[2] / "examples") / name / "server.py")
