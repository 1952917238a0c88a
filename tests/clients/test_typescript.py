"""Runs the tests in clients/typescript/test against the shared daemon."""

import subprocess

import pytest

from tests.support.outside import shared_file
from tests.support.pi_cli import PACKAGE, node

TEST_FILES = sorted(file.name for file in PACKAGE.glob("test/*.test.ts"))


@pytest.mark.parametrize("file", TEST_FILES)
def test_node_tests_pass(daemon, file):
    env = daemon.env | {"TEST_SOCKET": str(daemon.socket)}
    if file == "real-files.test.ts":
        env["TEST_TRANSCRIPTS"] = str(shared_file("transcripts"))
        env["TEST_DAMAGED"] = str(shared_file("damaged"))
    result = subprocess.run(
        [node(), "--test", "--test-reporter=spec", PACKAGE / "test" / file],
        env=env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
