"""Texts that are costly to parse: what they cost other clients, and how an export grows."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench, settle
from benchmarks.speed.report import Figure, Row, timed
from benchmarks.speed.workload import CWD, MB
from sessionmem import Client
from tests.support.entries import assistant, user

_ALLOWED_STALL = Figure([0.3])
_BRACKETS = 99_000


def measure_awkward_texts(bench: Bench) -> Iterator[Row]:
    folder = bench.workload.folder
    arrays = '{"rows":[' + "[]," * (20 * MB // 3) + "[]]}"
    commands = [user("Fetch it"), assistant("curl -u " * (2 * MB // 8)), user("Thanks")]
    claude_file, pi_file = _write_claude_code(folder, arrays), _write_pi(folder, arrays)
    cases: dict[str, Callable[[Client], object]] = {
        "2 MB of `curl -u `": lambda client: client.session("s").append_many(commands),
        "a 20 MB line of `[]` from Claude Code": lambda c: c.import_file(claude_file, "s"),
        "a 20 MB line of `[]` from pi": lambda client: client.import_file(pi_file, "s"),
    }
    for case, store in cases.items():
        stall = _longest_append(bench, partial(_store_and_use, store))
        yield Row.within(f"Others' longest append during {case}", stall, _ALLOWED_STALL, 1)
    brackets, words = _export(bench, "[" * _BRACKETS), _export(bench, "word " * (_BRACKETS // 5))
    yield Row.within("Export of 99,000 `[`, against as much prose", brackets, words, 2)


def _store_and_use(store: Callable[[Client], object], client: Client) -> None:
    store(client)
    chat = client.session("s")
    # Decoding these replies would hold up the other client, which shares this process.
    for mask in (b"true", b"false"):
        reply = client.call_raw(b'{"op":"read-messages","session":"s","mask":%s}' % mask)
        if not reply.startswith(b'{"ok":true'):
            raise RuntimeError(reply[:300].decode())
    client.list_sessions()
    client.call("usage")
    chat.extract()
    settle(chat)
    client.call("search", query="fetch curl rows", mask=True)
    client.call("brief", project=CWD)
    chat.compact(keep_tokens=0)


def _longest_append(bench: Bench, work: Callable[[Client], None]) -> Figure:
    with bench.daemon() as daemon, ThreadPoolExecutor(1) as pool:
        neighbour = daemon.client().session("neighbour")
        neighbour.create()
        working, waits = pool.submit(work, daemon.client(timeout=600)), []
        while not working.done():
            waits.append(timed(lambda: neighbour.append(user("Go on"))))
            time.sleep(0.02)
        working.result()
        return Figure([max(waits)])


def _export(bench: Bench, text: str) -> Figure:
    with bench.daemon() as daemon:
        daemon.client().session("s").append_many([user(text), assistant(text)])
        command = ("export", "s", "--format", "html")
        return Figure([timed(lambda: daemon.run(*command, check=True)) for _ in range(3)])


def _write_claude_code(folder: Path, arguments: str) -> Path:
    call = {"type": "tool_use", "id": "c", "name": "load", "input": "ARGUMENTS"}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "Loaded"}
    turns = [("user", "Fetch it"), ("assistant", [call]), ("user", [result]), ("user", "Thanks")]
    records = [
        {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
        | {"sessionId": "s", "cwd": CWD, "message": {"role": role, "content": content}}
        for number, (role, content) in enumerate(turns)
    ]
    return _write(folder / "claude-code.jsonl", records, arguments)


def _write_pi(folder: Path, arguments: str) -> Path:
    call = {"type": "toolCall", "id": "c", "name": "load", "arguments": "ARGUMENTS"}
    turns = [("user", "Fetch it"), ("assistant", [call]), ("toolResult", []), ("user", "Thanks")]
    entries = [
        {"type": "message", "id": f"e{number}", "parentId": f"e{number - 1}" if number else None}
        | {"message": {"role": role, "content": content, "toolCallId": "c"}}
        for number, (role, content) in enumerate(turns)
    ]
    header = {"type": "session", "version": 3, "id": "s", "cwd": CWD}
    return _write(folder / "pi.jsonl", [header, *entries], arguments)


def _write(file: Path, records: Iterable[object], arguments: str) -> Path:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    file.write_text(lines.replace('"ARGUMENTS"', arguments))
    return file
