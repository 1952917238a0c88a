"""Those we are measured beside: pi, and the OpenAI Agents SDK's SQLiteSession."""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

from agents import SQLiteSession

from benchmarks.speed.report import Samples
from tests.support.outside import ROOT

_PI = ROOT / "clients/typescript/node_modules/@earendil-works/pi-coding-agent"


class Pi:
    """pi 1.10's SessionManager in a Node process, which times itself."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("pi_peer.mjs")
        self._node = subprocess.Popen(
            [ROOT / ".tools/node/bin/node", script, _PI / "dist/core/session-manager.js"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PI_OFFLINE": "1"},
        )
        self.last_result: object = None

    def time(self, work: str, times: int, **arguments: object) -> Samples:
        assert self._node.stdin is not None
        assert self._node.stdout is not None
        command = json.dumps({"work": work, "times": times, **arguments}, default=str)
        self._node.stdin.write(command.encode() + b"\n")
        self._node.stdin.flush()
        answer = json.loads(self._node.stdout.readline())
        self.last_result = answer["result"]
        return list(answer["samples"])

    def close(self) -> None:
        self._node.communicate()


class Sqlite:
    """SQLiteSession as it comes: on a file, in WAL mode, syncing each commit."""

    def __init__(self, file: Path, name: str, history: Iterable[Any] = ()) -> None:
        self._runner = asyncio.Runner()
        self._session = SQLiteSession(name, file)
        self._runner.run(self._session.add_items(list(history)))

    def time_appends(self, message: Any, times: int) -> Samples:
        return self._time(lambda: self._session.add_items([message]), times)

    def time_turns(self, message: Any, times: int) -> Samples:
        async def turn() -> None:
            await self._session.add_items([message])
            await self._session.get_items()

        return self._time(turn, times)

    def close(self) -> None:
        self._session.close()
        self._runner.close()

    def _time(self, work: Callable[[], Awaitable[None]], times: int) -> Samples:
        async def measure() -> Samples:
            samples = []
            for _ in range(times):
                started = time.perf_counter()
                await work()
                samples.append(time.perf_counter() - started)
            return samples

        return self._runner.run(measure())
