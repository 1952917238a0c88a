"""Giving back what a burst of work took: memory, descriptors, and indexes beyond the cache's bound.

Left to itself, glibc keeps freed memory for good. It raises the size from which it maps a block
separately to that of the largest one freed, and it returns nothing from the middle of a heap.
"""

import ctypes

import anyio

from sessionmemd.sessions.registry import Registry

_SWEEP_SECONDS = 3.0

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")  # musl has neither the habit nor these calls.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_LARGE_BLOCK_BYTES = 2 * 1024 * 1024


def return_large_blocks_at_once() -> None:
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK_BYTES)


def share_one_heap() -> None:
    """Or else each thread gets its own, and keeps as much as it ever needed."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


async def tidy_up(registry: Registry) -> None:
    """Sweep every few seconds while there is work, and sleep while there is none."""
    while True:
        await registry.released.wait()
        is_holding = True
        while is_holding:
            await anyio.sleep(_SWEEP_SECONDS)
            is_holding = registry.drop_idle()
            if _IS_GLIBC:
                _LIBC.malloc_trim(0)
