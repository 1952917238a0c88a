import pytest

from tests.support.in_process import running_in
from tests.support.repositories import Machine


@pytest.fixture
def machine(tmp_path):
    with running_in(tmp_path / "data") as store:
        yield Machine(tmp_path, store)


@pytest.fixture
def user(own_daemon):
    """For the settings and the command: a machine whose daemon is a process, in its home."""
    return Machine(own_daemon.home, own_daemon.wire())
