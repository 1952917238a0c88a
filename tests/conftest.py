import os
import secrets

import hypothesis
import pytest

from tests.support.daemon import Daemon

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    print_blob=True,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))


def _fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def new_daemon():
    """Makes daemons, not yet started, and ends them after the test."""
    daemons = []

    def make(settings=None, **options):
        daemons.append(Daemon(settings, **options))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.close()


@pytest.fixture
def own_daemon(new_daemon):
    """A running daemon for a test that restarts it, or looks at all of its sessions."""
    return new_daemon().start()


@pytest.fixture(scope="session")
def daemon():
    """A running daemon with the default settings, which tests share. Use `name` on it."""
    shared = Daemon().start()
    yield shared
    shared.close()


@pytest.fixture
def name():
    """A session name that no other test uses."""
    return f"test-{secrets.token_hex(6)}"


@pytest.fixture
def client(daemon):
    with daemon.client() as client:
        yield client


@pytest.fixture
def chat(client, name):
    return client.session(name)


@pytest.fixture
def wire(daemon):
    wire = daemon.wire()
    yield wire
    wire.close()
