"""Prepares what drawn configs refer to, and writes them as files."""

import json
import shutil
import socket
from contextlib import suppress
from functools import partial

from woollama_fixtures.backend import Listener
from woollama_fixtures.http import Request, Response, json_response

from ...target import Sandbox
from ...target.config import BUILT_IN_CLOUDS
from ..configs import CATALOGUE, CLOSED, FAKES, LISTERS, OLLAMAS_MODELS, SILENT, VARIABLES, Files
from ..data import Json

CREATED = {"m": 1_600_000_000, "big": 0, "qwen3": 1_600_000_000_000, "Big": "yesterday", "embed-1": True}
"""Providers date their models in seconds, in milliseconds, in other ways, or not at all."""
PAGE_SIZE = 3


def prepare(sandbox: Sandbox) -> dict[str, str]:
    """Set up the addresses and the catalogues of drawn configs, and return the variables that they name."""
    silent = Listener(_listen_in_silence)
    sandbox.cleanup.callback(silent.close)
    sandbox.provider.catalogues |= {name: partial(_catalogue, name) for name in LISTERS}
    sandbox.provider.catalogues.setdefault("ollama", OLLAMAS_MODELS)
    return VARIABLES | {
        FAKES: sandbox.provider.url,
        CLOSED: f"http://{sandbox.free_address()}",
        SILENT: f"http://127.0.0.1:{silent.port}",
    }


def _listen_in_silence(connection: socket.socket) -> None:
    with connection, suppress(OSError):
        while connection.recv(1 << 16):
            pass


def _catalogue(form: str, request: Request) -> Response:
    entries = [{"id": id} | ({"created": CREATED[id]} if id in CREATED else {}) for id in CATALOGUE]
    match form:
        case "paged":
            start = CATALOGUE.index(request.query["after_id"][0]) + 1 if "after_id" in request.query else 0
            end = start + PAGE_SIZE
            return json_response({"data": entries[start:end], "has_more": end < len(entries)})
        case "endless":
            # Only Anthropic's API has pages. Another provider may say this, and then repeat itself for ever.
            return json_response({"data": entries, "has_more": True})
        case "array":
            return json_response(entries)
        case "empty":
            return json_response({"object": "list", "data": None})
        case "failing":
            return json_response({"data": entries}, 500)
        case "garbled":
            return Response(json.dumps({"data": entries}).encode()[:-9])
    return json_response({"object": "list", "data": [*entries, entries[0]]})


def documents(files: Files, sandbox: Sandbox) -> tuple[Json, Json]:
    """Write the folder of patterns, and return the contents of inferencers.toml and recipes.toml."""
    if files.patterns:
        home = sandbox.home if files.patterns["dir"].startswith("~") else sandbox.config_dir
        shutil.rmtree(folder := home / "prompts", ignore_errors=True)
        (folder / "not-a-pattern").mkdir(parents=True)
        for name, text in files.prompts.items():
            (folder / name).mkdir()
            # One pattern is saved with a byte order mark.
            (folder / name / "system.md").write_bytes(text.encode("utf-8-sig" if " " in name else "utf-8"))
    # No built-in provider keeps its real address.
    moved = {name: {"base_url": sandbox.provider.base_url(name)} for name in BUILT_IN_CLOUDS}
    providers = files.providers | {
        name: table | files.providers.get(name, {}) for name, table in moved.items()
    }
    inferencers = {"inferencers": providers, "management_protocols": files.protocols}
    return inferencers, {"recipes": files.recipes, "patterns": files.patterns}
