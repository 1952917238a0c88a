import json
import uuid

from tests.agents.samples import Sample


class Events(Sample):
    agent = "copilot-cli"
    tokens = 100

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.file = home / f".copilot/session-state/{self.id}/events.jsonl"
        self.events, self._seconds = [], 0
        self._begin()

    def turn(self, prompt, answer):
        self.add("user.message", content=prompt, transformedContent=f"<now>9</now>\n\n{prompt}")
        self.add("system.message", role="system", content="You are an agent.")
        self.add("assistant.message", content=answer, toolRequests=[])
        self._spend()
        self.add("hook.start", hookType="agentStop", input={"timestamp": 1767603600000})

    def inject(self, text):
        self.add("user.message", content=text, source="skill-shop")

    def run(self, command, output):
        self.use("bash", f"{output}\n<shellId: 0 completed with exit code 0>", command=command)

    def edit(self, path):
        self.use("edit", "ok", path=path, old_str="a", new_str="b")

    def rewind(self):
        prompt = [each for each in self.events if each["type"] == "user.message"][-1]
        del self.events[self.events.index(prompt) :]

    def compact(self, summary):
        self.add("session.compaction_complete", success=False, error="Compaction Cancelled")
        self.add("session.compaction_complete", success=True, summaryContent=summary)

    def set_title(self, title):
        self.file.with_name("workspace.yaml").write_text(f"name: '{title}'\nuser_named: true\n")

    def use(self, tool, output, **arguments):
        call = {"toolCallId": f"c{len(self.events)}"}
        request = call | {"name": tool, "arguments": arguments}
        self.add("assistant.message", content="", toolRequests=[request])
        self.add("tool.execution_start", **call, toolName=tool, arguments=arguments)
        self.add("tool.execution_complete", **call, success=True, result={"content": output})

    def add(self, kind, **data):
        self._seconds += 1
        time = f"2026-01-05T09:{self._seconds // 60:02}:{self._seconds % 60:02}.000Z"
        parent = self.events[-1]["id"] if self.events else None
        place = {"id": str(uuid.uuid4()), "timestamp": time, "parentId": parent}
        self.events.append({"type": kind, "data": data, **place})
        self.file.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps(each, separators=(",", ":")) + "\n" for each in self.events)
        self.file.write_text("".join(lines))

    def hook_calls(self, occasion):
        names = {
            "start": ["sessionStart", "userPromptSubmitted"],
            "prompt": ["userPromptSubmitted"],
            "turn end": ["agentStop"],
        }
        fields = {"sessionId": self.id, "cwd": self.cwd, "timestamp": 1767603600000}
        return [([self.agent, name], fields) for name in names[occasion]]

    def _begin(self):
        self.add("session.start", sessionId=self.id, context={"cwd": self.cwd})

    def _spend(self):
        usage = {"model": "m", "inputTokens": 80, "cacheReadTokens": 30, "outputTokens": 20}
        self.add("session.usage_record", usage=usage)


class OlderEvents(Events):
    """It counts tokens only as it ends, and has the folder only in `workspace.yaml`."""

    def set_title(self, title):
        settings = f"cwd: {self.cwd}\nname: {json.dumps(title)}\nuser_named: true\n"
        self.file.with_name("workspace.yaml").write_text(settings)

    def _begin(self):
        self.add("session.start", sessionId=self.id)
        self.file.with_name("workspace.yaml").write_text(f"id: {self.id}\ncwd: {self.cwd}\n")

    def _spend(self):
        turns = sum(each["type"] == "system.message" for each in self.events)
        metrics = {"m": {"usage": {"inputTokens": 80 * turns, "outputTokens": 20 * turns}}}
        self.add("session.shutdown", sessionStartTime=1767603600000, modelMetrics=metrics)
