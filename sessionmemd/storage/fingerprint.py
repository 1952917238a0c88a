"""What the kernel tells of a file without reading it."""

import os
import stat

from msgspec import Struct


class Fingerprint(Struct, frozen=True, array_like=True, gc=False):
    """While this stays equal, so do the bytes: a program can put mtime back, but not ctime."""

    device: int
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    is_folder: bool = False

    @classmethod
    def of(cls, status: os.stat_result) -> "Fingerprint":
        return cls(
            status.st_dev,
            status.st_ino,
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
            stat.S_ISDIR(status.st_mode),
        )

    def is_same_file(self, other: "Fingerprint") -> bool:
        return (self.device, self.inode) == (other.device, other.inode)
