import hashlib
import json
import uuid

from tests.agents.samples import Sample

_SPENT = {"input": 80, "output": 15, "cached": 30, "thoughts": 5, "tool": 0, "total": 100}


class _Chat(Sample):
    tokens = 100

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.lines, self.messages, self._seconds = [], [], 0
        self.hash = hashlib.sha256(self.cwd.encode()).hexdigest()
        self.header = {"sessionId": self.id, "projectHash": self.hash, "startTime": self._now()}
        self.file = home / f".gemini/tmp/shop/chats/session-2026-01-05T09-00-{self.id[:8]}.jsonl"
        self.file.parent.mkdir(parents=True, exist_ok=True)
        (self.file.parents[1] / ".project_root").write_text(self.cwd)
        (home / ".gemini/projects.json").write_text(json.dumps({"projects": {self.cwd: "shop"}}))

    def turn(self, prompt, answer):
        self.log.write_text(json.dumps([*self._typed(), {"sessionId": self.id, "message": prompt}]))
        self.say("user", [{"text": prompt}])
        self.say("gemini", answer, tokens=_SPENT, model="gemini-2.5-pro")

    def inject(self, text):
        self.say("user", [{"text": f"<hook_context>{text}</hook_context>"}])

    def run(self, command, output):
        self.use("run_shell_command", f"Output: {output}", command=command)

    def edit(self, path):
        self.use("replace", "ok", file_path=path, old_string="a", new_string="b")

    def say(self, kind, content, **fields):
        message = {"id": str(uuid.uuid4()), "timestamp": self._now(), "type": kind}
        message |= {"content": content, **fields}
        self.messages.append(message)
        self.write(message)
        return message

    def use(self, tool, output, **arguments):
        call = {"id": f"c{len(self.lines)}", "name": tool}
        result = [{"functionResponse": call | {"response": {"output": output}}}]
        message = self.say("gemini", "", model="gemini-2.5-pro")
        for outcome in {"status": "scheduled"}, {"status": "success", "result": result}:
            message["toolCalls"] = [call | {"args": arguments} | outcome]
            self.write(message)
        return result

    def hook_calls(self, occasion):
        names = {
            "start": ["SessionStart", "BeforeAgent"],
            "prompt": ["BeforeAgent"],
            "turn end": ["AfterAgent"],
        }
        fields = {"session_id": self.id, "transcript_path": str(self.file), "cwd": self.cwd}
        return [([self.agent], fields | {"hook_event_name": name}) for name in names[occasion]]

    @property
    def log(self):
        return self.file.parents[1] / "logs.json"

    def files_with_prompts(self):
        return sorted([self.file, self.log])

    def _typed(self):
        return json.loads(self.log.read_text()) if self.log.exists() else []

    def _now(self):
        self._seconds += 1
        return f"2026-01-05T09:{self._seconds // 60:02}:{self._seconds % 60:02}.000Z"

    def _drop_last_turn(self):
        prompt = [each for each in self.messages if each["type"] == "user"][-1]
        del self.messages[self.messages.index(prompt) :]
        return prompt["id"]


class Lines(_Chat):
    agent = "gemini-cli"

    def write(self, line):
        self.lines.append(json.dumps(line, separators=(",", ":")))
        self.file.write_text("\n".join([json.dumps(self.header), *self.lines, ""]))

    def use(self, tool, output, **arguments):
        self.say("user", super().use(tool, output, **arguments))

    def rewind(self):
        self.write({"$rewindTo": self._drop_last_turn()})

    def compact(self, summary):
        """The last two messages stay in the context."""
        old, self.messages = self.messages, []
        self.say("user", [{"text": f"<state_snapshot>{summary}</state_snapshot>"}])
        self.say("gemini", [{"text": "Got it. Thanks for the additional context!"}])
        for kept in old[-2:]:
            content = kept["content"]
            self.say(kept["type"], [{"text": content}] if isinstance(content, str) else content)
        self.write({"$patch": {"removeIds": [each["id"] for each in old]}})

    def set_title(self, title):
        self.write({"$set": {"summary": title}})


class Document(_Chat):
    agent = "gemini-cli"

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.file = self.file.with_suffix(".json")

    def write(self, line):
        self.lines.append(line)
        self.file.write_text(json.dumps(self.header | {"messages": self.messages}, indent=2))

    def rewind(self):
        self._drop_last_turn()

    def set_title(self, title):
        self.header["summary"] = title
        self.write(None)
