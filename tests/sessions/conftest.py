import pytest

from tests.support.in_process import running_in


@pytest.fixture
def store(tmp_path):
    """A connection to a daemon of the test's own, in this process and on a real folder."""
    with running_in(tmp_path / "data") as store:
        yield store
