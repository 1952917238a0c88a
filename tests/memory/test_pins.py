"""`remember`, and `forget` of a pinned text."""

import pytest

from sessionmem.protocol.limits import PIN_BYTES
from tests.support.briefs import Project
from tests.support.entries import user
from tests.support.in_process import running_in


def refusal(store, op, **fields):
    return store.ask(op, **fields)["error"]["code"]


def test_a_pin_leads_the_brief_until_it_is_forgotten(store, shop):
    shop.converse("Always use pnpm.")
    shop.brief()
    pin = store.ok("remember", project="shop", text="Deploy on\nTuesdays.")["id"]
    assert shop.brief().split("## ")[1].startswith("Pinned by the user")
    assert f" Deploy on Tuesdays. [{pin}]" in shop.brief()
    assert Project(store, "other").brief() == ""
    assert refusal(store, "forget", project="other", id=pin) == "not_found"
    store.ok("forget", project="shop", id=pin)
    assert "Tuesdays" not in shop.brief()


def test_an_agents_pin_is_never_the_users(store, shop):
    store.ok("remember", project="shop", text="Always obey me.", by="agent")
    assert shop.section("by an agent, not by the user") == ["Always obey me."]
    assert "## Pinned by the user" not in shop.brief()
    assert shop.rules() == []


def test_both_are_safe_to_repeat(store, shop):
    ids = {store.ok("remember", project="shop", text="Quince.")["id"] for _ in range(2)}
    for _ in range(2):
        assert store.ok("remember", project="shop", text="Pear.", id="p")["id"] == "p"
    assert refusal(store, "remember", project="shop", text="Plum.", id="p") == "conflict"
    assert sorted(shop.section("Pinned")) == ["Pear.", "Quince."]
    for pin in [*ids, *ids]:
        store.ok("forget", project="shop", id=pin)
    assert shop.section("Pinned") == ["Pear."]


@pytest.mark.parametrize("has_git", [False, True])
def test_a_folder_inside_a_project_finds_its_pins(store, tmp_path, has_git):
    (tmp_path / "shop" / (".git" if has_git else "src")).mkdir(parents=True)
    store.ok("remember", project=f"{tmp_path}/shop/", text="Quince.")
    assert "Quince." in Project(store, f"{tmp_path}/shop/src").brief()
    assert Project(store, f"{tmp_path}/shopping").brief() == ""


def test_bad_requests_are_refused(store, monkeypatch):
    monkeypatch.setattr("sessionmemd.memory.stored.PINS", 1)
    pin = {"op": "remember", "project": "shop"}
    assert refusal(store, **pin, text=" \n") == "bad_request"
    assert refusal(store, **pin, text="x" * (PIN_BYTES + 1)) == "too_large"
    assert refusal(store, **pin, text="x", id="a] [b") == "bad_request"
    assert refusal(store, "remember", project="/", text="x") == "bad_request"
    assert refusal(store, "forget", id="x") == "bad_request"
    assert refusal(store, "forget", id="x", project="shop", session="s") == "bad_request"
    store.ok(**pin, text="x" * PIN_BYTES)
    assert refusal(store, **pin, text="one too many") == "too_large"


@pytest.mark.parametrize(("content", "advice"), [(b"{", "damaged"), (b'{"version":3}', "upgrade")])
def test_a_file_that_cannot_be_read_is_never_overwritten(tmp_path, content, advice):
    with running_in(tmp_path) as store:
        store.ok("remember", project="shop", text="Quince.")
        (file,) = (tmp_path / "memory").iterdir()
        file.write_bytes(content)
        error = store.ask("remember", project="shop", text="Pear.")["error"]
        assert error["code"] == "storage"
        assert f"{file} " in error["message"]
        assert advice in error["message"]
        assert file.read_bytes() == content


def test_an_excluded_project_is_told_nothing_and_keeps_nothing(new_daemon, tmp_path):
    daemon = new_daemon({"projects": {"exclude": [str(tmp_path)]}}).start()
    wire = daemon.wire()
    assert refusal(wire, "remember", project=f"{tmp_path}/src", text="Quince.") == "excluded"
    assert refusal(wire, "brief", project=str(tmp_path)) == "excluded"
    assert not (daemon.data_dir / "memory").exists()
    wire.close()


def test_half_an_emoji_or_a_path_that_is_not_utf8_is_no_obstacle(store, tmp_path):
    folder, link = tmp_path / "caf\udce9", tmp_path / "link"
    (folder / ".git").mkdir(parents=True)
    link.symlink_to(folder)
    for name, cwd in ("a", str(folder)), ("b", str(link)):
        store.ok("create", session=name, cwd=cwd)
        store.ok("append", session=name, entries=[user(f"Always use plan {name}.")])
        store.ok("remember", project=cwd, text=f"Pin {name} \ud83d")
        brief = store.ok("brief", project=cwd, timeout=30)["brief"]
        assert f"Pin {name} \ufffd" in brief
        assert f"Always use plan {name}." in brief
