"""`usage`: tokens and cost."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import click

from sessionmem.protocol.replies import UsageRow
from sessionmem.protocol.requests import Grouping
from sessionmemd.cli.filters import Filters, is_filtered, with_filters
from sessionmemd.cli.invocation import Invocation, through_socket
from sessionmemd.cli.periods import format_day
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.usage import draw_usage


@click.command()
@through_socket
@click.option(
    "--by",
    type=click.Choice(["day", "project", "model", "agent", "session"]),
    default="day",
    show_default=True,
    help="What gets a row.",
)
@with_filters
def usage(run: Invocation, by: Grouping | Literal["day"], filters: Filters) -> None:
    """Add up the tokens and the cost that agents recorded.

    History that a fork or a resumed session has copied counts once. Where an agent recorded no
    cost, it is estimated at API prices, and shown apart.
    """
    rows = run.client.usage("time" if by == "day" else by, **filters)
    if by == "day":
        rows = _by_local_day(rows)
    else:
        rows.sort(key=lambda row: -row.total_tokens)
    total = _add_up(None, rows)
    if run.wants_json:
        run.out.json({"by": by, "rows": rows, "total": total})
    elif rows:
        draw_usage(run.out, by, rows, total)
    else:
        remark("No usage matches." if is_filtered(filters) else "No session has recorded usage.")


def _by_local_day(quarter_hours: Iterable[UsageRow]) -> list[UsageRow]:
    days: dict[str, list[UsageRow]] = {}
    for row in quarter_hours:
        day = format_day(datetime.fromisoformat(row.key or "").timestamp())
        days.setdefault(day, []).append(row)
    return [_add_up(day, rows) for day, rows in days.items()]


def _add_up(key: str | None, rows: list[UsageRow]) -> UsageRow:
    return UsageRow(
        key=key,
        input_tokens=sum(row.input_tokens for row in rows),
        output_tokens=sum(row.output_tokens for row in rows),
        cache_read_tokens=sum(row.cache_read_tokens for row in rows),
        cache_write_tokens=sum(row.cache_write_tokens for row in rows),
        total_tokens=sum(row.total_tokens for row in rows),
        cost_total=_add_costs(row.cost_total for row in rows),
        unpriced_tokens=sum(row.unpriced_tokens for row in rows),
        cost_estimate=_add_costs(row.cost_estimate for row in rows),
        estimated_tokens=sum(row.estimated_tokens for row in rows),
    )


def _add_costs(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 9) if known else None
