"""Writing a private file that appears whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from sessionmem import SessionMemError
from sessionmemd.cli.signals import unwinding_on_signals
from sessionmemd.system import sync_all


def write_whole(
    file: Path, lines: Iterable[bytes], publish: Callable[[Path, Path], None] = os.link
) -> None:
    """`publish` names the finished file. `os.link` raises FileExistsError if the name is taken."""
    try:
        with (
            unwinding_on_signals(),
            tempfile.TemporaryDirectory(prefix=".sessionmemd-", dir=file.parent) as folder,
            open(os.open(Path(folder, "draft"), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as draft,
        ):
            draft.writelines(line + b"\n" for line in lines)
            draft.flush()
            sync_all(draft.fileno())
            publish(Path(folder, "draft"), file)
    except FileExistsError:
        raise
    except OSError as error:
        raise SessionMemError(f"could not write {file}: {error.strerror}") from None
