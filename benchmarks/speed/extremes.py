"""Sessions far past the usual: how time and memory grow with the file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.bench import Bench, memory_of
from benchmarks.speed.report import Figure, Row, timed
from benchmarks.speed.workload import MB

_SCALE = 10


class _Cost(NamedTuple):
    taking: Figure
    reading: Figure
    memory: Figure


def measure_extremes(bench: Bench) -> Iterator[Row]:
    """Each case is imported, and its path read, at full size and at a tenth of it."""
    folder = bench.workload.folder
    cases: dict[str, Callable[[int], Path]] = {
        "600 MB session": lambda share: bench.workload.write("big", 600 * MB // share),
        "10 MB line": lambda share: _write_chain(folder, 1, 10 * MB // share),
        "chain of 500,000 entries": lambda share: _write_chain(folder, 500_000 // share, 1),
    }
    for case, write in cases.items():
        small = _import_and_read(bench, write(_SCALE))
        file = write(1)
        big = _import_and_read(bench, file)
        yield Row.within(f"Import a {case}, against a tenth of it", big.taking, small.taking, None)
        yield Row.within("Read its path, against a tenth of it", big.reading, small.reading, None)
        size = Figure([file.stat().st_size], "MB")
        yield Row.within("Peak memory for both, against its file", big.memory, size, None)


def _import_and_read(bench: Bench, file: Path) -> _Cost:
    with bench.daemon() as daemon:
        client = daemon.client()
        before = memory_of(daemon).resident

        def read() -> None:
            if len(client.call_raw(b'{"op":"read-path","session":"s"}')) < file.stat().st_size / 2:
                raise RuntimeError(f"the path of {file.name} did not arrive")

        taking, reading = timed(lambda: client.import_file(file, "s")), timed(read)
        memory = Figure([memory_of(daemon).peak - before], "MB")
        return _Cost(Figure([taking]), Figure([reading]), memory)


def _write_chain(folder: Path, entries: int, text_bytes: int) -> Path:
    file = folder / "chain.jsonl"
    message = {"role": "user", "content": "x" * text_bytes}
    with file.open("w") as output:
        print(json.dumps({"type": "session", "version": 3, "id": "chain"}), file=output)
        for number in range(entries):
            links = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number else None}
            print(json.dumps({"type": "message", **links, "message": message}), file=output)
    return file
