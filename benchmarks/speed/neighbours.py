"""What another client's turns cost while the daemon works on 100 MB."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.bench import Bench, settle
from benchmarks.speed.report import Figure, Row, timed
from benchmarks.speed.workload import MB
from sessionmem import Session

_IDLE_SECONDS = 3
_PAUSE_SECONDS = 0.001


def measure_neighbours(bench: Bench) -> Iterator[Row]:
    file = bench.workload.write("heavy", 100 * MB)
    with bench.daemon() as daemon:
        client = daemon.client()
        heavy, neighbour = client.session(file.stem), daemon.client().session("neighbour")
        neighbour.create()

        def p99_during(work: Callable[[], object]) -> Figure:
            return _p99_during(work, neighbour, {"type": "message", "message": bench.workload.turn})

        idle = p99_during(lambda: time.sleep(_IDLE_SECONDS))
        busy = {"import": p99_during(lambda: client.import_file(file))}
        busy["indexing for search"] = p99_during(lambda: settle(heavy))
        heavy.extract()
        busy["extraction"] = p99_during(lambda: settle(heavy))
        saved_index = Path(heavy.describe().file).with_suffix(".index")
        daemon.stop()
        saved_index.unlink()
        daemon.start()
        busy["load"] = p99_during(heavy.describe)
    for work, p99 in busy.items():
        yield Row.within(f"Others' p99 turn during a 100 MB {work}, against idle", p99, idle, 10)


def _p99_during(work: Callable[[], object], chat: Session, entry: dict[str, object]) -> Figure:
    def turn() -> None:
        chat.append(entry)
        chat.path()

    turn()
    samples = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            samples.append(timed(turn))
            time.sleep(_PAUSE_SECONDS)
        working.result()
    return Figure([statistics.quantiles(samples, n=100, method="inclusive")[-1]])
