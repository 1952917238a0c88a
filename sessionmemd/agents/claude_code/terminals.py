"""Telling a rewind from one session that is open in two terminals.

Both write two prompts in the same place, so the second is first taken for a rewind. If the
conversation then goes on from the displaced turn, that was another terminal's, and it comes back.
"""

from collections.abc import Container

from msgspec import Struct

_REMEMBERED_OF_A_TURN = 16
_REMEMBERED_LEFT = 64


class Terminals(Struct):
    # The `uuid`s of the latest records since the last prompt, and of the latest that is stored.
    turn: list[str] = []
    last_stored: str = ""
    # For the latest records of displaced turns, the `uuid` with which their stored branch ends.
    left: dict[str, str] = {}

    def note(self, uuid: str, parent: str, *, is_stored: bool) -> None:
        """Take each linked record, after `leave` or `take_back`."""
        if parent in self.left:
            self._remember({uuid: self.left[parent]})
        elif is_stored or parent in self.turn:
            self.turn = [*self.turn[1 - _REMEMBERED_OF_A_TURN :], uuid]
        if is_stored:
            self.last_stored = uuid

    def begin_turn(self) -> None:
        self.turn = []

    def leave(self, stem: Container[str]) -> None:
        """A prompt with this stem displaces the current turn."""
        self._remember({uuid: self.last_stored for uuid in self.turn if uuid not in stem})

    def take_back(self, parent: str) -> str:
        """If `parent` is in a displaced turn, forget that branch, and return its end."""
        end = self.left.get(parent, "")
        self.left = {uuid: its_end for uuid, its_end in self.left.items() if its_end != end}
        return end

    def _remember(self, more: dict[str, str]) -> None:
        self.left = dict(list((self.left | more).items())[-_REMEMBERED_LEFT:])
