import json
import subprocess

import pytest

from tests.support.entries import user
from tests.support.faulty_extractor import COMMAND, Gate
from tests.support.outside import program


def test_socat_drives_the_four_core_operations(new_daemon):
    socat = [program("socat"), "-t", "60", "-"]
    daemon = new_daemon(command=COMMAND).start()
    gate = Gate(daemon.home)

    def send(op, **fields):
        process = subprocess.Popen(
            [*socat, f"UNIX-CONNECT:{daemon.socket}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        with process.stdin:
            process.stdin.write(json.dumps({"op": op, "session": "shell", **fields}).encode())
        return process

    def reply_to(process):
        with process:
            return json.load(process.stdout)

    leaf = reply_to(send("append", entries=[user("héllo"), user(gate.cue)]))["leaf"]
    assert reply_to(send("read-path"))["entries"][0]["message"]["content"] == "héllo"
    assert reply_to(send("notify-sample", context_tokens=20_000))["decision"] == "started"
    with gate.holding():
        waiting = send("wait-for-extraction", timeout=60)
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(2)
    assert reply_to(waiting) == {"ok": True, "outcome": "done", "through": leaf, "last_error": None}
