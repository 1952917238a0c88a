"""When the model reads, what that costs, and what failures, erasures and crashes leave."""

import json
import time

import pytest

from tests.support.entries import assistant, user
from tests.support.in_process import running
from tests.support.learning import Learning, for_memory, line, writes
from tests.support.model_server import Http
from tests.support.records import iso
from tests.support.simulated_disk import SimulatedDisk, crashes_during, power_cut

RULE = "Always use quince."
RULING = line("rule", RULE, "always use quince")


def test_quiet_projects_are_read_unasked_and_newest_first(tmp_path, model):
    disk = SimulatedDisk(tmp_path)
    with running(disk) as store:
        for name, days in {"older": 2, "newer": 1, "abandoned": 90}.items():
            store.ok("create", session=name, project=name)
            entry = user(f"Mend {name}.", timestamp=iso(time.time() - days * 86_400))
            store.ok("append", session=name, entries=[entry])
    with running(disk, for_memory(model, quiet_seconds=0.05)) as store:
        assert "Mend newer." in model.wait_for_call().prompt
        assert "Mend older." in model.wait_for_call().prompt
        store.ok("append", session="newer", entries=[user("And the till.")])
        assert "And the till." in model.wait_for_call().prompt
    assert len(model.calls) == 3


def test_no_request_waits_for_the_model_and_a_client_may_leave(shop, model):
    shop.converse("pls always use quince")
    gate = model.gate()
    model.script.append(writes(RULING, gate=gate))
    assert not shop.store.ok("learn", project="shop", timeout=0)["complete"]
    model.wait_for_call()
    assert shop.ask()["complete"]
    shop.converse("Mend the till.")
    gate.set()
    shop.store.until("shop-0", lambda _: shop.store.daemon.lists.of("shop").memories)
    replies = [shop.learn(), shop.learn()]
    assert sum(reply["added"] for reply in replies) == 1
    assert ["Mend the till." in call.prompt for call in model.calls] == [False, True]


@pytest.mark.parametrize(("status", "cause"), [(401, "key was refused"), (429, "rate limit")])
def test_a_failure_is_shown_backs_off_and_leaves_the_brief(learning, model, status, cause):
    shop = learning(backoff_seconds=600)
    shop.converse(RULE)
    before = shop.brief()
    model.script.append(Http(status))
    assert cause in shop.learn()["error"]
    assert "backing off" in shop.learn()["error"]
    assert cause in shop.store.ok("status")["model"]["last_error"]
    assert (shop.brief(), len(model.calls)) == (before, 1)


def test_the_daily_cap_stops_the_reading(learning, model):
    shop = learning(daily_tokens=10_000)
    shop.converse("Mend the cart.")
    model.script.append(writes(tokens=9000))
    shop.learn()
    shop.converse("Mend the till.")
    assert "daily cap is reached" in shop.learn()["error"]
    assert (shop.store.ok("status")["model"]["tokens_today"], len(model.calls)) == (9000, 1)


def test_a_model_for_notes_alone_keeps_no_memory(tmp_path, model):
    with running(SimulatedDisk(tmp_path), {"model": model.settings("openai")}) as store:
        Learning(store, model).converse(RULE)
        assert "setup --model" in store.ask("learn", project="shop")["error"]["message"]


ERASURES = {
    "delete": {"op": "delete", "session": "s"},
    "forget": {"op": "forget", "session": "s", "id": "said"},
    "redact": {"op": "redact", "text": "use quince"},
}


@pytest.mark.parametrize("erasure", ERASURES)
@pytest.mark.parametrize("is_during_the_call", [False, True])
def test_a_line_goes_with_its_source(shop, model, erasure, is_during_the_call):
    shop.converse(user("pls always use quince", id="said"), assistant("OK."), session="s")
    gate = model.gate()
    model.script.append(writes(RULING, gate=gate))
    shop.store.ok("learn", project="shop", timeout=0)
    model.wait_for_call()
    if not is_during_the_call:
        gate.set()
        assert shop.learn()["added"] == 1
    shop.store.ok(**ERASURES[erasure])
    gate.set()
    assert shop.learn()["complete"]
    assert shop.learned(all=True) == {}
    assert [call for call in model.calls[1:] if "quince" in call.prompt] == []


def test_a_line_stays_while_one_source_does(shop):
    shop.converse("pls always use quince", session="s")
    shop.converse("I said to use quince, always", session="t")
    shop.learn(line("rule", RULE, "always use quince", "use quince, always"))
    shop.store.ok("delete", session="s")
    assert [source["session"] for source in shop.learned()[RULE]["sources"]] == ["t"]


def test_a_crash_at_any_step_keeps_lines_and_progress_together(tmp_path, model):
    disk, settings = SimulatedDisk(tmp_path), for_memory(model)
    with running(disk, settings) as store:
        shop = Learning(store, model)
        shop.converse("pls always use quince")
        shop.brief()
        crashed = crashes_during(disk, lambda: shop.learn(RULING))
        acknowledged = disk.after(power_cut)
    outcomes = []
    for each in [*crashed[:: max(len(crashed) // 16, 1)], acknowledged]:
        with running(each, settings) as store:
            shop = Learning(store, model)
            outcomes.append((RULE in shop.learned(), "quince" in shop.preview()))
    assert set(outcomes) == {(False, True), (True, False)}
    assert outcomes[-1] == (True, False)


@pytest.mark.slow
def test_a_killed_daemon_pays_again_only_for_the_call_under_way(new_daemon, model):
    daemon = new_daemon(for_memory(model, request_tokens=2000)).start()
    shop = Learning(daemon.wire(), model)
    for name in ("cart", "till", "door"):
        shop.converse(f"Mend the {name}. " + "It is quite broken today. " * 140)
    for name in ("cart", "till"):
        fact = line("fact", f"The {name} is broken.", f"Mend the {name}")
        model.script += [writes(fact), writes(gate=model.gate())]
        shop.store.ok("learn", project="shop", timeout=0)
        model.wait_for_call(), model.wait_for_call()
        daemon.kill()
        shop.store = daemon.start().wire()

    dry = daemon.run("learn", "shop", "--dry-run")
    assert ("Mend the door" in dry.stdout, "Nothing was sent" in dry.stderr) == (True, True)
    assert "0 lines added" in daemon.run("learn", "shop").stdout
    assert json.loads(daemon.run("learn", "shop", "--json").stdout)["tokens"] == 0
    read = [call.prompt.partition("Mend the ")[2][:4] for call in model.calls]
    assert read == ["cart", "till", "till", "door", "door"]
    assert set(shop.learned()) == {"The cart is broken.", "The till is broken."}
