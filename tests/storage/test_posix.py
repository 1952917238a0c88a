"""The real disk, apart from a daemon."""

import os

import anyio
import pytest

from sessionmemd.storage.posix import PosixDisk, skip_sync


def test_reading_a_folder_as_a_file_leaks_no_descriptor(tmp_path):
    (tmp_path / "stray").mkdir()
    root = os.open(tmp_path, os.O_RDONLY)

    with pytest.raises(IsADirectoryError):
        anyio.run(PosixDisk(tmp_path, root, skip_sync).read_file, "stray")

    os.close(root)
    held = {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}
    assert os.path.realpath(tmp_path / "stray") not in held
