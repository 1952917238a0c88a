import json

from tests.agents.samples import Sample
from tests.support.records import CodexLog


class Rollout(Sample):
    agent = "codex"
    tokens = 100

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.file = home / f".codex/sessions/2026/01/05/rollout-2026-01-05T09-00-00-{self.id}.jsonl"
        self.log = CodexLog(self.id, self.cwd)

    def turn(self, prompt, answer):
        self.log.turn(prompt, answer)
        self.log.write(self.file)

    def inject(self, text):
        facts = {"content_item_kinds": ["hooks.additional_context"]}
        self.log.say("user", text, internal_chat_message_metadata_passthrough=facts)
        self.log.write(self.file)

    def run(self, command, output):
        self._use("exec_command", output, cmd=command)

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n-a\n+b\n*** End Patch"
        self._use("apply_patch", "ok", input=patch)

    def rewind(self):
        self.log.event("thread_rolled_back", num_turns=1)

    def compact(self, summary):
        self.log.line("compacted", message=summary, replacement_history=[])
        self.log.write(self.file)

    def set_title(self, title):
        self.log.event("thread_name_updated", thread_name=title)
        self.log.write(self.file)

    def _use(self, tool, output, **arguments):
        call_id = f"c{len(self.log.records)}"
        self.log.item("function_call", name=tool, call_id=call_id, arguments=json.dumps(arguments))
        self.log.item("function_call_output", call_id=call_id, output=output)
        self.log.write(self.file)
