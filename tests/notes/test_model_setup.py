"""Keys, a user's own template and prompt, and the settings that stop the start."""

import re
import sys

import pytest

from sessionmemd.model.api import ModelError, Question
from sessionmemd.model.providers import open_api
from sessionmemd.notes.revision.prompt import parse_prompt
from sessionmemd.server.note_tools import load_note_tools
from sessionmemd.settings import ModelSettings, StartError, load_settings
from tests.support.daemon import toml
from tests.support.entries import user
from tests.support.model_server import PROVIDERS, ModelServer, item, notes_down
from tests.support.simulated_disk import SimulatedDisk

VENDOR_KEY = "the-vendor-key-of-the-tests"
VENDOR_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENAI_ADMIN_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
)
WITHOUT_SDKS = [
    sys.executable,
    "-c",
    "import sys; sys.modules.update(openai=None, anthropic=None, httpx2=None); "
    "from sessionmemd.cli import main; main()",
]


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()


async def ask(settings, environment):
    api = open_api(ModelSettings(**settings), environment)
    try:
        await api.ask(Question("rules", "prompt", {}, 10, 4000))
    finally:
        await api.aclose()


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_vendor_key_goes_to_a_base_url_only_if_named(provider, server, monkeypatch):
    environment = dict.fromkeys(VENDOR_VARIABLES, VENDOR_KEY)
    for variable in VENDOR_VARIABLES:
        monkeypatch.setenv(variable, VENDOR_KEY)
    # This stands in for the vendor's own address.
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url(provider))

    await ask(server.settings(provider), environment)
    await ask(server.settings(provider, api_key_env=f"{provider.upper()}_API_KEY"), environment)
    await ask(server.settings(provider, base_url=None), environment)

    assert [VENDOR_KEY in str(call.headers) for call in server.calls] == [False, True, True]


@pytest.mark.parametrize("key", ["", "two\nlines", "“quoted”"])
async def test_unusable_key_is_not_sent_or_shown(key, server):
    with pytest.raises(ModelError, match="set NOTES_KEY") as failure:
        await ask(server.settings("openai", api_key_env="NOTES_KEY"), {"NOTES_KEY": key})
    assert "lines" not in str(failure.value)
    assert server.calls == []


def test_unusable_proxy_is_a_start_error(server, monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://127.0.0.1")
    monkeypatch.delenv("no_proxy", raising=False)

    with pytest.raises(StartError, match="proxy variables"):
        open_api(ModelSettings(**server.settings("openai")), {})


def test_missing_key_costs_nothing_and_shows_in_last_error(new_daemon, server):
    model = server.settings("openai", api_key_env="NOTES_KEY", backoff_seconds=600)
    client = new_daemon({"model": model}).start().client()
    chat = client.session("demo")
    chat.append(user("Keep the API stable"))
    chat.extract()

    assert "set NOTES_KEY" in chat.wait_for_extraction(60).last_error
    assert "Keep the API stable" in chat.notes()
    assert client.status().model.tokens_today == 0
    assert client.status().model.backoff_seconds > 0
    assert server.calls == []


def test_own_template_and_prompt_are_used(new_daemon, server):
    files = {"template": "template.md", "prompt": "prompt.txt"}
    daemon = new_daemon({"model": server.settings("openai"), "notes": files})
    (daemon.home / "template.md").write_text("# Ziele\n{{asked}}\n# Risiken\n{{model.risks}}\n")
    prompt = "\ufeffSchreibe über {{ sections }}:\r\n{{messages}}\r\n"
    (daemon.home / "prompt.txt").write_bytes(prompt.encode())
    chat = daemon.start().client().session("demo")
    chat.append(user("Migriere die {{sections}}", id="one"))
    server.script.append(notes_down(item("Es gibt kein Backup", "one", section="risks")))
    chat.extract()

    assert chat.wait_for_extraction(60).last_error is None
    message = '{"id": "one", "role": "user", "text": "Migriere die {{sections}}"}'
    assert server.calls[0].prompt == f"Schreibe über risks:\n{message}\n"
    assert chat.notes().endswith("# Risiken\n- Es gibt kein Backup [one]\n")


def test_sdks_are_needed_only_with_a_model(new_daemon, server):
    daemon = new_daemon(command=WITHOUT_SDKS).start()
    assert daemon.client().status().model is None
    daemon.stop()

    daemon.configure({"model": server.settings("anthropic")})
    ended = daemon.run("serve", "--data-dir", daemon.data_dir, "--config", daemon.config)
    assert ended.returncode != 0
    assert "pip install '.[anthropic]'" in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("setting", "content", "fix"),
    [
        ("prompt", None, "name a readable file"),
        ("prompt", "{{messages}}".encode("utf-16"), "save it as UTF-8"),
        ("prompt", b"{{messages}}\n{{chat}}", "line 2: unknown variable {{chat}}; use sections"),
        ("prompt", b"{{messages}}" + b"words " * 30_000, "model.request_tokens"),
        ("template", b"{{asked}}", "add {{decisions}}"),
        ("template", "{{asked}}".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["missing", "utf-16", "unknown variable", "too long", "no section", "utf-16 template"],
)
def test_unusable_file_is_a_start_error(server, tmp_path, setting, content, fix):
    config = tmp_path / "config.toml"
    config.write_text(toml({"model": server.settings("openai"), "notes": {setting: "file"}}))
    if content:
        (tmp_path / "file").write_bytes(content)

    with pytest.raises(StartError, match=re.escape(fix)):
        load_note_tools(load_settings(config), SimulatedDisk(tmp_path))


@pytest.mark.parametrize(
    ("prompt", "fix"),
    [
        ("{{notes}}", "add {{messages}}"),
        ("{{messages}} {{ messages }}", "use it once"),
        ("{{messages}} {{notes", "unknown variable {{notes"),
    ],
)
def test_prompt_is_checked(prompt, fix):
    with pytest.raises(ValueError, match=re.escape(fix)):
        parse_prompt(prompt)


@pytest.mark.parametrize(
    ("setting", "value"),
    [("api_key_env", VENDOR_KEY), ("base_url", "http://127.0.0.1:port"), ("base_url", "http://")],
)
def test_bad_setting_is_named_but_not_quoted(tmp_path, setting, value):
    file = tmp_path / "config.toml"
    file.write_text(toml({"model": {"provider": "openai", "name": "any", setting: value}}))

    with pytest.raises(StartError, match=f"`{setting}`") as refusal:
        load_settings(file)
    assert VENDOR_KEY not in str(refusal.value)
