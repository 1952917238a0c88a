"""Adding to the end of a file, so that a failure leaves the file as it was."""

from sessionmemd.storage.disk import File


class Tail:
    """Bytes on their way to the end of `file`, which was `start` bytes long when last seen."""

    def __init__(self, file: File, start: int) -> None:
        self._file = file
        self._start = start
        self._written = 0

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            taken = self._file.write(rest)
            self._written += taken
            rest = rest[taken:]

    def is_all_ours(self, size: int) -> bool:
        """Tell whether nobody else has changed the file's size."""
        return size == self._start + self._written

    def cut_back(self) -> bool:
        """Take the written bytes away if that takes no one else's. Return whether they went."""
        try:
            if self._written:
                if not self.is_all_ours(self._file.fingerprint().size):
                    return False
                self._file.truncate(self._start)
        except OSError:
            return False
        self._written = 0
        return True
