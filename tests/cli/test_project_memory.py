"""The commands `brief`, `memories`, `remember` and `forget`."""


def test_the_project_is_the_current_folders(cli, tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    assert "nothing to say" in cli("brief").stderr
    pin = cli.json("remember", "Deploy", "on", "Tuesdays.")["id"]
    cli("remember", "-", input="\ufeffFrom a pipe.\r\n")
    shown = cli("brief", tmp_path).stdout
    assert cli("brief", "--project", tmp_path).stdout == shown
    assert f"Deploy on Tuesdays. [{pin}]" in shown
    assert " From a pipe. [" in shown
    assert shown.strip() == cli.json("brief")["brief"]
    assert cli("forget", pin).stdout == f"Forgot {pin}: Deploy on Tuesdays.\n"
    assert "Tuesdays" not in cli("brief").stdout


def test_an_entry_is_forgotten_by_the_id_that_the_brief_shows(cli, chat, name):
    chat.create(project=name)
    rule = chat.append_message("user", "Always use pnpm.")
    other = chat.append_message("toolResult", "The walrus sleeps.")
    assert name in cli("forget", rule, "--project", name).stdout
    assert "pnpm" not in cli("brief", name).stdout
    assert "--session" in cli("forget", other, "--project", name, code=1).stderr
    cli("forget", other, "--session", name)
    assert chat.search("walrus") == []


def test_a_mistyped_project_is_pointed_out(cli, chat, name):
    chat.create(project=f"/work/{name}")
    warning = f"{name}x, which has no sessions. Did you mean {name}?"
    assert warning in cli("brief", f"{name}x").stderr
    assert warning in cli("remember", "--project", f"{name}x", "Deploy.").stdout
    assert cli("remember", "--project", name, "Deploy.").stdout.endswith(f" to /work/{name}.\n")


def test_the_list_is_read_and_corrected(cli, chat, name):
    chat.create(project=name)
    entry = chat.append_message("user", "Always use pnpm.")
    (rule,) = cli.json("memories", name)["memories"]
    facts, text = cli("memories", name).stdout.splitlines()
    assert facts.split()[:3] + facts.split()[4:] == [rule["id"], "rule", "quote", name, entry]
    assert text == "    Always use pnpm."

    said = cli("remember", "Use \x1b[2Jbun.", "--replaces", f"[{rule['id']}]", "--project", name)
    assert said.stdout.endswith(f"It replaces {rule['id']}: Always use pnpm.\n")
    assert "pnpm" not in cli("memories", name).stdout
    listed = cli("memories", name, "--all").stdout
    assert "replaced by " in listed
    assert "\x1b" not in listed
    assert "Brought back" in cli("forget", rule["id"], "--undo", "--project", name).stdout
    assert "pnpm" in cli("memories", name).stdout
