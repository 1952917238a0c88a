"""What the tests of several real agents share: a user whose shop has an earlier session."""

import contextlib

from tests.support.agents.user import User
from tests.support.records import CodexLog

RULE = "Always write prices in whole cents"
DECISION = "We decided to use SQLite instead of Postgres, because the shop runs on one host."


@contextlib.contextmanager
def user_of(program, agent_class, python, **variables):
    """They have set it up as `user.PROGRAM`, and have an `earlier` session in Codex."""
    with User(python) as user:
        agent = agent_class(user.home, user.home / "shop")
        agent.env = user.env | agent.env | variables
        setattr(user, program, agent)
        user.add_program(program, "exit 1")
        user.run("setup", "--yes")
        log = CodexLog(cwd=str(agent.project))
        log.turn(f"{RULE}. Why is the kiln test flaky?", "Two workers shared port 8125.")
        with user.client() as client:
            user.earlier = client.import_file(log.write(user.home / "earlier.jsonl")).session
        yield user


def said(user, name, role="user"):
    with user.client() as client:
        messages = client.session(name).messages()
    return [message.text for message in messages if message.role == role and message.text]
