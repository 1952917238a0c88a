"""`install-service`, in a private home and with a stand-in for systemctl."""

import os
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sessionmemd.cli.commands.install_service import install_service
from tests.support.daemon import private_environment
from tests.support.outside import ROOT, program

UNITS = ["sessionmemd.socket", "sessionmemd.service"]
COMMANDS = [
    "--user daemon-reload",
    "--user enable --now sessionmemd.socket",
    "--user try-restart sessionmemd.service",
]


class Home:
    def __init__(self, path):
        self.path = path
        self.units = path / ".config/systemd/user"
        self.systemctl = path / "systemctl"
        self.systemctl.write_text('#!/bin/sh\necho "$@" >>"$HOME/calls"\nexit $FAIL\n')
        self.systemctl.chmod(0o700)
        (path / "calls").touch()

    def install(self, *arguments, **variables):
        env = dict.fromkeys(os.environ) | private_environment(self.path) | variables
        return CliRunner().invoke(install_service, arguments, env=env | {"PATH": str(self.path)})

    def calls(self):
        return (self.path / "calls").read_text().splitlines()

    def verify(self, **variables):
        """It reads unit files and talks to no service manager."""
        command = [program("systemd-analyze"), "verify", "--user", "--recursive-errors=no"]
        files = [self.units / name for name in UNITS]
        env = private_environment(self.path) | variables
        outcome = subprocess.run([*command, *files], env=env, capture_output=True, text=True)
        return outcome.returncode, outcome.stdout + outcome.stderr

    def command_line(self):
        lines = (self.units / "sessionmemd.service").read_text().splitlines()
        (line,) = (line for line in lines if line.startswith("ExecStart="))
        return shlex.split(line.removeprefix("ExecStart="))


@pytest.fixture
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("h"))


def test_units_are_written_enabled_and_verify(home):
    assert home.install().exit_code == 0
    assert home.calls() == COMMANDS
    assert (home.units / UNITS[0]).read_text() == (ROOT / "systemd" / UNITS[0]).read_text()
    assert home.verify() == (0, "")


def test_command_line_runs_the_daemon_whatever_is_in_the_home_folder(home):
    home.install()
    (home.path / "click.py").write_text("raise SystemExit('shadowed')")
    usage = subprocess.check_output([*home.command_line(), "--help"], cwd=home.path, text=True)
    assert "--socket" in usage


def test_program_path_may_hold_spaces_specifiers_and_variables(home, monkeypatch):
    python = home.path / "my 100%h ${HOME} é;" / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    home.install()
    assert home.command_line()[0].startswith(":")
    assert home.verify() == (0, "")
    python.unlink()
    assert f"{python} is not executable" in home.verify()[1]


def test_path_that_systemd_would_reject_is_refused(home, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/o'clock/python")
    outcome = home.install()
    assert (outcome.exit_code, "quote" in outcome.output) == (1, True)
    assert not home.units.exists()


def test_service_gets_the_socket_and_folders_of_the_shell(home):
    home.install(SESSIONMEMD_SOCKET="/srv/a 5%.sock", XDG_DATA_HOME="/srv/my %data")
    status, dump = home.verify(SYSTEMD_LOG_LEVEL="debug")
    assert status == 0
    assert "ListenStream: /srv/a 5%.sock\n" in dump
    assert "Environment: XDG_DATA_HOME=/srv/my %data\n" in dump


def test_linked_unit_is_replaced_and_not_written_through(home):
    home.units.mkdir(parents=True)
    (home.units / UNITS[1]).symlink_to(home.path / "calls")
    home.install("--no-enable")
    assert home.calls() == []
    assert home.command_line()[0] == sys.executable


@pytest.mark.parametrize("obstacle", ["--no-enable", "no manager", "no systemctl"])
def test_commands_are_printed_when_they_are_not_run(home, obstacle):
    if obstacle == "no systemctl":
        home.systemctl.unlink()
    outcome = home.install(obstacle) if obstacle == "--no-enable" else home.install(FAIL="1")
    assert outcome.exit_code == 0
    assert outcome.output.splitlines()[-3:] == [f"  systemctl {command}" for command in COMMANDS]
    assert home.calls() == (COMMANDS[:1] if obstacle == "no manager" else [])
