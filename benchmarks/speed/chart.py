"""Turn time against session size, as an SVG with both axes logarithmic."""

import math
import statistics
from collections.abc import Iterator, Mapping

from benchmarks.speed.report import Samples

_WIDTH, _HEIGHT = 640, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 450, 50, 300
_DECADES = {1e-4: "0.1 ms", 1e-3: "1 ms", 1e-2: "10 ms", 1e-1: "100 ms", 1: "1 s", 10: "10 s"}
_COLOURS = {"sessionmemd": "#0b7a53", "pi": "#5566aa", "SQLiteSession": "#b3541e"}


def draw_chart(times: Mapping[str, Mapping[int, Samples]]) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'width="{_WIDTH}" font-family="sans-serif" font-size="13">',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        '<text x="20" y="24" font-size="15">One turn: append 1 kB, then hold the whole '
        "conversation (median)</text>",
        *_axes(),
        *(part for name, by_size in times.items() for part in _series(name, by_size)),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _axes() -> Iterator[str]:
    for seconds, label in _DECADES.items():
        y = _y(seconds)
        yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd"/>'
        yield f'<text x="{_LEFT - 10}" y="{y + 4}" text-anchor="end">{label}</text>'
    for size in (1, 10, 100):
        yield f'<text x="{_x(size)}" y="{_BOTTOM + 22}" text-anchor="middle">{size} MB</text>'


def _series(name: str, by_size: Mapping[int, Samples]) -> Iterator[str]:
    medians = {size: statistics.median(samples) for size, samples in sorted(by_size.items())}
    points = [(_x(size), _y(median)) for size, median in medians.items()]
    line, colour = " ".join(f"{x},{y}" for x, y in points), _COLOURS[name]
    yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
    for x, y in points:
        yield f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>'
    label = f"{name}, {float(f'{medians[max(medians)] * 1e3:.2g}'):g} ms"
    yield f'<text x="{_RIGHT + 12}" y="{points[-1][1] + 4}" fill="{colour}">{label}</text>'


def _x(megabytes: int) -> int:
    return round(_LEFT + (_RIGHT - _LEFT) * math.log10(megabytes) / 2)


def _y(seconds: float) -> int:
    return round(
        _TOP - (_BOTTOM - _TOP) * math.log10(seconds / max(_DECADES)) / (len(_DECADES) - 1)
    )
