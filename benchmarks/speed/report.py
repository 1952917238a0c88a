"""Samples, and rows that hold the ratio of two sets of them against a target."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

Samples: TypeAlias = list[float]


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def interleave(rounds: int, contenders: Mapping[str, Callable[[], Samples]]) -> dict[str, Samples]:
    """Give each contender its go in each round, so that the machine's moods fall on all alike."""
    samples: dict[str, Samples] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, go in contenders.items():
            samples[name] += go()
    return samples


@dataclass(frozen=True)
class Figure:
    samples: Samples
    unit: str = "ms"

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        scale = {"ms": 1e3, "MB": 1e-6, "/s": 1, "prompt(s)": 1}[self.unit]
        text = f"{_digits(self.median * scale)} {self.unit}"
        if len(self.samples) < 3:
            return text
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return f"{text} ({_digits(low * scale)}-{_digits(high * scale)})"


@dataclass(frozen=True)
class Row:
    """`ratio` must be at least, or at most, the bound that is given."""

    work: str
    ours: Figure
    other: Figure
    ratio: float
    at_least: float | None = None
    at_most: float | None = None

    @classmethod
    def faster(cls, work: str, ours: Samples, theirs: Samples, target: float | None) -> "Row":
        mine, other = Figure(ours), Figure(theirs)
        return cls(work, mine, other, other.median / mine.median, at_least=target)

    @classmethod
    def within(cls, work: str, ours: Figure, base: Figure, target: float | None) -> "Row":
        return cls(work, ours, base, ours.median / base.median, at_most=target)

    @property
    def is_met(self) -> bool:
        high_enough = self.at_least is None or self.ratio >= self.at_least
        return high_enough and (self.at_most is None or self.ratio <= self.at_most)

    def __str__(self) -> str:
        target = ""
        if self.at_least is not None:
            target = f"at least {self.at_least:g}"
        elif self.at_most is not None:
            target = f"at most {self.at_most:.2g}"
        verdict = "" if self.is_met else " **missed**"
        cells = (self.work, self.ours, self.other, _digits(self.ratio), target + verdict)
        return "| " + " | ".join(map(str, cells)) + " |"


HEADING = "| Work | Ours | Other | Ratio | Target |\n|---|---|---|---|---|"


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
