from tests.agents.samples import Sample
from tests.support.records import ClaudeLog


class Transcript(Sample):
    agent = "claude-code"
    tokens = 160

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.file = home / f".claude/projects/-shop/{self.id}.jsonl"
        self.log = ClaudeLog(self.id, self.cwd)

    def turn(self, prompt, answer):
        self.before_prompt = self.log.turn(prompt, answer)["parentUuid"]
        self.log.write(self.file)

    def inject(self, text):
        self.log.attach("hook_additional_context", content=[text])
        self.log.write(self.file)

    def run(self, command, output):
        self._use("Bash", output, command=command)

    def edit(self, path):
        self._use("Edit", "ok", file_path=path, old_string="a", new_string="b")

    def rewind(self):
        self.log.last = self.before_prompt

    def compact(self, summary):
        self.log.compact(summary)
        self.log.write(self.file)

    def set_title(self, title):
        self.log.add({"type": "ai-title", "aiTitle": title})
        self.log.write(self.file)

    def _use(self, tool, output, **arguments):
        call_id = f"c{len(self.log.records)}"
        self.log.call(call_id, tool, **arguments)
        self.log.result(call_id, output, toolUseResult={"stdout": output})
        self.log.write(self.file)
