"""Noticing that the daemon is older than this program, quickly: the hook asks at every turn."""

from __future__ import annotations

from pathlib import Path

from sessionmemd import __version__


def is_older(version: str) -> bool:
    return _numbers(version) < _numbers(__version__)


def runs_older(path: Path) -> bool:
    """Go by the socket's lock, which a daemon signs with its pid and, since 0.2, its version."""
    try:
        signature = Path(f"{path}.lock").read_text().split()
    except (OSError, ValueError):
        return False
    return bool(signature) and is_older("".join(signature[1:2]))


def replace_if_older(path: Path) -> None:
    """Replace an older daemon that we started. If that fails it serves on, and `doctor` tells."""
    if runs_older(path):
        from sessionmemd.integration.replacing import try_upgrade

        try_upgrade(path)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
