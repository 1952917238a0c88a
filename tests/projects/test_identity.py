"""Memory follows the repository, and reaches no other."""

import json
import shutil

import pytest

from sessionmemd.projects.remotes import normal_remote
from tests.support.in_process import running_in
from tests.support.outside import shared_file
from tests.support.repositories import Machine

SSH = "git@forge.example:Acme/shop.git"
HTTPS = "https://me:hunter2secret@forge.example/acme/shop"
OTHER = "git@forge.example:acme/other.git"
PLUMS = ["plums", "plums"]
with_and_without_remote = pytest.mark.parametrize("remote", [SSH, None])


@pytest.mark.parametrize(
    "url",
    [
        SSH,
        HTTPS,
        "ssh://git@forge.example:2222/acme/shop.git/",
        "https://me:p@ss/word@Forge.example/acme/shop.git?token=x",
        "git://forge.example/acme/shop",
    ],
)
def test_a_remote_has_one_spelling(url):
    assert normal_remote(url) == "forge.example/acme/shop"


def test_the_repository_is_recorded_as_data_and_without_credentials(machine):
    machine.init("shop", HTTPS)
    machine.add_worktree("shop", "tree")
    machine.converse("tree")
    (file,) = machine.home.glob("data/sessions/*/repository.json")
    record = json.loads(file.read_text())
    assert record["remote"] == "forge.example/acme/shop"
    assert record["first_commit"] == machine.git("shop", "rev-parse", "HEAD")
    assert record["worktree"] == machine.path("tree")
    assert record["branch"] == machine.git("tree", "branch", "--show-current")
    stored = (file for file in (machine.home / "data").rglob("*") if file.is_file())
    assert not [file for file in stored if b"hunter2" in file.read_bytes()]


@with_and_without_remote
def test_renamed_folder(machine, remote):
    machine.init("shop", remote)
    machine.teach("shop", "plums")
    (machine.home / "shop").rename(machine.home / "store")
    assert machine.knows("store/src") == PLUMS
    assert machine.projects() == {"store": 1}


def test_second_clone(machine):
    machine.init("shop", SSH)
    machine.teach("shop", "plums")
    machine.clone("shop", "second", HTTPS)
    machine.git(".", "clone", "shop", "local")
    assert machine.knows("second") == machine.knows("local") == PLUMS
    machine.pin("second", "We ship figs")
    assert machine.knows("shop") == ["figs", *PLUMS]


@with_and_without_remote
def test_removed_worktree(machine, remote):
    machine.init("shop", remote)
    machine.add_worktree("shop", "tree")
    machine.teach("tree", "plums")
    late = machine.claude_file("tree/src", "Always use figs")
    machine.remove_worktree("shop", "tree")
    machine.bring_in(late)
    assert machine.knows("shop") == ["figs", *PLUMS]
    assert machine.projects() == {"shop": 2}


@with_and_without_remote
def test_backup_restored_on_a_machine_with_other_paths(tmp_path, remote):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    with running_in(old / "data") as store:
        machine = Machine(old, store)
        machine.init("shop", remote)
        machine.commit("shop")
        machine.teach("shop", "plums")
    machine.commit("shop")
    for folder in "sessions", "memory":
        shutil.copytree(old / "data" / folder, new / "data" / folder)
    machine.clone("shop", str(new / "code/store"), remote)
    shutil.rmtree(old)
    with running_in(new / "data") as store:
        machine = Machine(new, store)
        assert machine.knows("code/store") == PLUMS
        assert machine.projects() == {"code/store": 1}


@pytest.mark.parametrize(("remote", "other"), [(SSH, OTHER), (SSH, None), (None, None)])
def test_unrelated_repository_at_an_old_path(machine, remote, other):
    machine.init("shop", remote)
    machine.teach("shop", "plums")
    machine.clone("shop", "kept", remote)
    shutil.rmtree(machine.home / "shop")
    machine.init("shop", other)
    assert machine.knows("shop") == []
    machine.teach("shop", "figs")
    assert machine.projects() == {"shop": 1, "shop~1": 1}
    assert (machine.knows("shop"), machine.knows("kept")) == (["figs", "figs"], PLUMS)


@with_and_without_remote
def test_plain_folder_at_the_old_path_of_a_repository(machine, remote):
    machine.init("shop", remote)
    machine.teach("shop", "plums")
    machine.clone("shop", "kept", remote)
    shutil.rmtree(machine.home / "shop")
    (machine.home / "shop").mkdir()
    assert machine.knows("shop") == []
    assert machine.projects() == {"shop~1": 1}
    machine.clone("kept", "shop", remote)
    assert machine.knows("shop") == PLUMS


@pytest.mark.parametrize(("remote", "other"), [(SSH, OTHER), (SSH, None), (None, None)])
@pytest.mark.parametrize("first_is_gone", [False, True])
def test_same_template(machine, remote, other, first_is_gone):
    machine.init("template")
    machine.clone("template", "shop", remote)
    machine.commit("shop")
    machine.teach("shop", "plums")
    if first_is_gone:
        shutil.rmtree(machine.home / "shop")
    machine.clone("template", "blog", other)
    assert machine.knows("blog") == machine.knows("template") == []


@pytest.mark.parametrize("other", [OTHER, None])
def test_same_template_with_no_commit_of_its_own_when_it_was_last_seen(machine, other):
    machine.init("template")
    machine.clone("template", "shop")
    machine.teach("shop", "plums")
    shutil.rmtree(machine.home / "shop")
    machine.clone("template", "blog", other)
    machine.commit("blog")
    assert machine.knows("blog") == []


def test_clones_of_a_template_part_when_they_get_their_own_remotes(machine):
    machine.init("template")
    for folder, word in ("shop", "plums"), ("blog", "figs"):
        machine.clone("template", folder, "https://forge.example/acme/template")
        machine.teach(folder, word)
        machine.git(folder, "remote", "set-url", "origin", f"git@forge.example:me/{folder}")
    assert (machine.knows("shop"), machine.knows("blog")) == (PLUMS, ["figs", "figs"])


def test_folder_that_becomes_a_repository_and_then_gets_a_remote(machine):
    (machine.home / "shop").mkdir()
    machine.teach("shop", "plums")
    machine.init("shop")
    assert machine.knows("shop") == PLUMS
    machine.git("shop", "remote", "add", "origin", SSH)
    machine.clone("shop", "second", HTTPS)
    assert machine.knows("second") == PLUMS


def test_what_the_agent_recorded_stands_for_a_folder_that_is_gone(machine):
    machine.bring_in(machine.codex_file("gone", "Always use plums", repository_url=HTTPS))
    machine.init("shop", SSH)
    assert machine.knows("shop") == ["plums"]


@pytest.mark.parametrize("home", ["/Users/me", "C:\\Users\\me"])
def test_usual_layouts_of_worktrees_and_never_the_name_alone(machine, home):
    for folder in (
        "src/shop",
        "src/shop/.claude/worktrees/one/src",
        "work/shop",
        ".codex/worktrees/1a2b/shop",
        ".codex/worktrees/3c4d/shop",
        "conductor/workspaces/shop/lima",
        "conductor/workspaces/shop/oslo",
        "conductor/workspaces/blog/oslo",
    ):
        machine.converse(f"{home}/{folder}".replace("/", home[-3]))
    found = {name.replace("\\", "/")[len(home) + 1 :]: n for name, n in machine.projects().items()}
    assert found == {
        "src/shop": 2,
        "work/shop": 1,
        ".codex/worktrees/*/shop": 2,
        "conductor/workspaces/shop": 2,
        "conductor/workspaces/blog": 1,
    }


def test_named_project_stays_apart_from_the_repository_that_it_runs_in(machine):
    machine.init("shop", SSH)
    machine.teach("shop", "plums")
    machine.store.ok("create", session="chat", cwd=machine.path("shop"), project="user-42")
    assert machine.projects() == {"shop": 1, "user-42": 1}
    assert machine.store.ok("memories", project="user-42")["memories"] == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [("mise", 1), ("chkit", 4)])
def test_real_worktrees(machine, name, most):
    files = sorted(shared_file(f"projects/{name}").glob("*.jsonl"))
    for file in files:
        machine.bring_in(str(file))
    assert len(machine.projects()) <= most
    assert sum(machine.projects().values()) == len(files)
