"""A piece is what the index ranks: an entry's text, or a part of a long one.

Its id says where it stands, so a word's list of ids already tells which turns have the word.

    speech:  | session's key: 27 bits | 1 | turn: 23 bits | number in the turn: 12 bits |
    output:  | session's key: 27 bits | 0 | number in the session: 35 bits              |

A *turn* is an entry in which a person or an agent said something. The first is turn 1.
"""

from enum import IntEnum

from msgspec import Struct

from sessionmem.protocol.replies import Role

KEY_SHIFT = 36
_SPEECH = 1 << 35
_TURN_SHIFT = 12
PIECES_OF_A_TURN = 1 << _TURN_SHIFT
LAST_TURN = (_SPEECH >> _TURN_SHIFT) - 1


class Voice(IntEnum):
    """How a text came into the conversation. The last two are speech, by a person or an agent."""

    OUTPUT = 0  # Tools' arguments and results, and whatever a harness put in.
    SUMMARY = 1
    STATEMENT = 2
    QUESTION = 3


class Passage(Struct, frozen=True, array_like=True, gc=False):
    """A piece's text, and where it starts in the text that it was cut from."""

    entry_id: str
    start: int
    text: str


class Piece(Struct, frozen=True, array_like=True, gc=False):
    """The `turn` of output is the last one before it.

    `size` is the bit length of the length of the text that the piece was cut from. `checksum` is
    that of its own text, and `block` is where that is stored.
    """

    id: int
    position: int
    turn: int
    time: float | None
    role: Role
    voice: Voice
    size: int
    checksum: int
    block: int

    @property
    def key(self) -> int:
        return self.id >> KEY_SHIFT

    @property
    def is_speech(self) -> bool:
        return self.voice >= Voice.STATEMENT


def speech_id(key: int, turn: int) -> int:
    """Return the id of the turn's first piece."""
    return key << KEY_SHIFT | _SPEECH | max(turn, 0) << _TURN_SHIFT


def output_id(key: int, number: int) -> int:
    return key << KEY_SHIFT | number


def is_speech(piece_id: int) -> bool:
    return bool(piece_id & _SPEECH)
