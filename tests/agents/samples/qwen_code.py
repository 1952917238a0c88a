"""Qwen Code's records, as 0.24.4 writes them."""

import json
import re
import uuid

from tests.agents.samples import Sample
from tests.support.records import START, iso


class Chat(Sample):
    agent = "qwen-code"
    tokens = 1020
    version = "0.24.4"

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        project = re.sub("[^A-Za-z0-9]", "-", self.cwd)
        self.file = home / ".qwen/projects" / project / "chats" / f"{self.id}.jsonl"
        self.clock, self.last, self.before_prompts = START, None, []

    def folder_to_move(self):
        return self.file.parents[1]

    def turn(self, prompt, answer):
        self.prompt(prompt)
        self.system("file_history_snapshot", snapshots=[])
        self.reply({"text": answer})

    def scripted_turn(self, prompt, answer):
        self.prompt(prompt)
        self.reply({"text": answer})

    def inject(self, text):
        message = {"role": "user", "parts": [{"text": text}]}
        self.add("user", subtype="notification", provenance="system", message=message)

    def run(self, command, output):
        self.call("run_shell_command", {"command": command}, {"output": output})

    def edit(self, path):
        arguments = {"file_path": path, "old_string": "a", "new_string": "b"}
        self.call("edit", arguments, {"output": "The file has been updated."})

    def rewind(self):
        self.last = self.before_prompts.pop()
        self.system("rewind", truncatedCount=2)

    def compact(self, summary):
        summary += "\n\nResume the prior task using the summary above."
        history = [
            {"role": "user", "parts": [{"text": summary}]},
            {"role": "model", "parts": [{"text": "Got it. Thanks for the additional context!"}]},
        ]
        self.system("chat_compression", info={"compressionStatus": 1}, compressedHistory=history)

    def set_title(self, title):
        self.system("custom_title", customTitle=title, titleSource="manual")

    def prompt(self, *texts):
        self.before_prompts.append(self.last)
        message = {"role": "user", "parts": [{"text": text} for text in texts]}
        self.add("user", provenance="real_user", message=message)
        self.system("attribution_snapshot", snapshot={})

    def reply(self, *parts):
        self.respond()
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 20, "totalTokenCount": 1020}
        message = {"role": "model", "parts": parts}
        self.add("assistant", model="qwen3-coder-plus", message=message, usageMetadata=usage)

    def respond(self, **fields):
        counts = {"input": 1000, "cached_content": 300, "output": 20, "total": 1020}
        event = {f"{name}_token_count": count for name, count in counts.items()}
        event |= {"event.name": "qwen-code.api_response", "model": "qwen3-coder-plus"}
        self.system("ui_telemetry", uiEvent=event | fields)

    def call(self, name, arguments, response, shown=""):
        call = {"id": f"call_{self.clock}", "name": name}
        self.reply({"functionCall": call | {"args": arguments}})
        message = {"role": "user", "parts": [{"functionResponse": call | {"response": response}}]}
        outcome = {"callId": call["id"], "resultDisplay": shown}
        self.add("tool_result", message=message, toolCallResult=outcome)

    def system(self, subtype, **payload):
        self.add("system", subtype=subtype, systemPayload=payload)

    def add(self, kind, **fields):
        self.clock += 1
        record = {"uuid": str(uuid.uuid4()), "parentUuid": self.last, "sessionId": self.id}
        record |= {"timestamp": iso(self.clock), "type": kind, "cwd": self.cwd}
        record |= {"version": self.version, **fields}
        self.last = record["uuid"]
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a") as file:
            print(json.dumps(record, separators=(",", ":"), ensure_ascii=False), file=file)
