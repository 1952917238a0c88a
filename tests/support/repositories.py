"""Real git repositories in one folder, and agents' sessions in them."""

import itertools
import subprocess

from tests.support.daemon import private_environment
from tests.support.outside import program
from tests.support.records import ClaudeLog, CodexLog

_numbers = itertools.count(1)


class Machine:
    """Folders are named from `home`. `store` is a connection to a daemon."""

    def __init__(self, home, store):
        self.home, self.store = home.resolve(), store

    def path(self, folder):
        return str(self.home / folder)

    def git(self, folder, *arguments):
        author = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
        command = [program("git"), *author, "-C", self.home / folder, *arguments]
        env = private_environment(self.home)
        done = subprocess.run(command, env=env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def init(self, folder, remote=None):
        self.git(".", "init", "--initial-branch=main", folder)
        self.commit(folder)
        if remote:
            self.git(folder, "remote", "add", "origin", remote)

    def commit(self, folder):
        self.git(folder, "commit", "--allow-empty", f"--message=Change {next(_numbers)}")

    def clone(self, source, folder, remote=None):
        """Without `remote` it is cut off from its source."""
        self.git(".", "clone", source, folder)
        change = ["set-url", "origin", remote] if remote else ["remove", "origin"]
        self.git(folder, "remote", *change)

    def add_worktree(self, folder, worktree):
        self.git(folder, "worktree", "add", "-b", f"b{next(_numbers)}", self.path(worktree))

    def remove_worktree(self, folder, worktree):
        self.git(folder, "worktree", "remove", self.path(worktree))

    def claude_file(self, cwd, prompt="Look into the build."):
        name = f"5e5510a0-0000-4000-8000-{next(_numbers):012}"
        log = ClaudeLog(name, cwd=self._cwd(cwd))
        log.turn(prompt)
        return str(log.write(self.home / "history" / f"{name}.jsonl"))

    def codex_file(self, cwd, prompt="Look into the build.", **git):
        name = f"019b8d60-0000-7000-8000-{next(_numbers):012}"
        log = CodexLog(name, cwd=self._cwd(cwd), git=git)
        log.turn(prompt)
        return str(log.write(self.home / "history" / f"rollout-{name}.jsonl"))

    def bring_in(self, file):
        return self.store.ok("import", file=file)["session"]

    def converse(self, cwd, prompt="Look into the build."):
        return self.bring_in(self.claude_file(cwd, prompt))

    def pin(self, folder, text):
        return self.store.ok("remember", project=self.path(folder), text=text)["id"]

    def teach(self, folder, word):
        """Give the project a rule and a pin, which `knows` finds as two of `word`."""
        session = self.converse(folder, f"Always use {word}")
        self.pin(folder, f"We ship {word}")
        return session

    def knows(self, folder):
        memories = self.store.ok("memories", project=self.path(folder))["memories"]
        return sorted(memory["text"].split()[-1] for memory in memories)

    def projects(self):
        """Return each project's count of sessions."""
        listed = self.store.ok("projects")["projects"]
        return {each["project"].removeprefix(f"{self.home}/"): each["sessions"] for each in listed}

    def _cwd(self, cwd):
        return cwd if "\\" in cwd else self.path(cwd)
