"""A model that plays a script, for a program that holds several conversations at once.

An agent, its subagents and its compactor all ask the same server, in no fixed order. So replies are
filed under a cue, some words of a prompt. A request gets the next reply under the cue that stands
last in what its user said, and "Done." if no cue with replies left is there.
"""

import json
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler

from tests.support.agents import streams


@dataclass(frozen=True)
class Call:
    """`arguments` is a dict, or the text for a free-form tool such as Codex's `exec`."""

    tool: str
    arguments: dict | str
    namespace: str | None = None


@dataclass(frozen=True)
class Reply:
    """`input_tokens` is the whole context as the reply reports it, `cached_tokens` included."""

    text: str | None = None
    calls: tuple[Call, ...] = ()
    input_tokens: int = 1000
    cached_tokens: int = 300
    output_tokens: int = 20

    def filling_the_context(self):
        """The same reply, after which the program compacts."""
        return replace(self, input_tokens=990_000)


@dataclass(frozen=True)
class Exchange:
    request: dict
    cue: str | None
    reply: Reply


def says(text):
    return Reply(text)


def calls(tool, /, **arguments):
    return Reply(calls=(Call(tool, arguments),))


def runs(javascript):
    """A call of Codex's `exec`, which reaches the other tools as `tools.NAME`."""
    return Reply(calls=(Call("exec", javascript),))


class ScriptedModel:
    def __init__(self):
        self.exchanges = []
        self._scripts = {}
        self._lock = threading.Lock()

    def script(self, cue, *replies):
        """A reply may be a function, which makes one from the request."""
        self._scripts[cue] = list(replies)

    @property
    def unplayed(self):
        return {cue: replies for cue, replies in self._scripts.items() if replies}

    def request_for(self, cue):
        """The latest request that was answered from under this cue, as JSON text."""
        request = [each.request for each in self.exchanges if each.cue == cue][-1]
        return json.dumps(request, ensure_ascii=False)

    def handler(self):
        """The class that serves this model over HTTP."""
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                method = self.path.partition("?")[0].rpartition(":")[2]
                api = streams.APIS.get(method)
                if api is None:
                    self.send_error(404)
                    return
                events = model._answer(api, request)
                self.send_response(200)
                if method == "generateContent":
                    self._send("application/json", map(json.dumps, events))
                else:
                    self._send("text/event-stream", map(_spell_event, events))

            def _send(self, content_type, texts):
                self.send_header("Content-Type", content_type)
                self.end_headers()
                for text in texts:
                    self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        return Handler

    def _answer(self, api, request):
        with self._lock:
            said = "" if _asks_for_a_title(request) else "\n".join(api.user_texts(request))
            cue = max((cue for cue in self.unplayed if cue in said), key=said.rfind, default=None)
            reply = says("Done.") if cue is None else self._scripts[cue].pop(0)
            if callable(reply):
                reply = reply(request)
            self.exchanges.append(Exchange(request, cue, reply))
            return api.events(request, reply, len(self.exchanges))


def _asks_for_a_title(request):
    """The screens of Codex and Claude Code do so beside a first turn, and quote its prompt."""
    output = request.get("text") or request.get("output_config") or {}
    return output.get("format", {}).get("schema", {}).get("required") == ["title"]


def _spell_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
