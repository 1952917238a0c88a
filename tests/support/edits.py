"""Ways in which another program brings a file to hold `data`."""

import os


def wait_for_tick(file):
    """Return once a change to `file` would alter its ctime, which older kernels keep in jiffies."""
    probe = file.with_name("probe")
    probe.touch()
    while probe.stat().st_ctime_ns <= file.stat().st_ctime_ns:
        probe.touch()
    probe.unlink()


def append(file, data):
    present = file.read_bytes()
    assert data.startswith(present)
    with file.open("ab") as end:
        end.write(data[len(present) :])


def truncate(file, data):
    assert file.read_bytes().startswith(data)
    os.truncate(file, len(data))


def rewrite(file, data):
    file.write_bytes(data)


def edit_keeping_mtime(file, data):
    before = file.stat()
    assert len(data) == before.st_size
    with file.open("r+b") as start:
        start.write(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(file, data):
    new = file.with_name("new")
    new.write_bytes(data)
    new.replace(file)
