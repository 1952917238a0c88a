"""What each of an agent's running totals adds to what is known already.

A running total counts all that was spent since some start: by the session's own responses, by its
subagents, and by calls that leave no response in any file, such as a compaction. A fork's goes on
from where its source's stood.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct

from sessionmemd.sessions.ledger import Charge

_KINDS = ("input", "output", "cache_read", "cache_write")

Tokens: TypeAlias = Counter[tuple[str, str]]
"""By model and kind."""


class Account(Struct):
    """One session's ledger. `helpers` has when each of its subagents began, and what it spent."""

    name: str
    responses: dict[int, Charge]
    totals: list[Charge]
    helpers: list[tuple[float, Iterable[Charge]]] = []


def increases(accounts: Sequence[Account]) -> Iterator[tuple[str, list[Charge]]]:
    """Yield by session the costs, and the tokens that no response has. The oldest comes first."""
    series: dict[int, list[tuple[Account, Charge]]] = defaultdict(list)
    for account in accounts:
        for total in account.totals:
            series[total.key].append((account, total))
    seen: set[object] = set()
    for account in accounts:
        for key in dict.fromkeys(total.key for total in account.totals):
            totals = [total for total in account.totals if total.key == key]
            own = [total for total in totals if _mark(total) not in seen]
            if own:
                source, start = _find_start(account, own[0], series[key])
                yield account.name, list(_steps(account, source, start, own))
            seen.update(map(_mark, totals))


def _find_start(
    account: Account, first: Charge, series: list[tuple[Account, Charge]]
) -> tuple[Account | None, Charge]:
    """Return the highest total of another session that leaves room for this one's own responses."""
    found: tuple[Account | None, Charge] = None, Charge(first.key, None, "")
    own_tokens: dict[str, int] = {}
    for other, total in series:
        is_earlier = (total.time or 0) <= (first.time or 0)
        if other is account or not is_earlier or not _size(found[1]) < _size(total) < _size(first):
            continue
        if other.name not in own_tokens:
            own = (each for each in _own(account, other, first) if _is_by(each, first))
            own_tokens[other.name] = sum(each.tokens for each in own)
        if not first.tokens or total.tokens + own_tokens[other.name] <= first.tokens:
            found = other, total
    return found


def _mark(total: Charge) -> object:
    """A fork may hold copies of its source's totals."""
    return total.key, total.time, _size(total)


def _size(total: Charge) -> tuple[float, int]:
    return total.cost or 0, total.tokens


def _is_by(response: Charge, total: Charge) -> bool:
    return (response.time or 0) <= (total.time or 0)


def _own(account: Account, source: Account | None, total: Charge) -> Iterator[Charge]:
    for key, response in account.responses.items():
        if (response.time or 0) >= (total.since or 0) and not (source and key in source.responses):
            yield response


def _steps(
    account: Account, source: Account | None, start: Charge, totals: list[Charge]
) -> Iterator[Charge]:
    costs = _costs(start)
    counted: Tokens = Counter()
    for total, unseen in zip(totals, _unseen_tokens(account, source, start, totals), strict=True):
        new_costs, new_tokens = _costs(total), unseen - counted
        for model in {*costs, *new_costs, *(model for model, _ in new_tokens)}:
            cost = round(new_costs[model] - costs[model], 9)
            fresh, output, read, written = (new_tokens[model, kind] for kind in _KINDS)
            if cost or fresh or output or read or written:
                yield Charge(total.key, total.time, model, fresh, output, read, written, cost)
        costs, counted = new_costs, unseen


def _costs(total: Charge) -> defaultdict[str, float]:
    costs: defaultdict[str, float] = defaultdict(float)
    for part in total.parts:
        costs[_plain(part.model)] += part.cost or 0
    costs[""] += (total.cost or 0) - sum(costs.values())
    return costs


def _unseen_tokens(
    account: Account, source: Account | None, start: Charge, totals: list[Charge]
) -> list[Tokens]:
    """Return for each total the tokens so far that are in no response. They never fall."""
    since = totals[0].since or 0
    waiting = [(each.time or 0, each) for each in _own(account, source, totals[0])]
    waiting += [
        (began, each) for began, spent in account.helpers for each in spent if began >= since
    ]
    waiting.sort(key=lambda pair: pair[0], reverse=True)
    # A gateway may answer under another name than the one that was asked for.
    named = {_plain(part.model) for total in totals for part in total.parts}
    are_names_alike = {_plain(each.model) for _, each in waiting} <= named

    def count(charges: Iterable[Charge]) -> Tokens:
        tokens: Tokens = Counter()
        for charge in charges:
            for kind in _KINDS:
                tokens[_plain(charge.model) if are_names_alike else "", kind] += getattr(
                    charge, kind
                )
        return tokens

    known, unseen = count(start.parts), []
    for total in totals:
        reached = []
        while waiting and waiting[-1][0] <= (total.time or 0):
            reached.append(waiting.pop()[1])
        known += count(reached)
        unseen.append(count(total.parts) - known)
    for later in range(len(unseen) - 1, 0, -1):
        unseen[later - 1] &= unseen[later]
    return unseen


def _plain(model: str) -> str:
    """Only a total names a variant, as in `model[1m]`."""
    return model.partition("[")[0]
