"""A user who has Claude Code, Codex and pi, and sessionmemd installed from its wheel."""

import shlex
import subprocess
import sys
import venv
from pathlib import Path

import click

from tests.support.agents.programs import ClaudeCode, Codex, Pi
from tests.support.agents.user import User
from tests.support.outside import ROOT, program


def install_wheel(folder):
    """Return a Python that has our wheel, and borrows its dependencies from this one."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "--isolated"]
    offline = ["--no-index", "--no-deps"]
    build = [*pip, "wheel", *offline, "--no-build-isolation", "--wheel-dir", folder, ROOT]
    subprocess.run(build, check=True)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    install = [*pip, "--python", python, "install", *offline, *folder.glob("*.whl")]
    subprocess.run(install, check=True, env={})
    # The .pth files in a borrowed folder are not read, so the checkout stays out of sight.
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(click.__file__).parents[1]))
    return str(python)


class Workstation(User):
    """The agents `claude`, `codex` and `pi` share its home, and start in the repository `shop`."""

    def __init__(self, python):
        super().__init__(python)
        self.shop = self.home / "shop"
        self.claude = ClaudeCode(self.home, self.shop)
        self.codex = Codex(self.home, self.shop)
        self.pi = Pi(self.home, self.shop)
        self.agents = {"claude": self.claude, "codex": self.codex, "pi": self.pi}
        for name, agent in self.agents.items():
            # `setup` and `doctor` run the agents too, and then they get no network at all.
            offline = [program("unshare"), "--map-root-user", "--net", program("env")]
            variables = [f"{variable}={value}" for variable, value in agent.env.items()]
            words = map(str, [*offline, *variables, *agent.words])
            self.add_program(name, f'exec {shlex.join(words)} "$@"')
            agent.env = self.env | agent.env

    def set_up(self):
        """What the manual tells a user to do. Returns what `setup` printed."""
        printed = self.run("setup", "--yes").stdout
        self.codex.approve_hooks()
        return printed

    def work_in(self, project):
        for agent in self.agents.values():
            agent.work_in(project)
