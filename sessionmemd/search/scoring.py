"""What a match is worth: BM25 by who spoke, plus the words that the turns around it have.

An answer seldom repeats the words of its question, so a turn also gets a share of each word that
was said shortly before or after it. docs/search.md says how the weights were chosen.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_
from types import MappingProxyType

from msgspec import Struct

from sessionmemd.search.matching import Matches
from sessionmemd.search.piece import KEY_SHIFT, Piece, Voice, is_speech
from sessionmemd.search.reading import Reading
from sessionmemd.search.snippet import Text
from sessionmemd.storage.pacing import Pacer

# Tiers outrank any score. Names count most, then the phrase, then a statement with every keyword.
NAME, PHRASE, ALL_KEYWORDS = 4, 2, 1
_MORE_THAN_ANY_SCORE = 1e4

# At its best, tool output is worth less than speech with the same words at its worst.
_WEIGHT_OF_VOICE = MappingProxyType(
    {Voice.OUTPUT: 0.4, Voice.SUMMARY: 0.6, Voice.STATEMENT: 1.0, Voice.QUESTION: 1.0}
)
# Texts of up to 255 characters count alike, so that time decides between two short statements.
# Each doubling from there costs a share, up to 2,048 characters.
_SHORT_SIZE, _LONG_SIZE = 8, 12
_COST_OF_DOUBLING = 0.07
_WEIGHT_OF_SIZE = tuple(
    (1 - _COST_OF_DOUBLING) ** (min(max(size, _SHORT_SIZE), _LONG_SIZE) - _SHORT_SIZE)
    for size in range(64)
)

# So many pieces are scored at least, of those whose words promise the most.
_CANDIDATES = 256
_CANDIDATES_FOR_A_HIT = 3
_MOST_EXAMINED = 16 * 1024
_PIECES_OF_AN_ENTRY = 4

_SHARE_OF_A_QUESTION = 0.7
# Distance 0 is the other pieces of a long turn.
_SHARES_BY_DISTANCE = ((-2, 0.3), (-1, 0.5), (0, 0.5), (1, 0.3))
_WINDOW_TURNS = 12
_SHARE_OF_THE_WINDOW = 0.45
# Of several sources of one word the best counts fully, and the others by this much.
_SHARE_OF_REPEATS = 0.3
# Context is worked out for so many of the best turns, and for the turns beside them.
_BEST_TURNS = 50
_TURNS_BESIDE = range(-1, 3)
# Replies without any of the words. A question that was often asked must not bury its real answer.
_MOST_REPLIES = 3


class Match(Struct, gc=False):
    """A piece that may be a hit. `words` has a bit for each word of the query that it has.

    `before` has those of the turn before it, and `around` those of all the turns nearby.
    """

    piece: Piece
    words: int
    tier: int
    score: float
    before: int = 0
    around: int = 0

    @property
    def entry(self) -> tuple[int, int]:
        return self.piece.key, self.piece.position


class Scorer:
    def __init__(self, found: Matches, reading: Reading, limit: int) -> None:
        self._found = found
        self._query = query = found.query
        self._reading = reading
        self._limit = limit
        self._all = (1 << len(query.words)) - 1
        self._names = sum(word.is_name << bit for bit, word in enumerate(query.words))
        self._symbols = sum(word.is_symbol << bit for bit, word in enumerate(query.words))
        self._words: dict[int, int] = {}
        self._worths: dict[int, float] = {}
        self._pacer = Pacer()

    async def score(self) -> list[Match]:
        """Return the matches that may be hits, each with a score as if it had its words once."""
        for bit, presence in enumerate(self._found.presences):
            self._words |= {each: self._words.get(each, 0) | 1 << bit for each in presence}
            await self._pacer.yield_if_due()
        matches = await self._choose_candidates()
        # With one word, context could only favour a session for repeating itself.
        if len(self._query.words) > 1 or (self._query.is_question and self._query.phrase):
            await self._add_context(matches)
        return self._keep_to_keywords(list(matches.values()))

    def refine(self, match: Match, text: Text) -> None:
        """Count in how often the piece's text has each word, and in which form."""
        for bit, word in enumerate(self._query.words):
            if match.words >> bit & 1:
                gain = self._found.rarities[bit] * (text.strength_of(word) - 1)
                match.score += _weight_of(match.piece) * gain

    def share_in(self, pieces: list[Piece]) -> float:
        """Return the share of the query's worth that these pieces have between them."""
        words = reduce(or_, (self._words.get(piece.id, 0) for piece in pieces), 0)
        return self._worth_of(words) / (self._worth_of(self._all) or 1)

    def may_be_hit(self, piece: Piece) -> bool:
        required = self._found.required
        return self._reading.only.admits(piece) and (required is None or piece.id in required)

    async def _choose_candidates(self) -> dict[int, Match]:
        """Neither one long entry nor one repetitive session may take all the places."""
        wanted = max(_CANDIDATES, _CANDIDATES_FOR_A_HIT * self._limit)
        ids = self._by_promise()[:_MOST_EXAMINED]
        matches: dict[int, Match] = {}
        in_entry: Counter[tuple[int, int, int]] = Counter()
        in_session: Counter[tuple[int, int]] = Counter()
        most_in_session = max(self._limit, _CANDIDATES // 2)
        for start in range(0, len(ids), wanted):
            await self._pacer.yield_if_due()
            pieces = self._reading.pieces(ids[start : start + wanted])
            for piece in filter(None, map(pieces.get, ids[start : start + wanted])):
                words = self._words.get(piece.id, 0)
                entry, session = (piece.key, piece.position, words), (piece.key, words)
                in_entry[entry] += 1
                if in_entry[entry] > _PIECES_OF_AN_ENTRY or not self.may_be_hit(piece):
                    continue
                in_session[session] += in_entry[entry] == 1
                if in_session[session] <= most_in_session:
                    matches[piece.id] = self._match_of(piece)
            if len({match.entry for match in matches.values()}) >= wanted * 2 // 3:
                break
        return matches

    def _by_promise(self) -> list[int]:
        """Order the ids by what they alone tell, and of equal ones put the newest first."""
        found = self._found
        groups: dict[tuple[int, bool, bool], list[int]] = defaultdict(list)
        for each in self._words if found.required is None else found.required:
            groups[self._words.get(each, 0), is_speech(each), each in found.with_phrase].append(
                each
            )

        def promise(group: tuple[int, bool, bool]) -> float:
            words, is_spoken, has_phrase = group
            voice = Voice.STATEMENT if is_spoken else Voice.OUTPUT
            tier = self._tier_of(words, voice, has_phrase)
            return tier * _MORE_THAN_ANY_SCORE + _WEIGHT_OF_VOICE[voice] * self._worth_of(words)

        best_first = sorted(groups, key=promise, reverse=True)
        return [each for group in best_first for each in sorted(groups[group], reverse=True)]

    def _match_of(self, piece: Piece) -> Match:
        words = self._words.get(piece.id, 0)
        tier = self._tier_of(words, piece.voice, piece.id in self._found.with_phrase)
        return Match(piece, words, tier, _weight_of(piece) * self._worth_of(words))

    def _tier_of(self, words: int, voice: Voice, has_phrase: bool) -> int:
        tier = NAME * (words & self._names).bit_count() + PHRASE * has_phrase
        are_keywords = not self._query.is_question and len(self._query.words) > 1
        if are_keywords and words == self._all and voice == Voice.STATEMENT:
            tier += ALL_KEYWORDS
        return tier

    def _worth_of(self, words: int) -> float:
        if words not in self._worths:
            rarities = enumerate(self._found.rarities)
            self._worths[words] = sum(rarity for bit, rarity in rarities if words >> bit & 1)
        return self._worths[words]

    def _keep_to_keywords(self, matches: list[Match]) -> list[Match]:
        """Keywords are taken at their word: they want a symbol, and all words if that was said."""
        if self._query.is_question:
            return matches
        if any(match.tier & ALL_KEYWORDS for match in matches):
            in_entry: dict[tuple[int, int], int] = defaultdict(int)
            for match in matches:
                in_entry[match.entry] |= match.words
            return [match for match in matches if in_entry[match.entry] == self._all]
        return [match for match in matches if match.words & self._symbols] or matches

    async def _add_context(self, matches: dict[int, Match]) -> None:
        """Raise the scores of the best turns, and add the turns beside them."""
        spoken = [match for match in matches.values() if match.piece.is_speech]
        dialogues: dict[int, _Dialogue] = {}
        chosen: dict[int, Match] = {}
        replies = _MOST_REPLIES if self._query.is_question else 0
        for best in heapq.nlargest(_BEST_TURNS, spoken, key=_by_score_and_time):
            key, turn = best.piece.key, best.piece.turn
            dialogue = dialogues.get(key) or _Dialogue(self._reading, key, self._words)
            dialogues[key] = dialogue
            dialogue.read_around(turn)
            chosen[best.piece.id] = best
            for piece in dialogue.beside(turn):
                is_reply = piece.turn == turn + 1 and piece is dialogue.turns[piece.turn][0]
                if not self.may_be_hit(piece):
                    continue
                if piece.id not in self._words and piece.id not in chosen:
                    if not (replies and is_reply and dialogue.asks(turn)):
                        continue
                    replies -= 1
                if piece.id not in matches:
                    matches[piece.id] = self._match_of(piece)
                chosen[piece.id] = matches[piece.id]
            await self._pacer.yield_if_due()
        for match in chosen.values():
            if len(self._query.words) > 1 or not match.words:
                match.score += self._score_context(match, dialogues[match.piece.id >> KEY_SHIFT])
            await self._pacer.yield_if_due()

    def _score_context(self, match: Match, dialogue: "_Dialogue") -> float:
        turn = match.piece.turn
        nearby = dict(_SHARES_BY_DISTANCE)
        if dialogue.asks(turn - 1):
            nearby[-1] = _SHARE_OF_A_QUESTION
        window = range(turn - _WINDOW_TURNS, turn + _WINDOW_TURNS + 1)
        gain = 0.0
        for bit, said in dialogue.said.items():
            own = float(match.words >> bit & 1)
            around = sum(said[near] for near in said if near in window and near != turn)
            match.before |= (turn - 1 in said) << bit
            match.around |= (around > 0) << bit
            shares = [own, _SHARE_OF_THE_WINDOW * around / (around + 0.5)]
            shares += [
                share * said.get(turn + distance, 0.0)
                for distance, share in nearby.items()
                if distance or not own
            ]
            best = max(shares)
            share = best - own + _SHARE_OF_REPEATS * (sum(shares) - best)
            gain += self._found.rarities[bit] * share
        return _WEIGHT_OF_SIZE[match.piece.size] * gain


class _Dialogue:
    """The turns of one session that have been read. `said` has each word's strength by turn."""

    def __init__(self, reading: Reading, key: int, words: dict[int, int]) -> None:
        self.turns: dict[int, list[Piece]] = {}
        self.said: dict[int, dict[int, float]] = defaultdict(dict)
        self._reading = reading
        self._key = key
        self._words = words

    def read_around(self, turn: int) -> None:
        reach = range(
            turn + _TURNS_BESIDE[0] - _WINDOW_TURNS, turn + _TURNS_BESIDE.stop + _WINDOW_TURNS
        )
        unread = [near for near in reach if near not in self.turns]
        if not unread:
            return
        self.turns |= {near: [] for near in range(unread[0], unread[-1] + 1)}
        for piece in self._reading.turns(self._key, unread[0], unread[-1] + 1):
            self.turns[piece.turn].append(piece)
            words = self._words.get(piece.id, 0)
            for bit in range(words.bit_length()):
                if words >> bit & 1:
                    # A long turn has many words by chance, so it says less about the next.
                    self.said[bit][piece.turn] = _WEIGHT_OF_SIZE[piece.size] ** 2

    def beside(self, turn: int) -> Iterator[Piece]:
        for distance in _TURNS_BESIDE:
            yield from self.turns[turn + distance][:_PIECES_OF_AN_ENTRY]

    def asks(self, turn: int) -> bool:
        return any(piece.voice == Voice.QUESTION for piece in self.turns[turn][:1])


def _weight_of(piece: Piece) -> float:
    return _WEIGHT_OF_VOICE[piece.voice] * _WEIGHT_OF_SIZE[piece.size]


def _by_score_and_time(match: Match) -> tuple[float, float]:
    return match.score, match.piece.time or 0
