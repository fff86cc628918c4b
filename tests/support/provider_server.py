"""A loopback server that plays a model provider: it checks each request by a dialect's rules, then follows a script."""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class RefusedError(Exception):
    """The real service would answer 400, in about these words."""


def demand(condition, complaint):
    if not condition:
        raise RefusedError(complaint)


@dataclass
class Turn:
    """What the model says, in no dialect. A call is a name and its arguments; a string is sent as it is."""

    text: str = ""
    calls: Iterable = ()
    reasoning: str = ""
    cut_short: bool = False


@dataclass
class Stream:
    """Exactly these events (dicts) or bytes. Then the body ends, the connection drops, or the server hangs."""

    events: Iterable
    then: str = "end"
    pause: float = 0
    status: int = 200
    label: str = "text/event-stream"


@dataclass
class Whole:
    """A reply that is not a stream."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: object
    body: dict | None
    client_port: int


class ProviderServer:
    """`script` is a list of replies, or a dict of such lists by role. A reply may be a function of the request."""

    def __init__(self, dialect, script=()):
        self.dialect = dialect
        self.script = {role: list(replies) for role, replies in script.items()} if isinstance(script, dict) else None
        self.replies = [] if isinstance(script, dict) else list(script)
        self.seen = []
        self.refused = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self._http.handle_error = lambda *_: None  # Clients hang up on purpose.
        self.port = self._http.server_port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = self.origin + dialect.base_path
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def last(self):
        return self.seen[-1].body

    def answer(self, seen):
        self.seen.append(seen)
        path = urlsplit(seen.path).path
        if seen.body is not None:
            if path != self.dialect.base_path + self.dialect.path:
                return Whole(404, {"error": {"message": "no such path"}})
            try:
                self.dialect.check(seen.body, seen.headers)
            except RefusedError as refusal:
                self.refused.append(str(refusal))
                return Whole(400, {"error": {"type": "invalid_request_error", "message": str(refusal)}})
        replies = self.replies if self.script is None else self.script.get(seen.headers["X-Agent-Role"], [])
        reply = replies.pop(0) if replies else Turn("Done.")
        reply = reply(seen) if callable(reply) else reply
        return Stream(self.dialect.events(reply, seen.body)) if isinstance(reply, Turn) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._serve(None)

    def do_POST(self):
        self._serve(json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode()))

    def _serve(self, body):
        reply = self.server.provider.answer(Seen(self.path, self.headers, body, self.client_address[1]))
        if isinstance(reply, Whole):
            data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self._begin(reply.status, {"Content-Type": "application/json", "Content-Length": len(data)} | reply.headers)
            self.wfile.write(data)
        else:
            self._stream(reply)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, reply):
        closing = self.server.provider.closing
        self._begin(reply.status, {"Content-Type": reply.label, "Transfer-Encoding": "chunked"})
        for event in reply.events:
            data = event if isinstance(event, bytes) else frame(event)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            if closing.wait(reply.pause):
                break
        if reply.then == "end":
            self.wfile.write(b"0\r\n\r\n")
        elif reply.then == "hang":
            closing.wait()
        self.close_connection = reply.then != "end"


def frame(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")
