"""An agent's own program as a provider: run headless, on the login that it has.

Each agent's folder has the command line that leaves it no tools, files, hooks or MCP servers. Here
is what they share: finding the program, refusing one that may not obey those options, and making
sure that it ends. A program's own words are never passed on: they may quote a key or the request.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

import anyio
import msgspec
from anyio.abc import ByteReceiveStream, Process
from msgspec import Struct

from sessionmemd.agents import Agent
from sessionmemd.model.api import ModelError, Question, Reply, RequestNotMade
from sessionmemd.settings import ModelSettings

T = TypeVar("T")

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")
# A service's PATH lacks the folders where users install programs.
_USUAL_FOLDERS = ("~/.local/bin", "~/.npm-global/bin", "~/.bun/bin", "/opt/homebrew/bin")
_DAEMONS_OWN = ("NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_", "SESSIONMEMD_")
# Some print their whole answer so far with each word of it.
_OUTPUT_BYTES = 64 * 1024 * 1024
_LIMIT_PAUSE = 3600
# Its input ends when the daemon does, however that comes about.
_GUARD = ("/bin/sh", "-c", 'read -r line; kill -s KILL -- "-$0"')


class Ended(Struct, frozen=True):
    status: int
    output: bytes
    errors: bytes

    def events(self, shape: type[T]) -> Iterator[T]:
        """Yield the lines of the output that are JSON of this shape."""
        for line in self.output.split(b"\n"):
            with contextlib.suppress(ValueError, RecursionError):
                yield msgspec.json.decode(line, type=shape)


class Headless(ABC):
    # Whose service gets the text, in words for `setup`.
    receiver: ClassVar[str]
    # The oldest version that was seen to load nothing under `options`.
    oldest: ClassVar[tuple[int, int, int]]
    # What makes the program safe, and the arguments under which it lists those options.
    options: ClassVar[tuple[str, ...]]
    help_arguments: ClassVar[tuple[str, ...]] = ("--help",)
    # Variables that say where its settings and its server are, and those that hold a key.
    place_variables: ClassVar[tuple[str, ...]]
    key_variables: ClassVar[tuple[str, ...]]

    def __init__(
        self, agent: Agent, settings: ModelSettings, environment: Mapping[str, str]
    ) -> None:
        self.agent = agent
        self.model_name = settings.name
        inherited = {k: v for k, v in environment.items() if not k.startswith(_DAEMONS_OWN)}
        self.environment = inherited | settings.environment
        paths = [settings.environment.get("PATH", ""), inherited.get("PATH", os.defpath)]
        folders = [*":".join(paths).split(":"), *map(os.path.expanduser, _USUAL_FOLDERS)]
        self.environment["PATH"] = ":".join(dict.fromkeys(filter(os.path.isabs, folders)))

    @abstractmethod
    async def answer(self, question: Question, folder: Path) -> Reply:
        """Run the program in `folder`, which is empty and private. Raises ModelError."""

    async def ask(self, question: Question) -> Reply:
        with tempfile.TemporaryDirectory(
            prefix="sessionmemd-model-", ignore_cleanup_errors=True
        ) as folder:
            await self.require_safe(Path(folder))
            return await self.answer(question, Path(folder))

    async def aclose(self) -> None:  # noqa: B027
        """Nothing outlives a call."""

    async def require_safe(self, folder: Path) -> None:
        """Raises RequestNotMade. It is asked before each call, as these programs update often."""
        found = _VERSION.search((await self.run(folder, "--version")).output.decode("latin-1"))
        if found is None:
            raise self.unsafe("it does not tell its version")
        if tuple(map(int, found.groups())) < self.oldest:
            oldest = ".".join(map(str, self.oldest))
            raise self.unsafe(f"it is version {found[0]}, and only {oldest} and later are safe")
        listed = re.findall(rb"--[a-z-]+", (await self.run(folder, *self.help_arguments)).output)
        for option in self.options:
            if option.startswith("--") and option.encode() not in listed:
                raise self.unsafe(f"version {found[0]} has no option {option}")

    async def run(self, folder: Path, *arguments: str, prompt: str = "", **variables: str) -> Ended:
        """Whether it ends or is cancelled, nothing of its process group is left."""
        program = shutil.which(self.agent.program, path=self.environment["PATH"])
        try:
            process = await anyio.open_process(
                [program or self.agent.program, *arguments],
                cwd=folder,
                env=self.environment | {"PWD": str(folder)} | variables,
                start_new_session=True,
            )
        except OSError as error:
            raise RequestNotMade(
                f"the daemon cannot run `{self.agent.program}` ({error.strerror}); in a shell "
                f'that can, run "sessionmemd setup --model {self.agent.name}"'
            ) from None
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(_kill, process)
            guard = await anyio.open_process(
                [*_GUARD, str(process.pid)], stdout=subprocess.DEVNULL, start_new_session=True
            )
            stack.push_async_callback(_kill, guard)
            return await _communicate(process, prompt.encode())

    def settings_folder(self, variable: str, usual: str) -> Path:
        """Where the program keeps its settings: by this variable, or else in the user's home."""
        user = Path(self.environment.get("HOME") or Path.home())
        return Path(self.environment.get(variable) or user / usual).expanduser().absolute()

    def unsafe(self, reason: str) -> RequestNotMade:
        return RequestNotMade(
            f"{self.agent.title} is not used, since it might give a transcript its tools, hooks or "
            f"files: {reason}; update it and sessionmemd, or choose another model.provider"
        )

    def no_login(self) -> RequestNotMade:
        return RequestNotMade(
            f"{self.agent.title} is not logged in, or its key was refused; run "
            f"`{self.agent.program}` and log in, or put its key in `env` beside config.toml"
        )

    def limit_reached(self) -> RequestNotMade:
        return RequestNotMade(f"{self.agent.title} has reached a usage or rate limit", _LIMIT_PAUSE)

    def failure(self, ended: Ended, complaint: str = "") -> ModelError:
        """Name the cause, from what the program said of it."""
        complaint = complaint or ended.errors[-2000:].decode(errors="replace")
        if re.search(r"(?i)\b429\b|(usage|rate)[ _]limit|quota", complaint):
            return self.limit_reached()
        if re.search(r"(?i)\b40[13]\b|\b(log|sign)(ged)? ?in\b|api[ _]key|unauthorized", complaint):
            return self.no_login()
        return ModelError(
            f"{self.agent.title} gave no answer (exit status {ended.status}); "
            f"see that `{self.agent.program}` works, and check model.name"
        )


async def _communicate(process: Process, prompt: bytes) -> Ended:
    output, errors = bytearray(), bytearray()

    async def send() -> None:
        assert process.stdin
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            if prompt:
                await process.stdin.send(prompt)
            await process.stdin.aclose()

    async def receive(stream: ByteReceiveStream | None, received: bytearray) -> None:
        assert stream
        async for chunk in stream:
            received += chunk
            if len(received) > _OUTPUT_BYTES:
                tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(send)
        tasks.start_soon(receive, process.stdout, output)
        tasks.start_soon(receive, process.stderr, errors)
    if tasks.cancel_scope.cancel_called:
        raise ModelError("the model's answer was oversized (more than 64 MiB of output)")
    return Ended(await process.wait(), bytes(output), bytes(errors))


async def _kill(leader: Process) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, signal.SIGKILL)
    with anyio.move_on_after(5, shield=True):
        await leader.aclose()
