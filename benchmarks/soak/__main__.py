"""Run the soak, print its figures, and exit 1 on any fault."""

import asyncio
import contextlib
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from benchmarks.soak.agent import PATIENCE_SECONDS, Agent, World
from benchmarks.soak.audit import audit
from benchmarks.soak.gauges import find_trend, read_gauges
from benchmarks.soak.ledger import Ledger
from benchmarks.soak.subject import Faults, Subject
from sessionmem import AsyncClient, Client, DaemonUnavailable
from sessionmem.protocol.replies import Status

_KILLING_SHARE = 0.6
_LONGEST_LIFE_SECONDS = 8
_ROUNDS = 12


@click.command(context_settings={"show_default": True})
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10)
@click.option("--clients", type=click.IntRange(1, 500), default=200)
@click.option("--sessions", type=click.IntRange(1), default=2000)
@click.option("--seed", default=1, help="Fixes every choice, though not the timing.")
def main(minutes: float, clients: int, sessions: int, seed: int) -> None:
    """Kill a private daemon again and again under load, then check all that it acknowledged."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up too.
    click.echo(f"{clients} clients, {sessions} sessions, {minutes:g} minutes, seed {seed}")
    names = [f"soak/{number}" for number in range(sessions)]
    world = World(names, Ledger(), Faults(), Counter())
    with (
        tempfile.TemporaryDirectory(prefix="sessionmemd-soak-") as folder,
        contextlib.closing(Subject(Path(folder), world.faults)) as subject,
    ):
        readings = asyncio.run(_run_load(world, subject, clients, seed, 60 * minutes))
        click.echo("Killing it once more, and checking the ledger")
        subject.kill_and_start()
        with Client(subject.socket, retry_seconds=PATIENCE_SECONDS) as client:
            audit(client, world.ledger, world.faults)
    _report(world, subject.kills, readings)
    if world.faults:
        raise click.ClickException(f"faults: {dict(world.faults)}")
    click.echo("No faults: nothing lost, doubled or changed.")


async def _run_load(
    world: World, subject: Subject, clients: int, seed: int, seconds: float
) -> list[dict[str, float]]:
    async with contextlib.AsyncExitStack() as stack:

        async def connect() -> AsyncClient:
            client = AsyncClient(subject.socket, retry_seconds=PATIENCE_SECONDS)
            return await stack.enter_async_context(client)

        observer = await connect()
        await _wait_until_idle(observer)
        agents = [Agent(world, await connect(), f"{seed}/{number}") for number in range(clients)]

        killing = _KILLING_SHARE * seconds
        click.echo(f"Killing the daemon at random for {killing:.0f} s")
        await asyncio.gather(
            _work(agents, killing), _keep_killing(subject, random.Random(seed), killing)
        )

        click.echo(f"Leaving it alive for {_ROUNDS} rounds, {seconds - killing:.0f} s in all")
        readings = []
        for _ in range(_ROUNDS):
            await _work(agents, (seconds - killing) / _ROUNDS)
            status = await _wait_until_idle(observer)
            readings.append(read_gauges(status))
        _describe_last_life(status)
        return readings


async def _work(agents: list[Agent], seconds: float) -> None:
    end = time.monotonic() + seconds
    await asyncio.gather(*(agent.work_until(end) for agent in agents))


async def _wait_until_idle(client: AsyncClient) -> Status:
    """With no work in hand, what the daemon holds does not depend on how busy the machine is."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            # A client waits out a restart by itself, but not the very first start.
            with contextlib.suppress(DaemonUnavailable):
                status = await client.status()
                if not status.extraction.running + status.extraction.queued:
                    return status
            await asyncio.sleep(0.05)


async def _keep_killing(subject: Subject, choices: random.Random, seconds: float) -> None:
    """A life is counted from the launch, so some kills land while the daemon starts."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        await asyncio.sleep(min(left, choices.uniform(0, _LONGEST_LIFE_SECONDS)))
        subject.kill_and_start()


def _describe_last_life(status: Status) -> None:
    click.echo(f"  {status.cache.evictions:,} evictions, {status.extraction.done:,} extractions")
    for op, timing in status.requests.items():
        click.echo(f"  {op:16}{timing.count:>9,} requests, p99 {1000 * timing.p99:.1f} ms")


def _report(world: World, kills: int, readings: list[dict[str, float]]) -> None:
    figures = {
        "kills": kills,
        "sessions written": len(world.ledger.sessions),
        "entries acknowledged": world.ledger.count_acknowledged(),
        **{f"steps: {step}": count for step, count in sorted(world.steps.items())},
    }
    for label, figure in figures.items():
        click.echo(f"{label:36}{figure:>10,}")
    for gauge in readings[0]:
        trend = find_trend([reading[gauge] for reading in readings])
        click.echo(f"{gauge:36}{trend.before:>10.0f} -> {trend.after:.0f}")
        if not trend.is_flat:
            world.faults.add("growth", gauge)


if __name__ == "__main__":
    main()
