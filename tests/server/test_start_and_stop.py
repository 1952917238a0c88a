import contextlib
import json
import os
import re
import signal
import socket
import stat
import subprocess
import sys

import msgspec
import pytest

from sessionmem import DaemonUnavailable
from sessionmemd.server import claims
from sessionmemd.settings import Settings, StartError, load_settings
from tests.support.daemon import Daemon
from tests.support.entries import ids, user
from tests.support.outside import ROOT
from tests.support.watching import eventually, wait_until_taken

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def failed_start(daemon, *arguments):
    outcome = daemon.run("serve", *arguments)
    assert outcome.returncode == 1
    assert "Traceback" not in outcome.stderr
    return outcome.stderr


@pytest.fixture
def home(new_daemon):
    """A folder that is shallow enough for sockets."""
    return new_daemon().home


@pytest.fixture(scope="module")
def with_defaults():
    """A daemon given no option, under a umask that hides nothing."""

    class Plain(Daemon):
        serve_command = ("sh", "-c", 'umask 0; exec "$0" -m sessionmemd serve', sys.executable)

    with contextlib.closing(Plain(env={"SESSIONMEMD_SOCKET": ""})) as daemon:
        daemon.data_dir = daemon.home / ".local/share/sessionmemd"
        config = daemon.home / ".config/sessionmemd/config.toml"
        config.parent.mkdir(parents=True)
        config.write_bytes(b"\xef\xbb\xbf[cache]\r\n\r\nmax_mb = 3\r\n")
        yield daemon.start()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"[cache]\nmax_mib = 1", "`max_mib` - at `cache`"),
        (b"[cash]\nmax_mb = 1", "`cash`"),
        (b'[storage]\nfsync = "no"', "storage.fsync"),
        (b"\xef\xbb\xbf[notes]\r\nworkers = 0\r\n", "notes.workers"),
        (b"[cache]\nmax_mb = nan", "cache.max_mb"),
        (b"[notes]\ntemplate = 1", "notes.template"),
        (b"[compact]\nkeep_tokens = 50000", "max_keep_tokens"),
        (b'[model]\nprovider = "openai"', "`name`"),
        (b"[cache]\nmax_mb = 1 MB", "line 2"),
        ("[cache]\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_setting_is_named(tmp_path, text, words):
    file = tmp_path / "config.toml"
    file.write_bytes(text)
    with pytest.raises(StartError) as refusal:
        load_settings(file)
    assert str(file) in str(refusal.value)
    assert words in str(refusal.value)


def test_missing_config_stops_the_start_before_anything_is_made(new_daemon):
    daemon = new_daemon()
    assert "absent.toml: No such file" in failed_start(daemon, "--config", "absent.toml")
    assert list(daemon.home.iterdir()) == [daemon.config]


def test_unusable_data_folder_gets_a_message(new_daemon):
    daemon = new_daemon()
    daemon.data_dir.mkdir(0o700)
    (daemon.data_dir / "sessions").touch()
    assert str(daemon.data_dir) in failed_start(daemon, "--data-dir", daemon.data_dir)
    assert not daemon.socket.exists()


def test_socket_data_and_settings_are_in_their_usual_places(with_defaults):
    status = with_defaults.wire().ok("status")
    assert status["data_dir"] == str(with_defaults.data_dir)
    assert status["cache"]["max_bytes"] == 3 * 2**20


def test_all_that_the_daemon_makes_is_private(with_defaults):
    chat = with_defaults.client().session("private")
    chat.append_message("user", "Rename the parser")
    chat.extract()
    assert chat.wait_for_extraction().outcome == "done"
    home = with_defaults.home
    made = [home / ".local", *home.glob(".local/**/*"), *home.glob("sessionmemd.sock*")]
    assert {"transcript.jsonl", "session-memory.md", "sessionmemd.sock"} < {p.name for p in made}
    assert [path for path in made if mode(path) != (0o700 if path.is_dir() else 0o600)] == []


@pytest.mark.parametrize(
    ("option", "held"), [("--socket", "data folder"), ("--data-dir", "socket")]
)
def test_second_daemon_names_the_first_and_harms_nothing(with_defaults, name, option, held):
    first = with_defaults
    message = failed_start(first, option, first.home / "other")
    assert f"(pid {first.process.pid}) already holds the {held}" in message
    first.wire().ok("append", session=name, entries=[user("hi")])
    assert int((first.data_dir / "daemon.pid").read_text()) == first.process.pid


# A daemon as another host sees it over NFS, by flock(2): a folder's lock does not leave its host,
# and a file must be open for writing. With LOCKS=down the server has no lock service.
OVER_NFS = """
import errno, fcntl, os, stat
from sessionmemd.cli import main

def flock(descriptor, operation, lock=fcntl.flock):
    if stat.S_ISDIR(os.fstat(descriptor).st_mode):
        return
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    if os.environ.get("LOCKS") == "down":
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
    lock(descriptor, operation)

fcntl.flock = flock
main()
"""


def test_daemon_on_another_host_is_refused_until_the_first_is_gone(new_daemon):
    first, second = (new_daemon(command=[sys.executable, "-c", OVER_NFS]) for _ in range(2))
    second.data_dir = first.data_dir
    first.start().wire().ok("append", session="chat", entries=[user("hi", id="a")])
    message = failed_start(second, "--data-dir", first.data_dir)
    assert f"(pid {first.process.pid}) already holds the data folder" in message
    assert "from another host" in message
    assert int((first.data_dir / "daemon.pid").read_text()) == first.process.pid
    first.kill()
    assert ids(second.start().wire().ok("read-path", session="chat")["entries"]) == ["a"]


def test_data_folder_that_cannot_be_locked_is_refused(new_daemon):
    daemon = new_daemon(command=[sys.executable, "-c", OVER_NFS], env={"LOCKS": "down"})
    message = failed_start(daemon, "--data-dir", daemon.data_dir)
    assert f"cannot lock {daemon.data_dir}/daemon.pid: No locks available" in message


def test_data_folder_stays_claimed_if_its_pid_file_is_removed(home):
    with claims.claim_data_folder(home):
        (home / "daemon.pid").unlink()
        with pytest.raises(StartError, match="already holds"), claims.claim_data_folder(home):
            pass


@as_root
def test_another_user_is_refused_even_if_the_socket_is_opened_up(own_daemon):
    own_daemon.home.chmod(0o711)
    own_daemon.socket.chmod(0o666)
    script = f"""
import os, socket
client = socket.socket(socket.AF_UNIX)
os.setuid({NOBODY})
client.connect({bytes(own_daemon.socket)})
client.sendall(b'{{"op":"create","session":"theirs"}}\\n')
os.write(1, client.recv(1000))
"""
    assert b"serves uid 0 only" in subprocess.check_output([sys.executable, "-c", script])
    assert own_daemon.wire().ok("list")["sessions"] == []


# A system that answers neither Linux's question about a peer nor macOS's.
BLIND = """
import socket
from sessionmemd.cli import main

def getsockopt(self, level, option, *size, ask=socket.socket.getsockopt):
    if level != socket.SOL_SOCKET or size:
        raise OSError(95, "Operation not supported")
    return ask(self, level, option)

socket.socket.getsockopt = getsockopt
main()
"""


def test_a_daemon_that_cannot_tell_who_its_peer_is_refuses(new_daemon):
    daemon = new_daemon(command=[sys.executable, "-c", BLIND]).start()
    assert "serves uid" in daemon.wire().ask("list")["error"]["message"]


@pytest.mark.parametrize("answer", [b"", b"\1" + bytes(75)], ids=["short", "unknown version"])
def test_a_client_that_cannot_tell_who_its_peer_is_refuses(daemon, monkeypatch, answer):
    monkeypatch.delattr(socket, "SO_PEERCRED", raising=False)
    monkeypatch.setattr(socket.socket, "getsockopt", lambda *_: answer)
    with pytest.raises(DaemonUnavailable, match="another user"):
        daemon.client().status()


def test_killed_daemon_leaves_no_obstacle(own_daemon):
    own_daemon.kill()
    assert own_daemon.socket.is_socket()
    assert own_daemon.start().wire().ask("status")["ok"]
    assert own_daemon.stop(signal.SIGINT) == 0
    assert not own_daemon.socket.exists()


# While the file "hold" exists, a sync says so there and waits.
HELD_SYNC = """
import pathlib, time
from sessionmemd import system
from sessionmemd.cli import main

def sync_data(descriptor, sync=system.sync_data):
    hold = pathlib.Path.home() / "hold"
    if hold.exists():
        hold.write_text("syncing")
    while hold.exists():
        time.sleep(0.005)
    sync(descriptor)

system.sync_data = sync_data
main()
"""


def test_sigterm_finishes_the_commit_in_flight_and_ends_waits(new_daemon):
    daemon = new_daemon(command=[sys.executable, "-c", HELD_SYNC]).start()
    writer, waiter, idler = daemon.wire(), daemon.wire(), daemon.wire()
    idler.ok("lock", session="other")
    writer.ok("append", session="chat", entries=[user("one", id="a")])
    waiter.send("lock", session="other", timeout=600)
    wait_until_taken(waiter)
    hold = daemon.home / "hold"
    hold.touch()
    writer.send("append", session="chat", entries=[user("two", id="b")])
    eventually(hold.read_text)
    daemon.process.terminate()
    assert "stopping" in waiter.receive()["error"]["message"]
    assert idler.receive() is None
    daemon.process.terminate()
    hold.unlink()
    assert writer.receive()["ids"] == ["b"]
    assert daemon.process.wait(30) == 0
    assert ids(daemon.start().wire().ok("read-path", session="chat")["entries"]) == ["a", "b"]


def test_socket_path_is_refused_only_past_the_kernels_limit(home):
    longest = home / ("s" * (106 - len(bytes(home))))
    with claims.claim_socket(longest), claims.listen_at(longest):
        assert longest.is_socket()
    too_long = claims.claim_socket(longest.with_name(longest.name[1:] + "é"))
    with pytest.raises(StartError, match=r"too long: 108 bytes.*--socket"), too_long:
        pass


def test_folder_that_others_can_write_to_is_refused(home):
    home.chmod(0o777)
    for claim in (claims.claim_data_folder(home), claims.claim_socket(home / "s")):
        with pytest.raises(StartError, match="other users can write"), claim:
            pass


def test_sticky_folder_may_hold_the_socket_but_not_the_data(home):
    home.chmod(0o1777)
    with claims.claim_socket(home / "s"), claims.listen_at(home / "s"):
        assert mode(home / "s") == 0o600
    with pytest.raises(StartError, match="other users can write"), claims.claim_data_folder(home):
        pass


@as_root
def test_folder_of_another_user_is_refused_even_if_sticky(home):
    home.chmod(0o1700)
    os.chown(home, NOBODY, NOBODY)
    for claim in (claims.claim_data_folder(home), claims.claim_socket(home / "s")):
        with pytest.raises(StartError, match="belongs to another user"), claim:
            pass


def test_what_is_not_a_dead_socket_is_left_in_place(home):
    (home / "file").write_text("precious")
    with pytest.raises(StartError, match="is not a socket"), claims.listen_at(home / "file"):
        pass
    assert (home / "file").read_text() == "precious"
    with socket.create_server(str(home / "s"), family=socket.AF_UNIX):
        with pytest.raises(StartError, match="another program"), claims.listen_at(home / "s"):
            pass
        assert (home / "s").is_socket()


def test_socket_that_took_our_place_outlives_us(home):
    with claims.listen_at(home / "s"):
        (home / "s").unlink()
        socket.create_server(str(home / "s"), family=socket.AF_UNIX).close()
    assert (home / "s").is_socket()


def test_manual_lists_every_setting_with_its_default():
    manual = (ROOT / "docs/operations.md").read_text()
    for section, table in json.loads(msgspec.json.encode(Settings())).items():
        for key, default in (table or {}).items():
            (row,) = re.findall(rf"^\| `{section}\.{key}` \|(.*?)\|", manual, re.MULTILINE)
            assert default is None or json.loads(row.strip(" `")) == default
