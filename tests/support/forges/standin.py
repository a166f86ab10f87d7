"""A forge on loopback with one repository. It pages, limits and misbehaves as the real ones do."""

import hashlib
import itertools
import json
import re
import threading
import time
import traceback
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.runs import hour, sha

TOKEN = "secret-forge-token"
WEBHOOK_SECRET = "secret-of-the-webhook"


class RefusalError(Exception):
    def __init__(self, status, message="", headers=None):
        self.reply = status, {"message": message}, headers or {}


@dataclass
class Fault:
    """Strikes the next `times` requests that match `METHOD path`."""

    pattern: str
    status: int = 502
    message: str = ""
    headers: dict = field(default_factory=dict)
    times: float = 1
    takes_effect: bool = False
    delay: float = 0
    hangs: bool = False  # No answer comes while the stand-in lasts.


@dataclass
class Call:
    method: str
    path: str
    query: dict
    body: dict | None
    token: str
    reply_headers: dict = field(default_factory=dict)

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]


def route(method, pattern):
    def mark(function):
        function.route = method, pattern
        return function

    return mark


class StandIn:
    page_size: int

    def __init__(self):
        self.repository = f"acme/r{uuid.uuid4().hex[:8]}"
        self.pulls, self.comments, self.reports, self.calls, self.faults, self.crashes = {}, [], [], [], [], []
        self.commits, self.landed, self.jobs, self.writers = {}, {}, {}, {"maintainer": 7}
        self.quota, self.reset = 5000, time.time() + 3600
        self.ids = itertools.count(2**33)  # GitHub's have outgrown 32 bits.
        self.lock = threading.Lock()
        self.closing = threading.Event()
        for number in range(20, 30):
            self.add_commit(sha(number), [sha(number - 1)] * (number > 20), hours=number)
        self.trunk, self.tags = sha(29), {}

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.forge = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()
        assert not self.crashes, self.crashes[0]

    def add_commit(self, name, parents, message="A change", hours=100):
        self.commits[name] = {"sha": name, "parents": parents, "message": message, "time": hour(hours)}

    def push(self, number, push=0, base=29, **fields):
        """Open a pull request, or give it a new head."""
        head = sha(f"pull {number} push {push}")
        self.add_commit(head, [sha(base)])
        self.pulls[number] = {"head": head, "owner": "acme", "branch": f"topic-{number}", "closed": None}
        self.pulls[number] |= {"target": "main", **fields}
        return head

    def add_comment(self, number, author, body):
        self.comments.append({"id": next(self.ids), "number": number, "author": author, "body": body.strip()})
        return self.comments[-1]

    def comment_with_id(self, comment_id):
        return self.found({each["id"]: each for each in self.comments}, int(comment_id))

    def said(self, number=1):
        """The bodies of the bot's comments."""
        return [each["body"] for each in self.comments if (each["number"], each["author"]) == (number, self.login)]

    def writes(self):
        return [
            call for call in self.calls if call.method != "GET" and not re.search("access_tokens|graphql", call.path)
        ]

    def ancestry(self, name):
        commit = self.found(
            self.commits, self.trunk if name == "main" else self.tags.get(name.removeprefix("tags/"), name)
        )
        reached = {commit["sha"]: commit}
        for parent in commit["parents"]:
            reached |= {each["sha"]: each for each in self.ancestry(parent)}
        return sorted(reached.values(), key=lambda each: each["time"], reverse=True)

    def merge_base(self, one, other):
        shared = self.ancestry(other)
        return next(each for each in self.ancestry(one) if each in shared)

    def found(self, mapping, key):
        if key not in mapping:
            raise RefusalError(404, "Not Found")
        return mapping[key]

    def page(self, call, items):
        size, number = min(int(call.param("per_page", self.page_size)), 100), int(call.param("page", 1))
        if len(items) > size * number:
            call.reply_headers["Link"] = f'<{self.url}{call.path}?per_page={size}&page={number + 1}>; rel="next"'
        return items[size * (number - 1) : size * number]

    def answer(self, call, headers):
        self.calls.append(call)
        fault = next((f for f in self.faults if f.times and re.search(f.pattern, f"{call.method} {call.path}")), None)
        if not fault:
            return self._answer(call, headers)
        fault.times -= 1
        if fault.takes_effect:
            self._answer(call, headers)
        self.closing.wait(None if fault.hangs else fault.delay)
        return fault.status, {"message": fault.message}, fault.headers

    def _answer(self, call, headers):
        try:
            with self.lock:
                self.admit(call, headers)
                if not self.quota:
                    limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(self.reset))}
                    raise RefusalError(403, "API rate limit exceeded", limit)
                body = self._dispatch(call)
                tag = f'"{hashlib.sha1(json.dumps(body).encode()).hexdigest()}"'
                if call.method == "GET" and headers.get("If-None-Match") == tag:
                    return 304, None, {}
                self.quota -= 1
        except RefusalError as refusal:
            return refusal.reply
        except Exception:  # noqa: BLE001 (a request or a reply that the schemas refuse must fail the test)
            self.crashes.append(traceback.format_exc())
            return 422, {"message": "Validation Failed"}, {}
        return {"POST": 201, "DELETE": 204}.get(call.method, 200), body, {"ETag": tag, **call.reply_headers}

    def _dispatch(self, call):
        for function in vars(type(self)).values():
            method, pattern = getattr(function, "route", (None, ""))
            if method == call.method and (match := re.fullmatch(pattern.replace("~", self.root), call.path)):
                return function(self, call, *match.groups())
        raise RefusalError(404, "Not Found")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, token = urlsplit(self.path), self.headers.get("Authorization", "").removeprefix("Bearer ")
        path = re.sub("^/api/v[34]", "", url.path)
        call = Call(self.command, path, parse_qs(url.query), json.loads(content or "null"), token)
        status, body, headers = self.server.forge.answer(call, self.headers)
        content = b"" if body is None else json.dumps(body).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)
        except OSError:
            pass  # The caller gave up waiting.

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
