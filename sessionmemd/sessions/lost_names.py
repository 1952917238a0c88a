"""Guessing the name of a session whose `session.json` is damaged.

A folder's name holds the hash of its session's, so a right guess can be proved, and a wrong one
costs nothing.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from sessionmemd.storage.disk import Disk, StrayFile

_QUOTED = re.compile(rb'"(?:[^"\\]|\\.){1,2000}"')


def guess_names(disk: Disk, folder: str, header: Mapping[str, object]) -> Iterator[str]:
    slug = PurePath(folder).name.rpartition("-")[0]
    yield slug
    for dash in re.finditer("-", slug):  # A slug spells a slash as a dash too.
        yield f"{slug[: dash.start()]}/{slug[dash.end() :]}"
        yield f"{slug[: dash.start()]}/{header.get('id')}"
    yield from _quoted_in_side_files(disk, folder)


def _quoted_in_side_files(disk: Disk, folder: str) -> Iterator[str]:
    """What is left of the damaged file may still have the name, and so may the caches."""
    with contextlib.suppress(OSError, StrayFile):
        for name in disk.list_folder(folder):
            text = disk.read_small_file(f"{folder}/{name}") if name.endswith(".json") else None
            for quoted in _QUOTED.findall(text or b""):
                with contextlib.suppress(ValueError):
                    yield json.loads(quoted)
