"""Reading a git repository. Its folders come from its own files, and its history from `git`.

Without that program, or if it is slow, a repository seems to have no remote and no commits.
"""

import contextlib
import os
import re
import shutil
import subprocess

import anyio.to_thread
from msgspec import Struct

from sessionmem.protocol.jsontext import without_surrogates
from sessionmemd.projects import paths
from sessionmemd.projects.remotes import normal_remote

_SECONDS = 3
_WATCHED = ("description", "config", "HEAD", "logs/HEAD", "refs/heads", "reftable", "worktrees")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_REMOTE = re.compile(r"^(\S+)\t(.+) \(fetch\)", re.MULTILINE)


class Checkout(Struct, frozen=True):
    """`worktree` is its top folder, and `root` that of the main worktree."""

    worktree: str
    root: str
    own_dir: str
    shared_dir: str

    def branch(self) -> str | None:
        branch = _first_line(f"{self.own_dir}/HEAD").partition("ref: refs/heads/")[2]
        # With reftable, HEAD holds only this stand-in.
        return without_surrogates(branch) if branch not in ("", ".invalid") else None

    def stamp(self) -> str | None:
        """Tell this clone from every other, wherever it is moved on its disk.

        Git writes `description` once. Its inode alone would not do, since those are reused.
        """
        with contextlib.suppress(OSError):
            found = os.stat(f"{self.shared_dir}/description")
            return f"{found.st_ino}-{found.st_mtime_ns}"
        return None

    def revision(self) -> tuple[object, ...]:
        """Return what changes whenever the remotes, the latest commit or the worktrees do."""
        return tuple(_change_of(f"{self.shared_dir}/{name}") for name in _WATCHED)

    def linked_worktrees(self) -> list[str]:
        """Git lists them, even deleted ones, until they are pruned."""
        folder = f"{self.shared_dir}/worktrees"
        found = []
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                if marker := _first_line(f"{folder}/{name}/gitdir"):
                    found.append(os.path.join(folder, name, os.path.dirname(marker)))
        return [paths.real_folder(worktree) for worktree in found]


class Commit(Struct, frozen=True):
    """`time` is the author's date. Of a commit that the repository lacks, only `id` is known."""

    id: str
    subject: str = ""
    time: float | None = None


def checkout_at(folder: str) -> Checkout | None:
    """Return the checkout whose top folder this is."""
    marker = f"{folder}/.git"
    if not folder.startswith("/") or not os.path.exists(marker):
        return None
    if os.path.isdir(marker):
        return Checkout(folder, folder, marker, marker)
    # In a linked worktree or a submodule, `.git` is a file that names the real folder.
    named = _first_line(marker).removeprefix("gitdir: ")
    own = os.path.join(folder, named)
    if not (named and os.path.isdir(own)):
        return None
    if not (common := _first_line(f"{own}/commondir")):
        return Checkout(folder, folder, own, own)
    shared = paths.real_folder(os.path.join(own, common))
    # A bare repository has no main worktree, and is the root itself.
    root = os.path.dirname(shared) if os.path.basename(shared).startswith(".") else shared
    return Checkout(folder, folder if paths.is_everything(root) else root, own, shared)


async def read_remote(checkout: Checkout) -> str | None:
    """Return `origin`, or else the first remote, in its normal form."""
    urls = dict(_REMOTE.findall(await _ask(checkout, "remote", "-v")))
    url = urls.get("origin") or next(iter(urls.values()), "")
    remote = normal_remote(url) or (url and normal_remote(os.path.join(checkout.root, url)))
    if ":" in url and remote and remote.startswith(f"{checkout.root}/"):
        return None  # It is no relative path but an odd URL, and may hold credentials.
    return paths.real_folder(remote) if remote and remote.startswith("/") else remote or None


async def read_head(checkout: Checkout) -> str | None:
    return _commit_in(await _ask(checkout, "rev-parse", "--verify", "--quiet", "HEAD"))


async def read_first_commit(checkout: Checkout) -> str | None:
    """A shallow clone does not know it."""
    if _change_of(f"{checkout.shared_dir}/shallow"):
        return None
    return _commit_in(await _ask(checkout, "rev-list", "--first-parent", "--max-parents=0", "HEAD"))


async def has_commit(checkout: Checkout, commit: str | None) -> bool:
    if not (commit and _COMMIT.fullmatch(commit)):
        return False
    return await _ask(checkout, "cat-file", "-t", commit) == "commit\n"


async def read_commit(checkout: Checkout, revision: str) -> Commit | None:
    """`revision` is anything that git takes for one commit, such as `HEAD~2`."""
    options = "-1", "--no-show-signature", "--format=%H %at %s", "--end-of-options"
    arguments = "log", *options, f"{without_surrogates(revision)}^{{commit}}", "--"
    printed = await anyio.to_thread.run_sync(_run, checkout.own_dir, arguments)
    found = re.match(r"(\w+) (\d+) (.*)", printed)
    return Commit(found[1], found[3], int(found[2])) if found else None


async def _ask(checkout: Checkout, *arguments: str) -> str:
    return await anyio.to_thread.run_sync(_run, checkout.shared_dir, arguments)


def _run(git_dir: str, arguments: tuple[str, ...]) -> str:
    program = shutil.which("git") or shutil.which("git", path=os.defpath)
    if program is None:
        return ""
    # The daemon may have been started from a git hook. And a partial clone fetches what it lacks,
    # unless no protocol is allowed.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            [program, f"--git-dir={git_dir}", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            env=environment,
            timeout=_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return ""
    return done.stdout.decode(errors="replace")


def _commit_in(output: str) -> str | None:
    match = _COMMIT.match(output)
    return match[0] if match else None


def _change_of(path: str) -> tuple[int, int, int] | None:
    with contextlib.suppress(OSError):
        found = os.stat(path)
        return found.st_ino, found.st_size, found.st_ctime_ns
    return None


def _first_line(path: str) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.readline(4096).rstrip(b"\r\n")).replace("\0", "")
    return ""
