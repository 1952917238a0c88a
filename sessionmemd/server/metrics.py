"""Counts and latencies of requests, by operation."""

from collections import Counter, defaultdict, deque

from sessionmem.protocol.replies import RequestFigures

_RECENT_REQUESTS = 1024


class _Operation:
    def __init__(self) -> None:
        self.count = 0
        self.errors: Counter[str] = Counter()
        self.durations: deque[float] = deque(maxlen=_RECENT_REQUESTS)

    def figures(self) -> RequestFigures:
        ordered = sorted(self.durations)
        p50, p90, p99 = (round(ordered[len(ordered) * rank // 100], 6) for rank in (50, 90, 99))
        return RequestFigures(self.count, dict(self.errors), p50, p90, p99)


class Metrics:
    def __init__(self) -> None:
        self._operations: defaultdict[str, _Operation] = defaultdict(_Operation)

    def record(self, op: str, duration: float, error_code: str | None) -> None:
        operation = self._operations[op]
        operation.count += 1
        operation.durations.append(duration)
        if error_code:
            operation.errors[error_code] += 1

    def figures(self) -> dict[str, RequestFigures]:
        return {op: operation.figures() for op, operation in sorted(self._operations.items())}
