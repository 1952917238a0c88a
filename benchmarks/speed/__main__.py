"""python -m benchmarks.speed [GROUP...] prints each row with its target, as a Markdown table."""

import argparse
import logging
import tempfile
from pathlib import Path
from types import MappingProxyType

from benchmarks.data import require_data
from benchmarks.speed.awkward import measure_awkward_texts
from benchmarks.speed.bench import Bench
from benchmarks.speed.briefs import measure_brief
from benchmarks.speed.chart import draw_chart
from benchmarks.speed.extraction import measure_extraction
from benchmarks.speed.extremes import measure_extremes
from benchmarks.speed.history import measure_history
from benchmarks.speed.hooks import measure_hook
from benchmarks.speed.imports import measure_import
from benchmarks.speed.large_entries import measure_large_entries
from benchmarks.speed.neighbours import measure_neighbours
from benchmarks.speed.releases import measure_against_release
from benchmarks.speed.report import HEADING
from benchmarks.speed.restarts import measure_listing, measure_restart
from benchmarks.speed.spending import measure_usage
from benchmarks.speed.turns import measure_turns
from benchmarks.speed.workload import Workload
from benchmarks.speed.writers import measure_writers
from benchmarks.speed.year import measure_year
from tests.support.outside import SHARED
from tests.support.vocabulary import write_vocabulary

# The writers fork, which is cheapest before this process holds 100 MB of conversation.
GROUPS = MappingProxyType(
    {
        "writers": measure_writers,
        "neighbours": measure_neighbours,
        "restart": measure_restart,
        "list": measure_listing,
        "usage": measure_usage,
        "brief": measure_brief,
        "notes": measure_extraction,
        "release": measure_against_release,
        "hook": measure_hook,
        "import": measure_import,
        "turns": measure_turns,
        "large": measure_large_entries,
        "awkward": measure_awkward_texts,
        "extremes": measure_extremes,
        "history": measure_history,
        "year": measure_year,
    }
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder of real sessions")
    parser.add_argument("--chart", type=Path, help="write the chart of turn times to this SVG file")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()!r}")
    if options.chart and "turns" not in (options.groups or GROUPS):
        parser.error("--chart needs the turns group")
    reads_history = {"notes", "history"} & set(options.groups or GROUPS)
    require_data(options.shared, "transcripts", *(["history"] if reads_history else []))
    # Waiting for the index means searching until it is complete, which the client warns of.
    logging.getLogger("sessionmem").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        write_vocabulary(Path(scratch))
        bench = Bench(Workload(options.shared, Path(scratch)), {"TIKTOKEN_CACHE_DIR": scratch})
        print(HEADING, flush=True)
        for group in options.groups or GROUPS:
            for row in GROUPS[group](bench):
                print(row, flush=True)
    if options.chart:
        options.chart.write_text(draw_chart(bench.chart))


if __name__ == "__main__":
    main()
