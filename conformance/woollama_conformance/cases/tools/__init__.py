"""Cases on the router as a client of MCP servers."""

from typing import Any

from ...client import Client


def tool_timeout(seconds: int) -> dict[str, str]:
    """Return the variables that set the tool timeout. Routers know it under two names."""
    return dict.fromkeys(["WOOLLAMA_TOOL_TIMEOUT", "WOOLLAMA_MCP_CALL_TIMEOUT_SECS"], str(seconds))


def tools_of(router: Client, server: str) -> list[str]:
    listed = router.get("/v1/tools").json["tools"]
    return sorted(name.removeprefix(f"{server}.") for name in listed if name.startswith(f"{server}."))


def health_of(router: Client, server: str) -> dict[str, Any]:
    entries = router.get("/v1/tools").json.get("servers")
    if not entries:
        raise AssertionError("expected GET /v1/tools to list the servers, received no servers")
    return next((entry for entry in entries if entry["name"] == server), {})
