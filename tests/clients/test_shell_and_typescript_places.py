"""Every client must look for the socket where the daemon puts it. Nothing here connects."""

import os
import subprocess

import pytest

from sessionmem.places import default_socket
from tests.support.outside import ROOT, program
from tests.support.pi_cli import node

PLACES = (ROOT / "clients/typescript/src/client/places.ts").as_uri()
PRINT_SOCKET = f'import {{ defaultSocket }} from "{PLACES}"; console.log(defaultSocket())'


@pytest.mark.parametrize(
    "variables",
    [
        {"SESSIONMEMD_SOCKET": "~/my.sock", "XDG_RUNTIME_DIR": "/runtime"},
        {"SESSIONMEMD_SOCKET": "relative.sock"},
        {"SESSIONMEMD_SOCKET": "", "XDG_RUNTIME_DIR": "/runtime", "XDG_DATA_HOME": "/data"},
        {"XDG_RUNTIME_DIR": "relative", "XDG_DATA_HOME": "/data"},
        {},
    ],
)
def test_the_clients_agree_on_the_socket(variables, monkeypatch, tmp_path):
    commands = [
        [
            program("dash"),
            "-euc",
            '. "$0"; sessionmem_socket',
            ROOT / "clients/shell/sessionmem.sh",
        ],
        [node(), "--input-type=module", "--eval", PRINT_SOCKET],
    ]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **variables}
    monkeypatch.setattr(os, "environ", env)

    for command in commands:
        assert subprocess.check_output(command, env=env, text=True) == f"{default_socket()}\n"
