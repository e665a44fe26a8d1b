"""A scripted model server on loopback, which speaks the OpenAI protocol and Anthropic's Messages.

    with Server(StandIn(lambda lat, lon: 0.9 if lat > 0 else 0.1)) as server:
        ...  # draw compatible:anything with base_url=server.url
        server.handler = lambda request: refusal(402, "no credit")
        assert len(server.requests) == 12

A handler takes a `Request`, and returns a `Response` or a JSON body for status 200.
"""

import json
import math
import random
import re
import sys
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COORDINATES = re.compile(r"([\d.]+)° ([NS]), ([\d.]+)° ([EW])")
MESSAGE_FIELDS = {"model", "max_tokens", "messages", "system", "thinking", "output_config"}
MESSAGE_FIELDS |= {"temperature", "top_p", "top_k", "stop_sequences", "metadata", "cache_control"}


@dataclass
class Request:
    path: str
    body: dict
    headers: dict
    """With names in lower case."""
    time: float
    """On `time.monotonic`."""

    @property
    def prompt(self):
        return self.body.get("prompt") or self.body["messages"][-1]["content"]

    @property
    def point(self):
        """The last latitude and longitude in the prompt, in the default notation."""
        lat, north, lon, east = COORDINATES.findall(self.prompt)[-1]
        return float(lat) * (1 if north == "N" else -1), float(lon) * (1 if east == "E" else -1)


@dataclass
class Response:
    body: object
    """JSON, or bytes to send as they are. None hangs up without a reply."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    stall: float = 0.0
    """Seconds to trickle blank lines before the body."""


def refusal(status, message, headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def position(token, top):
    """One entry of `logprobs.content`, from probabilities by token."""
    listed = [{"token": text, "logprob": math.log(p)} for text, p in top.items() if p > 0]
    return {"token": token, "logprob": math.log(top[token]), "top_logprobs": listed}


def reply(text, *positions, **fields):
    """A chat reply with one choice."""
    choice = {"index": 0, "message": {"content": text}, "finish_reason": "stop"}
    choice["logprobs"] = {"content": list(positions)} if positions else None
    return {"choices": [choice], "usage": {"prompt_tokens": 40, "completion_tokens": 1}, **fields}


def as_message(chat):
    """A chat reply as the Messages API gives it."""
    choice, usage = chat["choices"][0], chat["usage"]
    return {
        "id": chat.get("id", f"msg_{uuid.uuid4().hex}"),
        "type": "message",
        "role": "assistant",
        "model": chat.get("model"),
        "content": [{"type": "text", "text": choice["message"]["content"]}],
        "stop_reason": "max_tokens" if choice["finish_reason"] == "length" else "end_turn",
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "output_tokens": usage["completion_tokens"],
        },
    }


def northern_land(lat, lon):
    return 0.9 if lat > 0 else 0.2


class StandIn:
    """A well-behaved model. Each request uses 40 tokens in, and 1 out for each choice."""

    def __init__(self, p_land=northern_land, *, logprobs=True, n=True, cost=None, labels=None):
        self.p_land, self.logprobs, self.n, self.cost = p_land, logprobs, n, cost
        self.labels = labels or ("Land", "Water")
        self._random = random.Random(0)

    def __call__(self, request):
        p = self.p_land(*request.point)
        count = request.body.get("n", 1) if self.n else 1
        choices = [self._choice(index, p, request.body) for index in range(count)]
        usage = {"prompt_tokens": 40, "completion_tokens": count, "total_tokens": 40 + count}
        if self.cost is not None:
            usage["cost"] = self.cost
        return {"choices": choices, "usage": usage}

    def _choice(self, index, p, body):
        first, second = self.labels
        word = first if self._random.random() < p else second
        said = {"text": f" {word}"} if "prompt" in body else {"message": {"content": word}}
        choice = {"index": index, **said, "finish_reason": "stop", "logprobs": None}
        if self.logprobs and body.get("logprobs"):
            choice["logprobs"] = {"content": [position(word, {first: p, second: 1 - p})]}
        return choice


def replying(say, cost=None):
    """A model whose every sample is `say(request)`, which can use `request.prompt` or `.point`.

    A character is a token, so that a long reply is cut off. A request uses 40 tokens in.
    """

    def handle(request):
        body = request.body
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        texts = [str(say(request)) for _ in range(body.get("n", 1))]
        choices = [
            {"index": index, "finish_reason": "length" if len(text) >= limit else "stop"}
            | (
                {"text": text[:limit]}
                if "prompt" in body
                else {"message": {"content": text[:limit]}}
            )
            for index, text in enumerate(texts)
        ]
        output = sum(min(len(text), limit) for text in texts)
        usage = {"prompt_tokens": 40, "completion_tokens": output}
        return {"choices": choices, "usage": usage | ({} if cost is None else {"cost": cost})}

    return handle


def named(model):
    """A well-behaved model whose replies give this name."""
    return lambda request: StandIn()(request) | {"model": model}


class Script:
    """Gives the replies in turn, then repeats the last. Each may be a handler."""

    def __init__(self, *replies):
        self._replies = list(replies)
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            given = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return given(request) if callable(given) else given


class Server:
    def __init__(self, handler=None, *, latency=0.0, pages=None, tls=None):
        self.handler = handler or StandIn()
        self.latency, self._tls = latency, tls
        self.pages = pages or {}
        """What GET gives, by path."""
        self.requests = []
        """Every POST, as it arrived."""
        self.gets = []
        self.peak = 0
        """The most POSTs that were being answered at once."""
        self._active = 0
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = _Listener(("127.0.0.1", 0), _Connection)
        self._http.owner = self
        if self._tls:
            self._http.socket = self._tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        self._http.owner = None

    def route(self, method, path, headers, raw):
        """A subclass's reply to a call that is not for the model."""

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._active += 1
            self.peak = max(self.peak, self._active)
        try:
            is_message = request.path.endswith("/messages")
            given = self._message(request) if is_message else self.handler(request)
            time.sleep(max(0.0, request.time + self.latency - time.monotonic()))
            return given
        finally:
            with self._lock:
                self._active -= 1

    def _message(self, request):
        if not request.headers.keys() >= {"x-api-key", "anthropic-version"}:
            return refusal(401, "x-api-key and anthropic-version are required")
        if request.body.keys() - MESSAGE_FIELDS or request.body["messages"][0]["role"] != "user":
            return refusal(400, "Extra inputs are not permitted")
        given = self.handler(request)
        return as_message(given) if isinstance(given, dict) and "choices" in given else given


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if not (owner := self.server.owner):
            return self._send(Response(None))
        if given := owner.route(self.command, self.path, self._request({}).headers, b""):
            return self._send(given)
        owner.gets.append(self._request({}))
        return self._send(owner.pages.get(self.path) or refusal(404, "no such page"))

    do_DELETE = do_GET

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        if len(raw) < length or not (owner := self.server.owner):
            return self._send(Response(None))
        if given := owner.route("POST", self.path, self._request({}).headers, raw):
            return self._send(given)
        return self._send(owner.answer(self._request(json.loads(raw))))

    def _request(self, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.path, body, headers, time.monotonic())

    def _send(self, given):
        response = given if isinstance(given, Response) else Response(given)
        if response.body is None:
            self.close_connection = True
            return
        raw = response.body
        raw = raw if isinstance(raw, bytes) else json.dumps(raw).encode()
        blanks = round(response.stall / 0.02)
        headers = {"Content-Type": "application/json", **response.headers}
        headers["Content-Length"] = len(raw) + blanks
        lines = [f"HTTP/1.1 {response.status} Scripted", *(f"{k}: {v}" for k, v in headers.items())]
        head = "\r\n".join([*lines, "", ""]).encode()
        with suppress(ConnectionError):
            for _ in range(blanks):
                self.wfile.write(head + b"\n")
                head = b""
                time.sleep(0.02)
            self.wfile.write(head + raw)

    def log_message(self, *_):
        pass
