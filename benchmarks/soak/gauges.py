"""What the daemon holds, and whether that stays flat."""

import os
import re
import statistics
from pathlib import Path

from msgspec import Struct

from sessionmem.protocol.replies import Status

# The last level may be this share of the first, plus this many MiB, descriptors or tasks.
_SHARE = 1.05
_SLACK = 8


class Trend(Struct, frozen=True):
    before: float
    after: float

    @property
    def is_flat(self) -> bool:
        return self.after <= _SHARE * self.before + _SLACK


def read_gauges(status: Status) -> dict[str, float]:
    process = Path(f"/proc/{status.pid}")
    (resident_kib,) = re.findall(r"VmRSS:\s*(\d+)", (process / "status").read_text())
    return {
        "memory (MiB)": int(resident_kib) / 1024,
        "descriptors": len(os.listdir(process / "fd")),
        "tasks": status.tasks,
    }


def find_trend(levels: list[float]) -> Trend:
    """Compare the second quarter with the last. In the first, caches and pools are filling."""
    quarter = len(levels) // 4
    return Trend(
        statistics.median(levels[quarter : 2 * quarter]), statistics.median(levels[-quarter:])
    )
