from tests.agents.samples import Sample
from tests.support import entries


class SessionFile(Sample):
    agent = "pi"
    tokens = 70

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        folder = "--{}--".format(self.cwd.strip("/").replace("/", "-"))
        self.file = home / f".pi/agent/sessions/{folder}/2026-01-05T09-00-00-000Z_{self.id}.jsonl"
        self.lines = [entries.HEADER | {"id": self.id, "cwd": self.cwd}]
        self.leaf = None

    @property
    def name(self):
        return self.id

    def turn(self, prompt, answer):
        self.before_prompt = self.leaf
        self._add(entries.user(prompt))
        self._add(entries.assistant(answer, tokens=self.tokens))

    def inject(self, text):
        self._add({"type": "custom_message", "customType": "x", "content": text, "display": False})

    def run(self, command, output):
        self._use("bash", output, command=command)

    def edit(self, path):
        self._use("edit", "ok", path=path, oldText="a", newText="b")

    def rewind(self):
        self.leaf = self.before_prompt

    def compact(self, summary):
        self._add(entries.compaction(self.leaf, summary))

    def set_title(self, title):
        self._add({"type": "session_info", "name": title})

    def _use(self, tool, output, **arguments):
        call_id = f"c{len(self.lines)}"
        self._add(entries.assistant(calls=[(call_id, tool, arguments)]))
        self._add(entries.result(call_id, output))

    def _add(self, entry):
        links = {"id": f"e{len(self.lines)}", "parentId": self.leaf, "timestamp": entries.TIME}
        self.lines.append(entry | links)
        self.leaf = links["id"]
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(entries.jsonl(*self.lines))
