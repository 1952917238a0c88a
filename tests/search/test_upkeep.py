"""The index keeps up with the transcripts, lets go of deleted ones, and mends itself."""

import contextlib
import itertools
import os
import random
import resource
import shutil
import sqlite3
from pathlib import Path

import pytest

from sessionmem import Busy, StorageError
from sessionmemd.search.index import shard_of
from tests.support.daemon import Daemon
from tests.support.entries import HEADER, jsonl, result, stored, user
from tests.support.in_process import running_in
from tests.support.searching import files_with, found, index_file, token
from tests.support.watching import eventually


@pytest.fixture(scope="module")
def daemon():
    """These tests spoil the index, so they share a daemon only with each other."""
    daemon = Daemon({"cache": {"max_mb": 0}}).start()
    yield daemon
    daemon.close()


@pytest.fixture
def word(chat):
    """A word that is indexed, in the entry `a` of `chat`."""
    word = token()
    chat.append(user(word, id="a"))
    assert found(chat, word) == ["a"]
    return word


@pytest.fixture
def transcript(chat, word):
    return Path(chat.describe().file)


@pytest.fixture(params=["chat", "client"])
def searched(request):
    """One session, and then all."""
    return request.getfixturevalue(request.param)


@contextlib.contextmanager
def limited(daemon, kind, limit):
    before = resource.prlimit(daemon.process.pid, kind)
    resource.prlimit(daemon.process.pid, kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.prlimit(daemon.process.pid, kind, before)


def test_an_outside_append_is_found(searched, transcript, word):
    with transcript.open("ab") as file:
        file.write(jsonl(stored("b", "a", word)))
    assert sorted(found(searched, word)) == ["a", "b"]


def test_an_outside_edit_that_keeps_size_and_time_is_seen(searched, transcript, word):
    other, before = token(), transcript.stat()
    transcript.write_text(transcript.read_text().replace(word, other))
    os.utime(transcript, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(searched, word), found(searched, other)) == ([], ["a"])


def test_an_outside_edit_off_the_branch_is_seen(chat, transcript, word):
    chat.append(user("elsewhere", parentId=None))
    assert found(chat, word, all_branches=True) == ["a"]
    transcript.write_text(transcript.read_text().replace(word, "changed"))
    assert found(chat, "changed", all_branches=True) == ["a"]


def test_what_a_truncation_cut_off_is_gone(searched, chat, transcript, word):
    size = transcript.stat().st_size
    chat.append(user(word, id="b"))
    assert len(found(searched, word)) == 2
    os.truncate(transcript, size)
    assert found(searched, word) == ["a"]


def test_a_replaced_transcript_is_indexed_anew(searched, transcript, word):
    other = token()
    transcript.with_suffix(".new").write_bytes(jsonl(HEADER, stored("z", None, other)))
    transcript.with_suffix(".new").replace(transcript)
    assert (found(searched, word), found(searched, other)) == ([], ["z"])


def test_a_folder_that_is_removed_and_restored_goes_and_comes(daemon, client, transcript, word):
    aside = transcript.parent.rename(daemon.home / word)
    assert found(client, word) == []
    assert files_with(daemon, word[-12:]) == []
    aside.rename(transcript.parent)
    assert found(client, word) == ["a"]


def test_a_transcript_that_cannot_be_opened_hides_no_other(client, chat, transcript, word):
    client.session(token()).append(user(word, id="other"))
    transcript.unlink()
    transcript.symlink_to("nowhere")
    assert found(client, word) == ["other"]
    shutil.rmtree(transcript.parent)


def test_a_deleted_session_leaves_at_once_and_its_neighbour_stays(client, chat, name, word):
    client.session(f"{name}-2").append(user(word, id="neighbour"))
    assert len(found(client, word)) == 2
    chat.delete()
    assert found(client, word) == ["neighbour"]
    chat.append(user("a new life"))
    assert found(chat, word) == []


@pytest.mark.parametrize("steps", ["purge", "delete purge", "prune", "delete prune"])
def test_no_file_keeps_a_word_of_a_session_removed_for_good(daemon, client, chat, word, steps):
    assert index_file(chat) in files_with(daemon, word[-12:])
    os.utime(chat.describe().file, (0, 0))
    for step in steps.split():
        if step == "prune":
            client.prune(older_than=3600)
        else:
            chat.delete(purge=step == "purge")
    assert files_with(daemon, word[-12:]) == []


def overwrite(file):
    file.write_bytes(b"not an index" * 1000)


def cut_short(file):
    os.truncate(file, 100)


def empty(file):
    os.truncate(file, 0)


def flip_a_bit(file):
    file.write_bytes(bytes(b ^ (place == 20) for place, b in enumerate(file.read_bytes())))


def another_version(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript("PRAGMA user_version = 99; DELETE FROM pieces")


def make_folder(file):
    file.unlink()
    file.mkdir()


def make_link(file):
    file.unlink()
    file.symlink_to("transcript.jsonl")


@pytest.mark.parametrize("has_grown", [False, True])
@pytest.mark.parametrize(
    "spoil", [overwrite, cut_short, empty, flip_a_bit, Path.unlink, make_folder, make_link]
)
def test_a_spoilt_index_is_rebuilt_within_the_search(searched, chat, word, spoil, has_grown):
    spoil(index_file(chat))
    if has_grown:
        chat.append(user("more"))
    assert found(searched, word) == ["a"]


@pytest.mark.parametrize("spoil", [overwrite, cut_short, another_version, make_folder, make_link])
def test_an_index_that_was_spoilt_between_two_runs_is_made_again(tmp_path, spoil):
    with running_in(tmp_path) as store:
        store.ok("append", session="chat", entries=[user("needle")])
        hits = store.ok("search", query="needle")["hits"]
    spoil(tmp_path / f"search/shard-{shard_of('chat'):02}.db")
    with running_in(tmp_path) as store:
        assert store.ok("search", query="needle")["hits"] == hits != []


def test_a_purge_costs_only_its_own_shard_and_hides_no_neighbour(client, chat, word):
    names = [f"{word}-{number}" for number in range(40)]
    for name in names:
        client.session(name).append(user(word))
    assert len(client.search(word, limit=100)) == 41
    shards = {file: file.stat().st_mtime_ns for file in index_file(chat).parent.glob("*.db")}
    own = index_file(chat)
    chat.delete(purge=True)
    hits = client.search(word, limit=100)
    assert ({hit.session for hit in hits}, hits.complete) == (set(names), True)
    assert all(file == own or file.stat().st_mtime_ns == was for file, was in shards.items())


@pytest.mark.parametrize("seed", range(2))
def test_an_index_that_grew_by_steps_answers_like_one_made_at_once(chat, seed):
    chance, words = random.Random(seed), [f"word{letter}" for letter in "bcdfghjk"]
    for _ in range(40):
        text = " ".join(chance.choices(words, k=3)) + " filler" * chance.choice([0, 50, 3000])
        last = chat.append(chance.choice([user(text), result("c", text)]))
        assert last in found(chat, text[:5], limit=1000)
        if chance.random() < 0.1:
            chat.set_leaf(chance.choice(chat.path())["id"])
    questions = [f"Why {first} {second}?" for first, second in itertools.pairwise(words)]
    grown = [chat.search(question) for question in questions]
    index_file(chat).unlink()
    assert [chat.search(question) for question in questions] == grown


@pytest.mark.parametrize("seed", range(2))
def test_sessions_indexed_together_answer_as_when_each_went_alone(client, chat, seed):
    chance, words = random.Random(seed), [token() for _ in range(6)]
    names = (f"{chat.name}-{number}" for number in itertools.count())
    for name in itertools.islice((n for n in names if shard_of(n) == shard_of(chat.name)), 8):
        texts = [" ".join(chance.choices(words, k=2)) + " filler" * 99 * n for n in range(8)]
        client.session(name).append_many([chance.choice([user(t), result("c", t)]) for t in texts])
        assert found(client.session(name), "filler")
    questions = [f"Why {first} {second}?" for first, second in itertools.pairwise(words)]
    alone = [client.search(question, limit=100, mask=True) for question in questions]
    index_file(client.session(name)).unlink()
    together = [client.search(question, limit=100, mask=True) for question in questions]
    assert list(map(set, together)) == list(map(set, alone))


def test_a_full_disk_is_an_error_until_there_is_room(daemon, searched, chat, transcript, word):
    with transcript.open("ab") as file, limited(daemon, resource.RLIMIT_FSIZE, 100):
        file.write(jsonl(stored("b", "a", word)))
        file.flush()
        with pytest.raises(StorageError, match="search index"):
            searched.search(word)
    assert sorted(found(searched, word)) == ["a", "b"]


def test_purge_needs_no_room(daemon, chat, word):
    with limited(daemon, resource.RLIMIT_FSIZE, 0):
        chat.delete(purge=True)
    assert files_with(daemon, word[-12:]) == []


def test_running_out_of_descriptors_is_an_error_while_it_lasts(daemon, wire, word):
    assert wire.ok("search", query=word)["hits"]
    with limited(daemon, resource.RLIMIT_NOFILE, 3):
        assert wire.refusal("search", query=word)["code"] in (StorageError.code, Busy.code)
    assert wire.ok("search", query=word)["hits"]


def test_the_index_is_private(chat, word):
    assert index_file(chat).stat().st_mode & 0o777 == 0o600


def test_indexing_needs_no_search_and_a_restart_reads_only_what_changed(own_daemon):
    client, word, late = own_daemon.client(), token(), token()
    for name in ("one", "two", "three"):
        client.session(name).append(user(word))
    transcript = Path(client.session("two").describe().file)
    # Only the files tell of background work: a search would catch up by itself.
    eventually(lambda: len(list(own_daemon.data_dir.glob("search/*.db"))) == 3)
    assert len(client.search(word)) == 3
    own_daemon.kill()
    with transcript.open("ab") as file:
        file.write(jsonl(stored("late", None, late)))
    client = own_daemon.start().client()
    assert found(client, late) == ["late"]
    assert client.status().cache.sessions == 1
