import multiprocessing

from sessionmem import Client
from tests.support.entries import user

WRITERS = 32
KILLS = 3


def write_until(stop, socket, writer, acknowledged):
    chat = Client(socket, retry_seconds=120).session("shared")
    acknowledged.put(chat.append(user(f"from {writer} " + "x" * 500)))
    while not stop.is_set():
        acknowledged.put(chat.append(user(f"from {writer} " + "x" * 500)))
    acknowledged.put(None)


def test_32_writers_lose_and_double_nothing_while_the_daemon_is_killed(own_daemon):
    processes = multiprocessing.get_context("fork")
    stop, acknowledged = processes.Event(), processes.SimpleQueue()
    writers = [
        processes.Process(target=write_until, args=(stop, own_daemon.socket, n, acknowledged))
        for n in range(WRITERS)
    ]
    for writer in writers:
        writer.start()
    try:
        ledger = []
        for _ in range(KILLS):
            ledger += [acknowledged.get() for _ in range(300)]
            own_daemon.kill()
            while not acknowledged.empty():
                ledger.append(acknowledged.get())
            own_daemon.start()
        stop.set()
        for _ in writers:
            ledger += iter(acknowledged.get, None)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()

    chat = own_daemon.client().session("shared")
    path = chat.path()
    assert sorted(entry["id"] for entry in path) == sorted(ledger)
    assert chat.describe().entry_count == len(path), "some entry is on another branch"
    assert len({entry["message"]["content"] for entry in path}) == WRITERS
