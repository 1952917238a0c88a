"""The promises to users of the released commits, tested against those commits' own code.

programs/ holds what a user might have written for it. Those run in processes of their own, on the
code of either version.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.outside import ROOT, program

RELEASES = ["87f4ce6", "bf06fed"]


class Version:
    """The source of the daemon and its clients, in `root`."""

    def __init__(self, root):
        self.root = root
        self.env = {"PYTHONPATH": f"{root}:{root}/clients/python"}
        # -P keeps the working folder, which is the current version, off the import path.
        self.command = [sys.executable, "-P", "-m", "sessionmemd"]

    def daemon(self, new_daemon):
        return new_daemon(env=self.env, command=self.command)

    def run(self, name, daemon, *arguments):
        """Run one of programs/ against a daemon, and return what it printed."""
        file = Path(__file__).with_name("programs") / name
        interpreter = [sys.executable, "-P"] if file.suffix == ".py" else [program("sh")]
        env = daemon.env | self.env | {"VERSION_ROOT": str(self.root)}
        outcome = subprocess.run(
            [*interpreter, file, *arguments],
            env=env,
            cwd=daemon.home,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout


@pytest.fixture(scope="session", params=RELEASES)
def released(request, tmp_path_factory):
    return check_out(request.param, tmp_path_factory)


@pytest.fixture(scope="session")
def last_release(tmp_path_factory):
    return check_out(RELEASES[-1], tmp_path_factory)


def check_out(commit, tmp_path_factory):
    parts = ["sessionmemd", "clients", "systemd", "pyproject.toml"]
    export = [program("git"), "archive", commit, *parts]
    archive = subprocess.run(export, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the history of this checkout lacks {commit}")
    root = tmp_path_factory.mktemp("released")
    subprocess.run([program("tar"), "-x", "-C", root], input=archive.stdout, check=True)
    # It reads its version from the installed package's metadata, which would be the current one's.
    version = tomllib.loads((root / "pyproject.toml").read_text())["project"]["version"]
    (metadata := root / f"sessionmemd-{version}.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: sessionmemd\nVersion: {version}\n")
    return Version(root)


@pytest.fixture(scope="session")
def current():
    return Version(ROOT)
