"""Making an agent the daemon's model, or leaving it with none: `[model]` in config.toml."""

import os
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import anyio

from sessionmem import places
from sessionmemd.agents import Agent
from sessionmemd.integration import autostart, daemon_setup, toml_edit
from sessionmemd.integration.settings_files import edit
from sessionmemd.integration.wiring import COMMAND_SECONDS, SetupStep, WiringError
from sessionmemd.model.api import ModelError
from sessionmemd.model.headless import Headless
from sessionmemd.settings import ModelSettings, load_settings

# They mean the same for every agent, so they outlast a change from one to another.
_LIMITS = ("daily_tokens", "request_tokens", "quiet_seconds", "timeout_seconds")
# A proxy's address may hold a password, so it is treated as a key.
_PROXIES = ("HTTPS_PROXY", "https_proxy")


def config_file() -> Path:
    return places.config_home() / "sessionmemd/config.toml"


def current_model() -> ModelSettings | None:
    """Raises StartError if the settings do not load."""
    return load_settings(config_file()).model if config_file().exists() else None


def headless(agent: Agent) -> Headless:
    """Return the agent's program as this shell would run it."""
    return agent.load("headless", Headless)(agent, ModelSettings(agent.name), os.environ)


def require_usable(agent: Agent) -> None:
    """Raises WiringError unless it is installed, in a version that can be made safe."""

    async def check(folder: str) -> None:
        with anyio.fail_after(COMMAND_SECONDS):
            await headless(agent).require_safe(Path(folder))

    if not shutil.which(agent.program):
        raise WiringError(f"not found on PATH: `{agent.program}`; install {agent.title} first")
    try:
        with tempfile.TemporaryDirectory(prefix="sessionmemd-model-") as folder:
            anyio.run(check, folder)
    except ModelError as error:
        raise WiringError(str(error)) from None
    except TimeoutError:
        raise WiringError(f"`{agent.program}` does not tell its version in time") from None


def keys_left_behind(agent: Agent) -> list[str]:
    """Return the variables that it may need, which this shell has and the daemon will not."""
    kept = autostart.environment_from({})
    names = (*headless(agent).key_variables, *_PROXIES)
    return [name for name in names if os.environ.get(name) and name not in kept]


def plan_model(agent: Agent | None) -> list[SetupStep]:
    """With no agent, the daemon is left with no model."""
    steps, provider = plan_settings(agent), agent.name if agent else None
    is_running = autostart.is_listening(places.default_socket())
    if is_running and (steps or _provider_in_use() != provider):
        steps.append(SetupStep("restart the daemon", lambda: _restart(provider)))
    return steps


def plan_settings(agent: Agent | None) -> list[SetupStep]:
    file, old = config_file(), current_model()

    def revise(text: str) -> str:
        table = tomllib.loads(text).get("model")
        wanted = _table_for(agent, table or {}, old) if agent else None
        if wanted == table:
            return text
        try:
            text = toml_edit.remove_table(text, "", "model") if table else text
            return toml_edit.add_table(text, "", "model", wanted) if wanted else text
        except ValueError:
            raise WiringError(f"could not edit `model` in {file}; change it by hand") from None

    what = f"have {agent.title} keep the memory" if agent else "use no model"
    if old and not (agent and agent.name == old.provider):
        what += f", in place of {old.name or old.provider}"
    return edit(file, what, revise)


def _table_for(agent: Agent, table: dict[str, Any], old: ModelSettings | None) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    if old and old.provider == agent.name:
        kept = dict(table)
        if "memory" not in old.chosen_tasks:
            kept["tasks"] = [*old.chosen_tasks, "memory"]
    elif old and old.is_agent:
        kept = {key: table[key] for key in _LIMITS if key in table}
    environment = kept.get("environment", {}) | _shell_variables(agent)
    return {"provider": agent.name} | kept | {"environment": environment}


def _shell_variables(agent: Agent) -> dict[str, str]:
    """A service has none of the shell's variables, and so would find no program or login."""
    programs = filter(None, map(shutil.which, (agent.program, "node")))
    # A version manager may put a link on PATH that lasts only as long as this shell.
    folders = dict.fromkeys(os.path.realpath(os.path.dirname(each)) for each in programs)
    names = filter(os.environ.get, headless(agent).place_variables)
    return {"PATH": ":".join(folders)} | {name: os.environ[name] for name in names}


def _provider_in_use() -> str | None:
    try:
        model = daemon_setup.ask_status().model
    except WiringError:
        return None  # An older daemon is replaced by the rest of the plan.
    return model.provider if model else None


def _restart(provider: str | None) -> None:
    model = daemon_setup.restart(places.default_socket()).model
    if (model.provider if model else None) != provider:
        raise WiringError(
            f"the daemon does not read {config_file()}; change `[model]` in the file that it was "
            "given with --config, and run `sessionmemd restart`"
        )
