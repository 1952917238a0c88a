"""A program written against the release keeps working, with its own client or with today's."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.outside import TOOL_PATH, program
from tests.support.pi_cli import PACKAGE, node

pytestmark = pytest.mark.slow

# These defaults now depend on the provider and the task. For an API's notes they are as released.
BY_PROVIDER = {"[model] has answer_tokens=4000", "[model] has daily_tokens=2000000"}


def run_programs(version, daemon):
    program("socat"), program("jq")
    for name in "agent.py", "commands.py", "script.sh":
        version.run(name, daemon)


def test_programs_run_with_the_released_client_against_the_current_daemon(released, own_daemon):
    run_programs(released, own_daemon)


def test_programs_run_with_the_current_client(current, own_daemon):
    run_programs(current, own_daemon)


def test_released_node_client_passes_its_tests_against_the_current_daemon(released, own_daemon):
    tests = released.root / "clients/typescript/test/client.test.ts"
    # One of them expects the daemon to have no more operations than that client has methods.
    exact = "deepEqual(new Set(relay.requests.map(({ op }) => op)), new Set(ops));"
    at_least = "ok(relay.requests.every(({ op }) => ops.includes(op)));"
    tests.write_text(tests.read_text().replace(exact, at_least))
    env = own_daemon.env | {"TEST_SOCKET": str(own_daemon.socket)}
    outcome = subprocess.run([node(), "--test", tests], env=env, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def test_surface_offers_no_less_and_demands_no_more(released, current, new_daemon):
    old, new = (json.loads(each.run("surface.py", new_daemon())) for each in (released, current))
    assert "sessionmemd search takes --all-branches" in old["offers"]
    assert sorted(set(old["offers"]) - set(new["offers"]) - BY_PROVIDER) == []
    of_old_things = [demand for demand in new["demands"] if demand[0] in old["offers"]]
    assert [demand for demand in of_old_things if demand not in old["demands"]] == []


def test_types_of_the_node_client_still_fit(released, current, tmp_path):
    node()
    for name, version in ("released", released), ("current", current):
        shutil.copytree(version.root / "clients/typescript/src/client", tmp_path / name)
    shutil.copy(Path(__file__).with_name("programs") / "types.ts", tmp_path)
    (tmp_path / "node_modules").symlink_to(PACKAGE / "node_modules")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    settings = {"extends": str(PACKAGE / "tsconfig.json"), "include": ["types.ts"]}
    (tmp_path / "tsconfig.json").write_text(json.dumps(settings))
    compiler = [PACKAGE / "node_modules/.bin/tsc", "--project", tmp_path]
    outcome = subprocess.run(compiler, env={"PATH": TOOL_PATH}, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
