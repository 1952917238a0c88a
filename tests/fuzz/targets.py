"""Our parsers of other people's text, each as a function that takes any text and must not raise.

`python -m tests.fuzz` searches for texts that break them, and test_parsers.py runs them in CI.
"""

import contextlib
import random

import msgspec

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.cli.export.prose import is_prose, parser_for_models, parser_for_people
from sessionmemd.extract.state import ExtractorState
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.overview import Overview
from sessionmemd.formats.reading import dialects, read_entry
from sessionmemd.formats.wrappers import split_known_wrappers, split_wrappers
from sessionmemd.masking import Masker, find_secrets
from sessionmemd.memory.takeaways import take_away
from sessionmemd.search.query import parse_query
from sessionmemd.search.snippet import SNIPPET_CHARS, Sought, Text
from sessionmemd.search.terms import index_terms
from sessionmemd.transcript.conversion import Conversion, Sequence
from sessionmemd.transcript.envelope import read_envelope, read_value
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.record_lines import RecordLines
from sessionmemd.transcript.scanner import Scanner
from sessionmemd.transcript.tree import Tree
from tests.support.entries import assistant, compaction, jsonl, result, stored, user
from tests.support.records import busy_claude_log, busy_codex_log

# What means something to one of the parsers. Random texts are made of these.
FRAGMENTS = [
    *" \t\n\r.,;:!?-_*#`'\"\\/|&<>()[]{}$=@~+%0aAxé日😀\x1b\u200b",
    *("```", "\n\n", "\n- ", "\n1. ", "\n> ", "\n| ", "](", "![", "**", ". ", "e.g. ", "&amp;"),
    *("Always use ", "never ", "don't ", "instead of ", "I prefer ", "because ", "src/app.py"),
    *("cd ", "git commit -m ", "sudo ", "pytest ", " && ", "<<EOF\n", "\nEOF\n", "$(", "2>&1"),
    *("error: ", "FAILED ", "1 passed", "Traceback (most recent call last):\n", "\x1b[31m"),
    *("<system-reminder>", "</system-reminder>", "<a_b>", "</a_b>", "(untrusted):\n"),
    *(
        "<private>",
        "</private>",
        "curl -u ",
        "password=",
        "the password is ",
        "Bearer ",
        "https://",
    ),
    *("-----BEGIN PRIVATE KEY-----", "ghp_", "sk-", "eyJ", "--token ", "aB3", "\\u00e9", "\\ud83d"),
]


def sentences(text):
    _extract([user(text), assistant(text), user("Yes, do that."), user(text)])


def shell(text):
    calls = [("a", "bash", {"command": text}), ("b", "bash", {"command": "make test"})]
    _extract([assistant(calls=calls), result("a"), result("b", text, is_error=True)])


def wrappers(text):
    for split in (split_wrappers, split_known_wrappers):
        words, found = split(text)
        assert found or words == text


def masking(text):
    edges = [edge for span in find_secrets(text) for edge in span]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)
    Masker(frozenset({"aB3aB3aB3"})).value({text[:20]: ["-p", text]})


def search(text):
    index_terms(text)
    query = parse_query(text)
    shown, sought = Text(text), Sought.of(query, [1.0] * len(query.words))
    assert len(shown.snippet(sought)) <= SNIPPET_CHARS >= len(shown.next_snippet(sought) or "")


def markdown(text):
    if is_prose(text):
        parser_for_models().render(text)
        parser_for_people().render(text)


def formats(text):
    data = text.encode()
    lines = RecordLines()
    records = [*lines.feed(data), *lines.finish()]
    for agent_format in dialects().values():
        with contextlib.suppress(NoConversation):
            agent_format.identify((record.fields for record in records), "session.jsonl")
        nothing = Reader(Tree(), lambda offset, length: b"")
        conversion = Conversion(agent_format, agent_format.converter(), Sequence(0), nothing)
        for record in records:
            conversion.add(record)
        conversion.finish()
        entries = conversion.take()
        assert all(map(read_envelope, entries))
        _read(entries)


def transcript(text):
    data, index = text.encode(), Index()
    reader = Reader(index.tree, lambda offset, length: data[offset : offset + length])
    scanner = Scanner(index, lambda offset, length: data[offset : offset + length])
    try:
        scanner.feed(data)
        scanner.finish()
    except InvalidSession:
        return
    _read(map(reader.repaired_entry, range(len(index.tree))))


TARGETS = {
    target.__name__: target
    for target in (sentences, shell, wrappers, masking, search, markdown, formats, transcript)
}


def examples(name, count):
    """Return texts for a target. The same call always returns the same."""
    dice = random.Random(name)
    files = _files().get(name)
    if files is None:
        return ["".join(dice.choices(FRAGMENTS, k=dice.randint(1, 12))) for _ in range(count)]
    texts = []
    for file in dice.choices(files, k=count):
        place = dice.randrange(len(file))
        texts.append(file[:place] + dice.choice(FRAGMENTS) + file[place + dice.randrange(3) :])
    return texts


def stretch(text, size):
    """Repeat one short part of the text until that fills `size`, which is what slows a parser."""
    dice = random.Random(text)
    start = dice.randrange(len(text) or 1)
    part = text[start : start + dice.choice((1, 2, 3, 5, 8, 16, 40))]
    return text[:start] + part * (size // (len(part) or 1)) + text[start:]


def _files():
    header = {"type": "session", "version": 3, "id": "s", "cwd": "/work"}
    call = assistant("Listing", [("c", "bash", {"command": "ls"})], 5, id="b", parentId="a")
    entries = [stored("a", None), call, result("c", id="c"), compaction("b", id="d", parentId="c")]
    return {
        "formats": [log().data().decode() for log in (busy_claude_log, busy_codex_log)],
        "transcript": [jsonl(header, *entries, {"type": "leaf", "targetId": "a"}).decode()],
    }


def _extract(entries):
    state = ExtractorState()
    for number, entry in enumerate(entries):
        state.absorb(read_entry(entry | {"id": str(number)}))
    take_away(ExtractorState.load(state.dump()))


def _read(entries):
    overview = Overview()
    for entry in map(read_value, entries):
        overview.add(entry)
        if message := read_entry(entry):
            message.searchable_text()
    msgspec.json.encode(overview)
