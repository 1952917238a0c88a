"""One question to a program that speaks JSON-RPC on its standard streams, after `initialize`."""

import json
import shlex
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from sessionmemd.integration.wiring import COMMAND_SECONDS, SERVER_NAME, WiringError

# Codex's app server reads `clientInfo`, and an MCP server all three.
_GREETING = {
    "clientInfo": {"name": SERVER_NAME, "version": "1"},
    "protocolVersion": "2025-06-18",
    "capabilities": {},
}


def call_program(words: Sequence[str], method: str) -> Any:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    try:
        with subprocess.Popen(
            words, cwd=Path.home(), stdin=pipe, stdout=pipe, stderr=nowhere
        ) as program:
            assert program.stdin is not None
            assert program.stdout is not None
            patience = threading.Timer(COMMAND_SECONDS, program.terminate)
            patience.start()
            try:
                _call(program.stdin, program.stdout, "initialize", _GREETING)
                return _call(program.stdin, program.stdout, method, {})
            finally:
                patience.cancel()
                program.terminate()
    except (OSError, ValueError) as error:
        raise WiringError(f"`{shlex.join(words)}` did not answer `{method}`: {error}") from None


def _call(requests: IO[bytes], replies: IO[bytes], method: str, params: object) -> Any:
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    requests.write(json.dumps(request).encode() + b"\n")
    requests.flush()
    for reply in map(json.loads, replies):
        if reply.get("id") == method:
            if "error" in reply:
                raise ValueError(reply["error"].get("message"))
            return reply["result"]
    raise ValueError("it ended")
