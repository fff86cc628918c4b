"""A Chat Completions server on loopback that answers from a script, and refuses the histories that real ones do."""

import itertools
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USUAL = {
    "analyzer": {"route": "direct_execution"},
    "monitor": {"decision": "continue"},
    "judge": {"verdict": "PASS", "summary": "The request is met."},
    "summarizer": "A summary of the earlier work.",
}
PLANNED = {"route": "requires_plan"}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments); arguments given as a string are sent as they are."""
    reasoning: str = ""
    finish: str | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    call_id: str | None = None


@dataclass
class Request:
    role: str
    step: str | None
    body: dict
    size: int
    key: str

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def step(id, **fields):
    return {"id": id, "goal": f"Goal of {id}", **fields}


def plan(*steps):
    return {"goal": "Do the work", "steps": list(steps)}


def forever(reply):
    return itertools.repeat(reply)


def fault_in(messages):
    if [message["role"] for message in messages].count("system") != 1 or messages[0]["role"] != "system":
        return "there must be one system message, and it must be first"
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            if unanswered[:1] != [message["tool_call_id"]]:
                return "a result answers no call, or is out of order"
            del unanswered[0]
        elif unanswered:
            break
        elif message["role"] == "assistant":
            calls = message.get("tool_calls") or []
            unanswered = [made["id"] for made in calls]
            if not calls and not message.get("content"):
                return "an assistant message is empty"
            try:
                for made in calls:
                    json.loads(made["function"]["arguments"])
            except ValueError:
                return "a call's arguments are not JSON"
    return "a call has no result" if unanswered else None


class FakeModel(ThreadingHTTPServer):
    """`script` maps `role` or `role:step` to replies: text, an object, a `Reply`, or a function of the request."""

    def __init__(self, script=None, window_tokens=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.window_tokens = window_tokens
        self.requests, self.refused = [], []
        self.closing = threading.Event()
        self._lock, self._numbers = threading.Lock(), itertools.count(1)
        self.load(script or {})
        self._serving = threading.Thread(target=self._serve, daemon=True)
        self._serving.start()

    def load(self, script):
        self._script = {key: iter(replies) for key, replies in script.items()}

    def of(self, role, step=None):
        return [request for request in self.requests if request.role == role and step in (None, request.step)]

    def close(self):
        self.closing.set()
        if self._serving.is_alive():
            socket.create_connection(self.server_address).close()
            self._serving.join()
        self.server_close()

    def _serve(self):
        """`serve_forever` would have to wake all the time, to end at once."""
        while not self.closing.is_set():
            self.handle_request()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose, when they cancel."""

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            if fault := fault_in(request.messages):
                self.refused.append(fault)
                return Reply(fault, status=400)
            if re.search(r'"pattern": "(?!\^[^"]*\$")', json.dumps(request.body.get("tools"))):
                self.refused.append("llama.cpp refuses a pattern that is not anchored")
            if self.window_tokens and request.size // 4 > self.window_tokens:
                return Reply(f"This model's maximum context length is {self.window_tokens} tokens.", status=400)
            replies = self._script.get(f"{request.role}:{request.step}") or self._script.get(request.role) or iter(())
            reply = next(replies, USUAL.get(request.role, "Done."))
        try:
            reply = reply(request) if callable(reply) else reply
        except Exception as error:
            self.refused.append(f"the script raised {error!r}")
            return Reply("the script failed", status=400)
        return reply if isinstance(reply, Reply) else Reply(reply if isinstance(reply, str) else json.dumps(reply))

    def frames(self, request, reply):
        deltas = [{"reasoning_content": reply.reasoning}] * bool(reply.reasoning)
        deltas += [{"content": reply.text[at : at + 40]} for at in range(0, len(reply.text), 40)]
        for index, (name, arguments) in enumerate(reply.calls):
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            id = reply.call_id or f"call_{self.server_port}_{next(self._numbers)}"
            deltas.append({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
        yield from ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        finish = reply.finish or ("tool_calls" if reply.calls else "stop")
        usage = {"prompt_tokens": request.size // 4, "completion_tokens": 20}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(200, json.dumps({"data": [{"id": "fake"}, {"id": "fake-large"}]}))

    def do_POST(self):
        raw, header = self.rfile.read(int(self.headers["Content-Length"])), self.headers.get
        key = header("Authorization", "").removeprefix("Bearer ")
        request = Request(header("X-Agent-Role"), header("X-Agent-Step"), json.loads(raw), len(raw), key)
        reply = self.server.reply_to(request)
        self.server.closing.wait(reply.delay)
        if reply.status != 200:
            return self._send(reply.status, json.dumps({"error": {"message": reply.text}}), reply.headers)
        lines = [*map(json.dumps, self.server.frames(request, reply)), "[DONE]"]
        return self._send(200, "".join(f"data: {line}\n\n" for line in lines), {"Content-Type": "text/event-stream"})

    def _send(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(text), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())
