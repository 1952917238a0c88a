"""The twin of the real disk: in memory, and as forgetful as POSIX allows.

A file's bytes outlive a power cut only once the file is synced, and a name only once its folder is.
A failed sync drops the dirty bytes as Linux does: they can still be read, the next sync succeeds,
and after a power cut NULs stand in their place.
"""

import contextlib
import errno
import itertools
import os
import threading

import anyio.lowlevel
import anyio.to_thread

from sessionmemd.storage.disk import Disk, File
from sessionmemd.storage.fingerprint import Fingerprint

_CLOCK = itertools.count(1)
_READS = ("open", "stat", "fingerprint", "read_at", "read_file", "list_folder")


def failure(number):
    return OSError(number, os.strerror(number))


class _Inode:
    def __init__(self, data=b""):
        self.number = self.changed = next(_CLOCK)
        self.data = self.durable = data
        self.clean = len(data)  # A sync writes only what lies beyond this.

    def change(self, data):
        self.data, self.changed = data, next(_CLOCK)
        self.clean = min(self.clean, len(data))

    def written_back(self, size):
        return self.durable[: self.clean].ljust(self.clean, b"\0") + self.data[self.clean : size]

    def fingerprint(self):
        return Fingerprint(1, self.number, len(self.data), self.changed, self.changed)


class _Folder:
    def __init__(self, names=()):
        self.names = dict(names)
        self.durable = dict(names)

    def fingerprint(self):
        return Fingerprint(1, id(self), 0, 0, 0, is_folder=True)


def kill(node):
    """Only the daemon dies: all is still there, and what was unsynced still is."""
    copies = {}

    def copy(node):
        if node not in copies:
            twin = copies[node] = type(node)()
            vars(twin).update(vars(node))
            if isinstance(node, _Folder):
                twin.names = {name: copy(child) for name, child in node.names.items()}
                twin.durable = {name: copy(child) for name, child in node.durable.items()}
        return copies[node]

    return copy(node)


def power_cut(node):
    """Nothing that was unsynced is left."""
    if isinstance(node, _Inode):
        return _Inode(node.durable)
    return _Folder({name: power_cut(child) for name, child in node.durable.items()})


def torn_power_cut(node):
    """Every name reached the disk, but only two thirds of each file's unsynced bytes."""
    if isinstance(node, _Inode):
        return _Inode(node.written_back(node.clean + (len(node.data) - node.clean) * 2 // 3))
    return _Folder({name: torn_power_cut(child) for name, child in node.names.items()})


def reordered_power_cut(node):
    """The names of files reached the disk, ahead of their bytes and of older changes to folders."""
    if isinstance(node, _Inode):
        return _Inode(node.durable)
    names = {name: child for name, child in node.durable.items() if isinstance(child, _Folder)}
    names |= {name: child for name, child in node.names.items() if isinstance(child, _Inode)}
    return _Folder({name: reordered_power_cut(child) for name, child in names.items()})


CRASHES = (kill, power_cut, torn_power_cut, reordered_power_cut)


def crashes_during(disk, action):
    """Return the disks that a crash before each change, or after the last, could leave."""
    left = {}

    def crash(call, path):
        if call not in _READS:
            for kind in CRASHES:
                image = disk.after(kind)
                left[contents(image), contents(image.after(power_cut))] = image

    disk.before_call = crash
    action()
    crash("end", "")
    disk.before_call = lambda call, path: None
    return list(left.values())


def contents(disk):
    return frozenset(item for item in disk.files().items() if not item[0].startswith("scratch/"))


class Gate:
    """Holds up the syncs of files until it is opened."""

    def __init__(self):
        self.reached = threading.Event()
        self.opened = threading.Event()

    async def wait(self):
        self.reached.set()
        await anyio.to_thread.run_sync(self.opened.wait, 60)


class SimulatedDisk(Disk):
    """`home` is a real folder, for what the daemon keeps without going through its Disk."""

    def __init__(self, home, root=None):
        super().__init__()
        self.home = home
        self.root = root or _Folder()
        self.calls = []  # The name and the path of each call so far.
        self.before_call = lambda call, path: None  # May raise OSError, or look at the disk.
        self.longest_write = None
        self.room = None  # How many more bytes fit.
        self.gate = None
        self.open_files = 0

    def after(self, crash):
        """Return the disk that a crash at this moment would leave. This one goes on."""
        return SimulatedDisk(self.home, crash(self.root))

    def fail_next(self, *calls, ending="transcript.jsonl"):
        """Fail the next call of each of these names, in this order, on a path that ends so."""
        pending = list(calls)

        def fail(call, path):
            if pending[:1] == [call] and path.endswith(ending):
                del pending[0]
                raise failure(errno.EIO)

        self.before_call = fail

    def files(self, path=""):
        """Return the bytes of each file below `path`, by its path."""
        found = {}
        for name, node in list(self._find(path).names.items()):
            below = f"{path}/{name}".lstrip("/")
            found |= {below: node.data} if isinstance(node, _Inode) else self.files(below)
        return found

    def plant(self, path, data):
        """Put a synced file in place, as another program might."""
        folder, name = self._place(path)
        folder.names[name] = folder.durable[name] = _Inode(data)

    def add_to(self, path, data):
        """Append to a file as another program might. With no data, only its times change."""
        inode = self._find(path)
        inode.change(inode.data + data)

    def step(self, call, path):
        self.calls.append((call, path))
        self.before_call(call, path)

    def absolute(self, path):
        return str(self.home / path)

    def open(self, path):
        self.step("open", path)
        return _File(self, path, self._find(path))

    open_to_append = open

    def create(self, path):
        self.step("create", path)
        folder, name = self._place(path)
        if name in folder.names:
            raise failure(errno.EEXIST)
        folder.names[name] = _Inode()
        return _File(self, path, folder.names[name])

    async def read_file(self, path):
        self.step("read_file", path)
        await anyio.lowlevel.cancel_shielded_checkpoint()
        return self._find(path).data

    def stat(self, path):
        self.step("stat", path)
        try:
            return self._find(path).fingerprint()
        except FileNotFoundError:
            return None

    stat_directly = stat

    def list_folder(self, path):
        with contextlib.suppress(FileNotFoundError):
            if isinstance(self._find(path), _Inode):
                raise failure(errno.ENOTDIR)
        self.step("list_folder", path)
        try:
            return list(self._find(path).names)
        except FileNotFoundError:
            return []

    def make_folder(self, path):
        self.step("make_folder", path)
        folder, name = self._place(path)
        folder.names.setdefault(name, _Folder())

    def rename(self, source, target):
        self.step("rename", target)
        node = self._find(source)
        (old, old_name), (new, new_name) = self._place(source), self._place(target)
        if isinstance(new.names.get(new_name), _Folder) and new.names[new_name].names:
            raise failure(errno.ENOTEMPTY)
        new.names[new_name] = old.names.pop(old_name)
        node.changed = next(_CLOCK)

    def remove(self, path):
        self.step("remove", path)
        try:
            folder, name = self._place(path)
        except FileNotFoundError:
            return
        folder.names.pop(name, None)

    async def sync_folder(self, path):
        self.step("sync_folder", path)
        folder = self._find(path)
        names = dict(folder.names)
        await anyio.lowlevel.cancel_shielded_checkpoint()
        folder.durable = names

    def free_bytes(self):
        return 2**40 if self.room is None else self.room

    def _find(self, path):
        node = self.root
        for name in filter(None, path.split("/")):
            if name not in node.names:
                raise failure(errno.ENOENT)
            node = node.names[name]
        return node

    def _place(self, path):
        parent, _, name = path.rpartition("/")
        return self._find(parent), name


class _File(File):
    def __init__(self, disk, path, inode):
        self._disk, self._path, self._inode = disk, path, inode
        self._is_open = True
        disk.open_files += 1

    def fingerprint(self):
        self._step("fingerprint")
        return self._inode.fingerprint()

    def read_at(self, offset, length):
        self._step("read_at")
        return self._inode.data[offset : offset + length]

    def write(self, data):
        self._step("write")
        disk = self._disk
        if disk.room == 0:
            raise failure(errno.ENOSPC)
        taken = bytes(data[: disk.longest_write][: disk.room])
        if disk.room is not None:
            disk.room -= len(taken)
        self._inode.change(self._inode.data + taken)
        return len(taken)

    def truncate(self, size):
        self._step("truncate")
        self._inode.change(self._inode.data[:size])

    async def sync(self):
        inode, size = self._inode, len(self._inode.data)
        if self._disk.gate:
            await self._disk.gate.wait()
        await anyio.lowlevel.cancel_shielded_checkpoint()
        try:
            self._step("sync")
            inode.durable = inode.written_back(size)
        finally:
            inode.clean = min(size, len(inode.data))

    def close(self):
        self._disk.open_files -= self._is_open
        self._is_open = False

    def _step(self, call):
        assert self._is_open, f"{call} on {self._path}, which is closed"
        self._disk.step(call, self._path)
