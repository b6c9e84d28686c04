"""A router that sends endless output, over HTTP or on stdio. Its first argument says what kind."""

import json
import os
import signal
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEFECT = sys.argv[1]
CHUNK = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
CHUNK["choices"] = [{"index": 0, "delta": {"content": "again "}}]
NOTE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "again"}}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "b", "version": "1"}}
PIECES = {
    "chunks": f"data: {json.dumps(CHUNK)}\n\n".encode(),
    "tiny-events": b"data:{}\n\n",
    "note-events": f"data: {json.dumps(NOTE)}\n\n".encode(),
    "notes": f"{json.dumps(NOTE)}\n".encode(),
    "blank-lines": b"\n",
    "one-line": b"a",
    "junk": b"\x1b]0;title\x07\xff\x00\n",
    "headers": b"x: y\r\n",
}


def babble(out):
    block = PIECES[DEFECT] * ((1 << 16) // len(PIECES[DEFECT]))
    with suppress(ConnectionError):
        while True:
            out.write(block)
            sys.stderr.buffer.write(b"\x1b[2J" * 1000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.flush_headers() if DEFECT == "headers" else self.end_headers()
        babble(self.wfile)


def turn_pages():
    for page, request in enumerate(map(json.loads, sys.stdin)):
        listing = {"tools": [], "prompts": [], "nextCursor": str(page)}
        if "id" in request:
            result = HELLO if request["method"] == "initialize" else listing
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if sys.argv[2:] != ["mcp"]:
    host, _, port = os.environ["WOOLLAMA_ADDRESS"].rpartition(":")
    ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
elif DEFECT == "pages":
    turn_pages()
elif DEFECT == "deaf":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.fork() or os.setsid()  # The child keeps the pipes open, from outside the process group.
    signal.pause()
else:
    babble(sys.stdout.buffer)
