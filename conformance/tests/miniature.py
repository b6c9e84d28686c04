"""A tiny router for the harness's own tests. Its first argument names its defect."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import tomllib
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DEFECT = sys.argv[1]
SERVED = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.answer(b"{}")

    do_DELETE = do_GET

    def do_POST(self):
        body = self.rfile.read(min(int(self.headers.get("content-length", 0)), 1 << 23))
        if DEFECT == "agreeable":
            return self.answer(b"{}")
        request = json.loads(body)
        if DEFECT == "dies" and "org/" in request["model"]:
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(7)
        if DEFECT == "chatters":
            print(f"asked for {request['model']}", flush=True)
            request["model"] = "fake/other"
        if DEFECT == "logs-late":
            threading.Timer(0.03, print, [f"served {request['model']}"], {"flush": True}).start()
            request["model"] = "fake/other" if "org/" in request["model"] else request["model"]
        if DEFECT == "rambles":
            print("word " * 5000, "the end", flush=True)
            request["model"] = "fake/other"
        if DEFECT == "tires" and next(SERVED) == 3:
            request["model"] = "fake/other"
        if DEFECT in ("hangs", "clings"):
            threading.Event().wait()
        if DEFECT == "floods":
            self.send_response(200)
            self.end_headers()
            while True:
                self.wfile.write(os.urandom(1 << 20))
                sys.stderr.buffer.write(os.urandom(1 << 18))
        if DEFECT == "shouts":
            print("\x1b[2J[red]</testcase>\x00", file=sys.stderr, flush=True)
            return self.answer(b"\x1b]0;title\x07[bold]<script>\xff")
        return self.answer(self.relayed(request))

    def relayed(self, request):
        name, _, model = request["model"].partition("/")
        request["model"] = {"keeps-prefix": request["model"], "loses-model": ""}.get(DEFECT, model)
        config = tomllib.loads(Path(os.environ["WOOLLAMA_CONFIG_DIR"], "inferencers.toml").read_text())
        url = config["inferencers"][name]["base_url"] + "/chat/completions"
        with urllib.request.urlopen(url, json.dumps(request).encode()) as response:
            reply = json.load(response)
        if DEFECT == "undated":
            del reply["created"]
        return json.dumps(reply).encode()

    def log_message(self, *_):
        pass


if DEFECT == "never-starts":
    sys.exit("no licence file")
if DEFECT == "never-listens":
    Path(os.environ["XDG_RUNTIME_DIR"], "woollama.addr").write_text(os.environ["WOOLLAMA_ADDRESS"] + "\n")
    print("warming up", file=sys.stderr, flush=True)
    signal.pause()
if DEFECT == "tells":
    Path(sys.argv[2]).write_text(json.dumps(dict(os.environ)))
if DEFECT == "clings":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children = [subprocess.Popen(["sleep", "600"], start_new_session=away) for away in (False, True)]
    with Path(sys.argv[2]).open("a") as pids:
        print(os.getpid(), *(child.pid for child in children), file=pids)

host, _, port = os.environ["WOOLLAMA_ADDRESS"].rpartition(":")
ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler).serve_forever()
