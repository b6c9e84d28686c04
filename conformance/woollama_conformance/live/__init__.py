"""Cases on the real programs that the fakes imitate.

`woollama-conformance live` tells the cases where those are.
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
