"""An incremental import is crashed at each call to the disk. The next one ends as if it had not."""

import os

import pytest

from sessionmemd import system
from sessionmemd.storage.posix import PosixDisk
from sessionmemd.storage.sync_threads import SyncThreads
from tests.storage.test_crashes import crashes_during
from tests.support.entries import HEADER, jsonl, stored
from tests.support.in_process import running
from tests.support.records import busy_claude_log, busy_codex_log
from tests.support.simulated_disk import SimulatedDisk, power_cut

FILES = {
    "claude-code": busy_claude_log().data(),
    "codex": busy_codex_log().data(),
    "pi": jsonl(HEADER, *(stored(b, a) for a, b in zip([None, *"abcd"], "abcde", strict=True))),
}


@pytest.mark.parametrize("agent", FILES)
def test_a_crash_at_any_step_loses_and_doubles_nothing(agent, tmp_path):
    source, data, disk = tmp_path / "source.jsonl", FILES[agent], SimulatedDisk(tmp_path)

    def bring(store):
        store.ok("import", file=str(source), session="s")
        return store.ok("list-entries", session="s")["entries"]

    source.write_bytes(data[: len(data) // 2])
    with running(disk) as store:
        bring(store)
        source.write_bytes(data)
        images = crashes_during(disk, lambda: bring(store))
        whole = bring(store)
    assert len(images) > 2
    for image in images:
        with running(image) as store:
            assert bring(store) == whole


def test_a_removal_that_was_acknowledged_outlasts_a_power_cut(tmp_path):
    source, disk = busy_codex_log().write(tmp_path / "source.jsonl"), SimulatedDisk(tmp_path)
    with running(disk) as store:
        store.ok("delete", session=store.ok("import", file=str(source))["session"], purge=True)
        image = disk.after(power_cut)
    with running(image) as store:
        assert store.ok("import", file=str(source), automatic=True)["outcome"] == "skipped"


@pytest.mark.parametrize("agent", FILES)
def test_a_real_disk_syncs_all_of_a_new_session_before_the_reply(agent, tmp_path, monkeypatch):
    source, data, synced = tmp_path / "source.jsonl", tmp_path / "data", []
    source.write_bytes(FILES[agent])
    data.mkdir()
    folder = os.open(data, os.O_RDONLY)

    def state(status):
        return status.st_ino, status.st_size

    with running(PosixDisk(data, folder, SyncThreads().run)) as store:
        for call in "sync_data", "sync_all":
            monkeypatch.setattr(system, call, lambda file: synced.append(state(os.fstat(file))))
        store.ok("import", file=str(source), session="s")
        file = store.file("s")
        in_order = file.with_name("session.json"), file, file.parent, file.parent.parent
        assert synced[:4] == [state(path.stat()) for path in in_order]
    os.close(folder)
