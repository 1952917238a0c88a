"""The real OpenClaw, and a scripted Telegram through which people reach it."""

import contextlib
import json
import queue
import subprocess
import threading
from functools import partial

from tests.support.agents.offline import URL, start_offline
from tests.support.agents.programs import Program, find_program
from tests.support.agents.screen import open_screen
from tests.support.outside import program
from tests.support.pi_cli import node

_PATIENCE_SECONDS = 150


class OpenClaw(Program):
    def __init__(self, home, project):
        super().__init__(
            [node(), *find_program("openclaw/openclaw.mjs", "openclaw")], home, project
        )
        self.env |= {"DO_NOT_TRACK": "1", "OPENCLAW_NO_AUTO_UPDATE": "1"}
        provider = {"baseUrl": URL, "apiKey": "dummy", "api": "anthropic-messages"}
        provider["models"] = [{"id": "m", "name": "m", "contextWindow": 200_000}]
        defaults = {"workspace": str(project), "skipBootstrap": True}
        defaults |= {"model": {"primary": "scripted/m"}, "heartbeat": {"every": "0m"}}
        defaults["compaction"] = {"memoryFlush": {"enabled": False}, "keepRecentTokens": 1}
        telegram = {"botToken": "1:dummy", "apiRoot": URL, "dmPolicy": "open", "allowFrom": ["*"]}
        telegram |= {"streaming": {"mode": "off"}, "commands": {"native": False}}
        self.settings = home / ".openclaw/openclaw.json"
        self.settings.parent.mkdir(exist_ok=True)
        settings = {
            "update": {"checkOnStart": False},
            "models": {"providers": {"scripted": provider}},
            "agents": {"defaults": defaults},
            "gateway": {"mode": "local", "auth": {"mode": "token", "token": "dummy"}},
            "channels": {"telegram": telegram},
            "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
        }
        self.settings.write_text(json.dumps(settings))

    def run_at_gateway(self, prompt):
        """One turn of its owner's, in the main session."""
        self._beside_gateway("agent", "--agent", "main", "--message", prompt)

    def compact(self):
        self._beside_gateway("sessions", "compact", "agent:main:main")

    def screen(self, *arguments):
        return open_screen(partial(self._join, *arguments))

    def _beside_gateway(self, *arguments):
        with self._join(*arguments, stdin=subprocess.DEVNULL) as process:
            assert process.wait(_PATIENCE_SECONDS) == 0

    @contextlib.contextmanager
    def _join(self, *arguments, **streams):
        """Start it once more, in the gateway's network namespace."""
        enter = [program("nsenter"), "--target", str(self.process.pid), "--user", "--net"]
        words = [*enter, "--preserve-credentials", *self.words, *arguments]
        with subprocess.Popen(words, cwd=self.project, env=self.env, **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def gateway(self):
        telegram = Telegram()
        with (self.home / "gateway.log").open("w") as log:
            options = {"cwd": self.project, "env": self.env, "stdin": subprocess.DEVNULL}
            options |= {"stdout": log, "stderr": log}
            handler = telegram.handler(self.model.handler())
            with start_offline([*self.words, "gateway"], handler, **options) as self.process:
                assert telegram.is_polled.wait(_PATIENCE_SECONDS)
                yield telegram


class Telegram:
    """As much of the Bot API as a bot needs for direct messages."""

    def __init__(self):
        self._updates, self._replies = queue.Queue(), queue.Queue()
        self._count = 0
        self.is_polled = threading.Event()

    def say(self, person, text):
        """Send as the user with this number, and return the bot's reply."""
        self._count += 1
        sender = {"id": person, "is_bot": False, "first_name": f"P{person}"}
        message = self._message(person, text) | {"from": sender}
        self._updates.put({"update_id": self._count, "message": message})
        return self._replies.get(timeout=_PATIENCE_SECONDS)

    def handler(self, base):
        answer = self._answer

        class Handler(base):
            def do_GET(self):
                self.do_POST()

            def do_POST(self):
                if not self.path.startswith("/bot"):
                    super().do_POST()
                    return
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                result = answer(self.path.rpartition("/")[2], json.loads(body or "{}"))
                with contextlib.suppress(ConnectionError):
                    self.send_response(200)
                    self.send_header("Content-Type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps({"ok": True, "result": result}).encode())

        return Handler

    def _message(self, chat, text):
        place = {"id": int(chat), "type": "private"}
        return {"message_id": self._count, "date": 1767603600, "chat": place, "text": text}

    def _answer(self, method, fields):
        match method:
            case "getMe":
                return {"id": 1, "is_bot": True, "first_name": "Claw", "username": "claw_bot"}
            case "getUpdates":
                self.is_polled.set()
                with contextlib.suppress(queue.Empty):
                    return [self._updates.get(timeout=1)]
                return []
            case "sendMessage":
                self._count += 1
                self._replies.put(fields["text"])
                return self._message(fields["chat_id"], fields["text"])
        return True
