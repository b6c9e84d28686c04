"""A conversation store over REST, with one JSON file for each thread under CONVSTORE_DIR.

In mcp.json: "conversationStore": {"type": "http", "url": "http://127.0.0.1:9000"}
It asks for no password, so it belongs on loopback.
"""

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

FOLDER = Path(os.environ.get("CONVSTORE_DIR") or "~/.local/state/woollama/rest-convstore").expanduser()


def save(path: Path, messages: list[Any] | None) -> None:
    """On disk when this returns. A crash leaves the old thread or the new one, never a mixture."""
    draft = path.with_suffix(".new")
    if messages is None:
        draft.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
    else:
        with draft.open("w", encoding="utf-8") as file:
            json.dump(messages, file, ensure_ascii=False)
            file.flush()
            os.fsync(file)
        draft.replace(path)
    folder = os.open(FOLDER, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def append(path: Path, body: bytes) -> Response:
    try:
        added = json.loads(body)
    except ValueError:
        added = None
    if not isinstance(added, list) or not all(isinstance(message, dict) for message in added):
        return refusal(400, "the body must be a JSON array of messages")
    if not path.exists():
        return refusal(404, "there is no such thread; PUT makes one")
    save(path, messages := json.loads(path.read_bytes()) + added)
    return JSONResponse({"ok": True, "count": len(messages)})


async def thread(request: Request) -> Response:
    body = await request.body()
    # Nothing below awaits, so two requests never interleave their reads and writes.
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", name := request.path_params["id"]):
        return refusal(400, "a thread's id is made of letters, digits, _ and -")
    path = FOLDER / f"{name}.json"
    match request.method:
        case "PATCH":
            return append(path, body)
        case "PUT":
            if not path.exists():
                save(path, [])
        case "DELETE":
            save(path, None)
        case _:
            return Response(path.read_bytes() if path.exists() else b"[]", media_type="application/json")
    return Response(status_code=204)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=9000)
    options = parser.parse_args()
    os.umask(0o077)
    FOLDER.mkdir(parents=True, exist_ok=True)
    app = Starlette(routes=[Route("/threads/{id}", thread, methods=["GET", "PUT", "PATCH", "DELETE"])])
    if options.host == "127.0.0.1":  # Or a web page could reach the store under a name of its own.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    uvicorn.run(app, host=options.host, port=options.port, log_level="warning")
