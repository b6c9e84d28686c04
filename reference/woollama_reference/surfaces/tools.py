"""GET /v1/tools: the tools on offer, and the health of each server."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..downstream import ToolServer, ToolServers
from .http.endpoint import route
from .http.replies import json_reply


def routes(servers: ToolServers) -> list[Route]:
    async def list_all(request: Request, body: bytes) -> Response:
        await servers.started()
        offered = sorted((server.name, tool, name) for name, (server, tool) in servers.offered().items())
        return json_reply(
            {
                "tools": [f"{server}.{tool}" for server, tool, _ in offered],
                "data": [{"name": name, "server": server, "tool": tool} for server, tool, name in offered],
                "servers": [_described(server) for server in servers.servers.values()],
            }
        )

    return [route("GET", "/v1/tools", list_all)]


def _described(server: ToolServer) -> dict[str, Any]:
    details: dict[str, dict[str, Any]] = {
        "connected": {"tools": len(server.tools)},
        "retrying": {"attempts": server.failures, "last_error": server.last_error},
        "failed": {"reason": server.last_error},
    }
    transport = "http" if server.config.url else "stdio"
    described = {"name": server.name, "transport": transport, "health": server.health, "tools": 0}
    return described | details.get(server.health, {})
