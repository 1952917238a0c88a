"""A scripted model on loopback, which speaks both OpenAI's and Anthropic's API."""

import contextlib
import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("openai", "anthropic")
_ANTHROPIC_ENDINGS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass
class Says:
    """The model's text. `tokens` is the reported usage, and `gate` an event to wait for first."""

    text: str | None
    ending: str = "stop"
    tokens: int | None = 100
    gate: threading.Event | None = None


@dataclass
class Http:
    """A response as it stands. A `length` above the body's makes the server hang up early."""

    status: int
    body: str = "{}"
    headers: dict = field(default_factory=dict)
    length: int | None = None


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    def lines(self, tag):
        """The JSON lines in one part of the default prompt."""
        part = self.prompt.partition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0]
        return [json.loads(line) for line in part.splitlines()]

    @property
    def ids(self):
        return [line["id"] for line in self.lines("new_messages")]


def item(text, source, section="decisions", replaces=None):
    return {"section": section, "text": text, "source": source, "replaces": replaces}


def notes_down(*items, **options):
    return Says(json.dumps({"items": items}), **options)


class ModelServer(ThreadingHTTPServer):
    """Gives the answers in `script` in order, and after those one that adds nothing.

    An answer may be a function, which makes one from the call.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._gates = []
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        while self._gates:
            self._gates.pop().set()
        self.script = []
        self.calls = []
        self._arrivals = queue.Queue()

    def gate(self):
        self._gates.append(threading.Event())
        return self._gates[-1]

    def wait_for_call(self):
        return self._arrivals.get(timeout=60)

    def url(self, provider):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if provider == "openai" else "")

    def settings(self, provider, **more):
        return {"provider": provider, "name": "scripted", "base_url": self.url(provider), **more}

    def take(self, call):
        nothing = Says('{"memories": []}') if "<list>" in call.prompt else notes_down()
        answer = self.script.pop(0) if self.script else nothing
        self.calls.append(call)
        self._arrivals.put(call)
        return answer(call) if callable(answer) else answer

    def close(self):
        self.reset()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.take(Call(self.path, headers, body))
        if isinstance(answer, Says):
            if answer.gate:
                answer.gate.wait()
            spell = _anthropic_message if self.path == "/v1/messages" else _openai_completion
            answer = Http(200, json.dumps(spell(answer)))
        data = answer.body.encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", answer.length or len(data))
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _openai_completion(says):
    message = {"role": "assistant", "content": says.text}
    completion = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": says.ending}],
    }
    if says.tokens is not None:
        parts = {"prompt_tokens": says.tokens - 10, "completion_tokens": 10}
        completion["usage"] = parts | {"total_tokens": says.tokens}
    return completion


def _anthropic_message(says):
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [] if says.text is None else [{"type": "text", "text": says.text}],
        "stop_reason": _ANTHROPIC_ENDINGS[says.ending],
    }
    if says.tokens is not None:
        cached = {"cache_read_input_tokens": 5, "cache_creation_input_tokens": None}
        message["usage"] = {"input_tokens": says.tokens - 15, "output_tokens": 10, **cached}
    return message
