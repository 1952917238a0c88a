"""The three programs, each with a scratch home, a dummy key, an empty environment and no input."""

import contextlib
import json
import re
import subprocess
from functools import partial

import pytest

from tests.support.agents.model import ScriptedModel, calls, says
from tests.support.agents.offline import URL, start_offline
from tests.support.agents.screen import open_screen
from tests.support.outside import ROOT, program
from tests.support.pi_cli import PACKAGE, node

_PATIENCE_SECONDS = 120
_CODEX_SETTINGS = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "workspace-write"

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
apps = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false
"""


class Program:
    """Works in the git repository `project`. Add to `env` what a hook or an MCP server needs."""

    # Patterns for what its screen shows once it takes input, and after the answer of a turn.
    READY = TURN_END = ""

    def __init__(self, words, home, project):
        self.words, self.home = words, home
        self.model = ScriptedModel()
        self.last_output = ""
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": "/usr/bin:/bin"}
        self.work_in(project)

    def work_in(self, project):
        self.project = project
        subprocess.run([program("git"), "init", "--quiet", project], env=self.env, check=True)

    def sent_for(self, prompt, *options):
        """Run one turn, and return the text of the first request that it made."""
        self.model.script(prompt, says("Done."))
        self.run(prompt, *options)
        return self.model.request_for(prompt)

    def start(self, *arguments, stdin=subprocess.PIPE):
        """A context manager for the running program."""
        return start_offline(
            [*self.words, *arguments],
            self.model.handler(),
            cwd=self.project,
            env=self.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @contextlib.contextmanager
    def screen(self, *arguments):
        """Yield its interactive screen, ready for input, as for a user who has been here before."""
        command = [program("setsid"), "--ctty", *self.words, *arguments, *self._prepare_screen()]
        env = self.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        start = partial(start_offline, command, self.model.handler(), cwd=self.project, env=env)
        with open_screen(start) as screen:
            screen.wait_for(self.READY)
            yield screen

    def ask(self, screen, prompt, answer):
        """Have one turn on the screen, and return the text of its request."""
        self.model.script(prompt, says(answer))
        screen.enter(prompt)
        screen.wait_for(re.escape(answer) + self.TURN_END)
        return self.model.request_for(prompt)

    def _prepare_screen(self):
        """Answer what the screen would first ask, and return further arguments."""
        return []

    def finish(self, process):
        """Wait for the program to play the whole script and end, and return what it printed."""
        output, errors = process.communicate(timeout=_PATIENCE_SECONDS)
        assert process.returncode == 0, output + errors
        assert not self.model.unplayed, output + errors
        self.last_output = output + errors
        return output

    def command(self, *arguments):
        with self.start(*arguments, stdin=subprocess.DEVNULL) as process:
            return self.finish(process)


class ClaudeCode(Program):
    READY = FOOTER = r"shift\+tab to cycle"
    TURN_END = r"[\s\S]*· done "

    def __init__(self, home, project):
        super().__init__(find_program("@anthropic-ai/claude-code-linux-*64/claude"), home, project)
        self.allowed_tools = ["Bash", "Edit", "Write"]
        self.env |= {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        allowed = ["--allowedTools", ",".join(self.allowed_tools)]
        output = self.command("--print", prompt, "--output-format", "json", *allowed, *options)
        return json.loads(output)["session_id"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, "--resume", session, *options)

    def type(self, prompt, *options):
        """As `run`, but recorded as its desktop app records a person's prompt."""
        self.env["CLAUDE_CODE_ENTRYPOINT"] = "claude-desktop"
        try:
            return self.run(prompt, *options)
        finally:
            del self.env["CLAUDE_CODE_ENTRYPOINT"]

    def run_with_queued_prompt(self, prompt, queued, *options):
        """One turn, in which the user types `queued` while a command runs."""
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        with self.start("--print", *streams, "--allowedTools", "Bash", *options) as process:

            def enter(text):
                _send(process, type="user", message={"role": "user", "content": text})

            def type_meanwhile(_request):
                enter(queued)
                return calls("Bash", command="sleep 0.2")

            self.model.script(prompt, type_meanwhile)
            enter(prompt)
            session = _receive(process, type="result")["session_id"]
            self.finish(process)
        return session

    def _prepare_screen(self):
        _update_json(
            self.home / ".claude.json",
            hasCompletedOnboarding=True,
            customApiKeyResponses={"approved": ["dummy"]},
            projects={str(self.project): {"hasTrustDialogAccepted": True}},
        )
        return []

    def transcript(self, session):
        (file,) = self.home.glob(f".claude/projects/*/{session}.jsonl")
        return file


class Codex(Program):
    """The default model makes every call from inside `exec`. "gpt-5.5" calls tools directly."""

    FOOTER = "for shortcuts"
    READY, TURN_END = rf"default · ~[\s\S]*{FOOTER}", r"[\s\S]*Worked for"

    def __init__(self, home, project, model_name="gpt-6.3-astra"):
        super().__init__(find_program("@openai/codex-linux-*/vendor/*/bin/codex"), home, project)
        self.model_name = model_name
        self.env["SCRIPTED_API_KEY"] = "dummy"
        self.settings = home / ".codex/config.toml"
        self.settings.parent.mkdir(exist_ok=True)
        self.settings.write_text(_CODEX_SETTINGS)

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        output = self.command("exec", "--json", "--model", self.model_name, *options, prompt)
        return json.loads(output.partition("\n")[0])["thread_id"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, *options, "resume", session)

    def run_for_client(self, name, prompt):
        """One turn through its app server, for a program that calls itself `name`."""
        with self.start("app-server") as process:
            client = {"name": name, "version": "1"}
            _send(process, id=1, method="initialize", params={"clientInfo": client})
            _receive(process, id=1)
            _send(process, id=2, method="thread/start", params={"model": self.model_name})
            thread = _receive(process, id=2)["result"]["thread"]["id"]
            turn = {"threadId": thread, "input": [{"type": "text", "text": prompt}]}
            _send(process, id=3, method="turn/start", params=turn)
            _receive(process, method="turn/completed")
            self.finish(process)
        return thread

    def import_from_other_agents(self):
        """Do what /import does for their sessions."""
        with self.start("app-server") as process:
            client = {"name": "tests", "version": "1"}
            _send(process, id=1, method="initialize", params={"clientInfo": client})
            _receive(process, id=1)
            _send(process, id=2, method="externalAgentConfig/detect", params={"includeHome": True})
            found = _receive(process, id=2)["result"]["items"]
            items = {"migrationItems": [item for item in found if item["itemType"] == "SESSIONS"]}
            _send(process, id=3, method="externalAgentConfig/import", params=items)
            done = _receive(process, method="externalAgentConfig/import/completed")
        return [each["target"] for each in done["params"]["itemTypeResults"][0]["successes"]]

    def approve_hooks(self):
        """Do in the scratch home what a user does in /hooks."""
        with self.start("app-server") as process:
            client = {"name": "tests", "version": "1"}
            _send(process, id=1, method="initialize", params={"clientInfo": client})
            _receive(process, id=1)
            _send(process, id=2, method="hooks/list", params={})
            (folder,) = _receive(process, id=2)["result"]["data"]
        with self.settings.open("a") as settings:
            for hook in folder["hooks"]:
                settings.write(f"\n[hooks.state.{json.dumps(hook['key'])}]\n")
                settings.write(f"trusted_hash = {json.dumps(hook['currentHash'])}\n")

    def _prepare_screen(self):
        trust = f'\n[projects."{self.project}"]\ntrust_level = "trusted"\n'
        if trust not in (settings := self.settings.read_text()):
            self.settings.write_text(settings + trust)
        return ["--model", self.model_name]

    def transcript(self, session):
        (file,) = self.home.glob(f".codex/sessions/**/rollout-*-{session}.jsonl")
        return file


class Pi(Program):
    """pi as it comes. tests/support/pi_cli.py has one that loads the checkout's extension."""

    FOOTER = r"\(auto\)"
    READY, TURN_END = rf"(\[Extensions\]|handover>)[\s\S]*{FOOTER}", r"(?![\s\S]*Working)"

    def __init__(self, home, project):
        script = PACKAGE / "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"
        super().__init__([node(), script], home, project)
        self.env |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        provider = {"baseUrl": URL, "api": "anthropic-messages", "apiKey": "dummy"}
        provider["models"] = [{"id": "m", "contextWindow": 1_000_000}]
        (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"test": provider}}))

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        output = self.command("--mode", "json", "--model", "test/m", *options, "--print", prompt)
        return json.loads(output.partition("\n")[0])["id"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, "--session", session, *options)

    def _prepare_screen(self):
        """Even a short session can then be compacted."""
        _update_json(self.home / ".pi/agent/settings.json", compaction={"keepRecentTokens": 1})
        return ["--model", "test/m"]


def find_program(pattern, folder="agents"):
    """`folder` is the one in `.tools` that has its package."""
    found = list((ROOT / ".tools" / folder / "node_modules").glob(pattern))
    return found or pytest.skip(f"{pattern} is missing; run `make tools`")


def _update_json(file, **members):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | members))


def _send(process, **message):
    print(json.dumps(message), file=process.stdin, flush=True)


def _receive(process, **fields):
    for message in map(json.loads, process.stdout):
        if fields.items() <= message.items():
            return message
    raise AssertionError(f"it ended before it sent {fields}: {process.stderr.read()}")
