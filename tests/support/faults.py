"""An HTTP server on loopback that answers from a script, for the faults that a real service cannot be asked for."""

import contextlib
import gzip
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = object()


@dataclass
class Answer:
    status: int
    body: object = None  # Text is sent as it is, anything else as JSON.
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: object
    time: float


STORED = Answer(201, {"id": 1, "url": "/p/demo/runs/1", "results": 1})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            content = gzip.decompress(content)
        server = self.server
        server.requests.append(Request(self.path, dict(self.headers), json.loads(content or "null"), time.monotonic()))
        answer = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        if answer is HANG_UP:
            return
        body = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Length": str(len(body)), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_server():
    """Gives the answers of its `script` in turn, and the last one for ever. Keeps `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = [STORED], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def refusing_address():
    """The URL of a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
