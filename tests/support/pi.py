"""Real pi as an oracle: one Node process that opens session files and says what it finds."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import private_environment
from tests.support.outside import ROOT, program

_PACKAGES = ROOT / "clients/typescript"


class Pi:
    def __init__(self, home):
        for package in ("@earendil-works/pi-coding-agent", "pi-agent-core-reference"):
            if not (_PACKAGES / "node_modules" / package).exists():
                pytest.skip(f"{package} is not installed; run `make tools`")
        self._copy = home / "session.jsonl"
        self._process = subprocess.Popen(
            [program("node"), Path(__file__).with_name("pi_oracle.mjs")],
            cwd=_PACKAGES,
            env=private_environment(home) | {"PI_OFFLINE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def contexts(self, file, leaves=()):
        """pi 1.10's context on opening the file, and then at each of `leaves`."""
        return self._ask("contexts", file, leaves=list(leaves))

    def storage(self, file, leaves=()):
        """What JsonlSessionStorage holds. `paths` is for its own leaf, and then for `leaves`."""
        return self._ask("storage", file, leaves=list(leaves))

    def compact(self, file, first_kept):
        """The compaction entry that pi 1.10 would append."""
        return self._ask("compact", file, firstKept=first_kept)

    def close(self):
        self._process.communicate(timeout=60)

    def _ask(self, question, file, **fields):
        shutil.copyfile(file, self._copy)  # pi writes to the files that it opens.
        request = {"question": question, "file": str(self._copy), **fields}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        reply = json.loads(self._process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["answer"]
