"""A server that serves nothing. Its argument says how it answers every request."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def error(message, **fields):
    return {"error": {"message": message, "type": "invalid_request_error", **fields}}


ANSWERS = {
    "quoting": lambda request: (400, error(f"this request is not valid: {request}", input=request)),
    "not-found": lambda request: (404, error("not found")),
    "failing": lambda request: (500, error("internal error")),
    "agreeing": lambda request: (200, {}),
}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        request = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        status, value = ANSWERS[sys.argv[1]](request)
        body = json.dumps(value).encode()
        self.send_response_only(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer


host, _, port = os.environ["WOOLLAMA_ADDRESS"].rpartition(":")
ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
