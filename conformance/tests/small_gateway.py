"""A small gateway with a config of its own, for the tests of targets: small_gateway.py CONFIG ADDRESS

The config names a `provider` and `models`. Its other keys each switch on a quirk of real gateways.
"""

import json
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, message):
        self.answer(status, json.dumps({"error": {"message": message, "type": "api_error"}}).encode())

    def do_GET(self):
        self.refuse(404, "no such route")

    def do_POST(self):
        gateway, config = self.server, self.server.config
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        gateway.posts.append(body)
        names = {model["id"]: model["name"] for model in config["models"]}
        if self.path != config.get("base_path", "/v1") + "/chat/completions":
            return self.refuse(404, "no such route")
        if "key" in config and self.headers["authorization"] != f"Bearer {config['key']}":
            return self.refuse(config.get("status_without_key", 401), "wrong key")
        if body["model"] not in names or time.monotonic() < gateway.closed_until:
            return self.refuse(503, "the model is not available")
        status, reply = gateway.ask_provider(body | {"model": names[body["model"]]})
        if status >= 500:
            gateway.closed_until = time.monotonic() + config.get("breaker_seconds", 0)
        if field := config.get("drops"):
            reply = reply.replace(f'"{field}"'.encode(), b'"another"')
        return self.answer(status, b"{}" if config.get("loses_replies") else reply)

    def log_message(self, *_):
        pass


class SmallGateway(ThreadingHTTPServer):
    def __init__(self, config, address="127.0.0.1:0"):
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), Handler)
        self.config, self.posts = config, []
        self.closed_until = time.monotonic() + config.get("loading_seconds", 0)

    def ask_provider(self, body):
        provider = self.config["provider"]
        headers = {"authorization": f"Bearer {provider['key']}"}
        request = urllib.request.Request(
            provider["base_url"] + "/chat/completions", json.dumps(body).encode(), headers
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def probe_forever(self):
        while True:
            self.ask_provider({"model": "m", "messages": [{"role": "user", "content": "Anybody home?"}]})
            time.sleep(0.01)


if __name__ == "__main__":
    config = json.loads(Path(sys.argv[1]).read_text())
    gateway = SmallGateway(config, "127.0.0.1:0" if config.get("picks_its_port") else sys.argv[2])
    print(f"listening on 127.0.0.1:{gateway.server_port}", flush=True)
    if config.get("probes"):
        threading.Thread(target=gateway.probe_forever, daemon=True).start()
    gateway.serve_forever()
