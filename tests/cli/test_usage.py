"""`usage`, from the agents' files to the table."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from rich.cells import cell_len

from sessionmemd.sessions.ledger import LEDGER
from tests.support.entries import assistant, user
from tests.support.outside import shared_file
from tests.support.records import START, ClaudeLog, CodexLog


def spend(chat, day, tokens, cost=None, model="m", hour="12:00"):
    entry = assistant("Done", timestamp=f"2026-03-{day:02}T{hour}:00Z")
    usage = {"input": tokens, "output": 0} | ({} if cost is None else {"cost": {"total": cost}})
    entry["message"] |= {"usage": usage, "model": model}
    chat.append(entry)


def sums(cli, *arguments):
    rows = cli.json("usage", *arguments)["rows"]
    return {row["key"]: (row["total_tokens"], row["cost_total"]) for row in rows}


@pytest.fixture
def own(client, name):
    """A session in a project of its own, and the option that keeps to that project."""
    chat = client.session(name)
    chat.create(project=name)
    return chat, "--project", name


def test_a_fork_counts_only_what_it_added(cli, own):
    chat, *project = own
    spend(chat, 1, 100, 1.0)
    fork = chat.fork(f"a-fork-of-{chat.name}")
    spend(fork, 2, 20, 0.25, model="other")
    spend(chat, 3, 3, 0.5)

    by_session = {chat.name: (103, 1.5), fork.name: (20, 0.25)}
    assert sums(cli, *project, "--by", "session") == by_session
    assert sums(cli, *project, "--by", "model") == {"m": (103, 1.5), "other": (20, 0.25)}
    assert sums(cli, *project, "--by", "project") == {chat.name: (123, 1.75)}
    between = ("--since", "2026-03-02T00:00Z", "--until", "2026-03-03T00:00Z")
    assert sums(cli, *project, "--by", "agent", *between) == {"pi": (20, 0.25)}
    chat.delete()
    assert sums(cli, *project, "--by", "session") == {fork.name: (120, 1.25)}


def test_a_cost_that_was_not_recorded_is_estimated_apart(cli, own):
    chat, *project = own
    spend(chat, 1, 1000, 9.0, model="claude-sonnet-4-5")
    spend(chat, 2, 100_000, model="claude-sonnet-4-5")
    spend(chat, 2, 50_000, model="anthropic/claude-sonnet-4.5")
    spend(chat, 2, 7, model="home-made")
    spend(chat, 3, 7, model="home-made")

    shown = cli("usage", *project)

    # Its input costs $3 for a million tokens.
    assert [line.split()[5:7] for line in shown.stdout.splitlines()] == [
        *(["COST", "ESTIMATE"], ["$9.00", "-"], ["-", "~$0.45+"], ["unknown", "-"]),
        ["$9.00", "~$0.45+"],
    ]
    assert "at API prices" in shown.stderr
    total = cli.json("usage", *project)["total"]
    assert (total["cost_total"], total["cost_estimate"]) == (9.0, 0.45)
    assert (total["unpriced_tokens"], total["estimated_tokens"]) == (150_014, 150_000)


def test_many_short_prompts_do_not_pay_the_price_of_a_long_one(cli, own):
    chat, *project = own
    for day, tokens in ((1, 199_999), (1, 200_000), (2, 200_000), (2, 200_001)):
        spend(chat, day, tokens, model="gemini-2.5-pro")

    estimates = [row["cost_estimate"] for row in cli.json("usage", *project)["rows"]]

    # A million tokens cost $1.25, and $2.50 in a prompt of over 200,000.
    assert estimates == pytest.approx([0.5, 0.75], abs=1e-5)


def test_cached_tokens_are_estimated_at_their_own_prices(cli, name, tmp_path):
    log = ClaudeLog(name)
    log.user("Hello")
    log.assistant("Hello")
    usage = {"input_tokens": 1000, "output_tokens": 2000, "cache_read_input_tokens": 100_000}
    usage |= {"cache_creation_input_tokens": 30_000}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 20_000}}
    log.records[-1]["message"] |= {"id": name, "model": "claude-opus-4-5", "usage": usage}
    cli("import", log.write(tmp_path / "one.jsonl"))

    rows = cli.json("usage", "--by", "session")["rows"]

    # For a million: $5 in, $25 out, $0.50 to read the cache, $6.25 to write it or $10 for an hour.
    [estimate] = [row["cost_estimate"] for row in rows if row["key"] == f"claude-code/{name}"]
    assert estimate == pytest.approx(0.005 + 0.05 + 0.05 + 0.0625 + 0.2)


def test_unknown_cost_is_not_zero_and_a_partial_sum_says_so(cli, own):
    chat, *project = own
    spend(chat, 1, 2_000_000, 44.59458600000003)
    spend(chat, 3, 1_000_000)
    spend(chat, 3, 0, 0)  # A request that failed.
    spend(chat, 5, 10, 0)

    shown = cli.on_terminal("usage", *project, columns=80, NO_COLOR="1")

    _, *rows = (line.split() for line in shown.stdout.splitlines())
    assert [row[4:6] for row in rows] == [
        *(["2.00M", "$44.59"], ["1.00M", "unknown"], ["10", "$0.00"], ["3.00M", "$44.59+"])
    ]
    assert [row[6].count("█") for row in rows[:3]] == [29, 14, 0]
    assert max(map(cell_len, shown.stdout.splitlines())) <= 80
    assert "No price is known for 1.00M of the tokens" in shown.stderr
    assert cli.json("usage", *project)["total"]["unpriced_tokens"] == 1_000_000


def test_days_are_the_callers_own(cli, own):
    chat, *project = own
    spend(chat, 1, 1, hour="18:14")
    spend(chat, 1, 20, hour="18:15")

    printed, _ = cli.start("usage", *project, "--json", env={"TZ": "NPT-5:45"}).communicate()

    days = [(row["key"], row["total_tokens"]) for row in json.loads(printed)["rows"]]
    assert days == [("2026-03-01", 1), ("2026-03-02", 20)]


@pytest.mark.parametrize("fault", ["missing", "cut", "altered"])
@pytest.mark.parametrize("then_appended", [0, 3])
def test_a_lost_ledger_is_made_again(cli, own, fault, then_appended):
    chat, *project = own
    for tokens in (100, 20):
        spend(chat, 1, tokens)
        sums(cli, *project)
    file = Path(chat.describe().file).with_name(LEDGER)
    sound = file.read_bytes()
    if fault == "missing":
        file.unlink()
    else:
        file.write_bytes(sound[:-9] if fault == "cut" else sound.replace(b",100,", b",900,"))
    if then_appended:
        spend(chat, 1, then_appended)

    assert sums(cli, *project, "--by", "model") == {"m": (120 + then_appended, None)}
    assert file.read_bytes().startswith(sound)


def test_a_models_name_stays_text_and_no_usage_is_said(cli, own):
    chat, *project = own
    chat.append(user("hello"))
    assert "No usage matches" in cli("usage", *project).stderr
    spend(chat, 1, 5, model="\x1b[2J\u202e" + "日本" * 40)
    row = cli.on_terminal("usage", *project, "--by", "model", columns=80).stdout.splitlines()[1]
    assert row.startswith(r"\x1b[2J\u202e日本")
    assert cell_len(re.sub(r"\x1b\[\d+m", "", row)) <= 80


def end_run(log, **costs):
    by_model = {model: {"costUSD": cost} for model, cost in costs.items()}
    fields = {"totalCostUSD": sum(costs.values()), "modelUsage": by_model}
    log.add({"type": "cost-state", "startTime": START * 1000, **log.common, **fields})


@pytest.mark.parametrize("resumed_at", ["09:", "11:"])
def test_claude_codes_running_totals_count_once(own_cli, tmp_path, resumed_at):
    """The source and its fork start at the same time, and either may be the one that ends first."""
    main = ClaudeLog("main")
    main.user("Go")
    for output in (1, 10):  # One response in two records.
        main.assistant("On it", response="first", output=output, model="big")
    helper = ClaudeLog("main", agentId="helper", isSidechain=True)
    helper.user("Look")
    helper.assistant("Seen", response="helped", model="small")
    fork = ClaudeLog("fork")
    fork.records, fork.last = [record | fork.common for record in main.records], main.last
    end_run(main, big=1.0, small=0.25)
    fork.user("Try it otherwise")
    fork.assistant("Tried", response="forked", model="big")
    end_run(fork, big=3.0, small=0.25)
    fork.turn("A run that has not ended", answer="So far")
    for record in main.user("Go on"), main.assistant("Went on", response="resumed", model="big"):
        record["timestamp"] = record["timestamp"].replace("09:", resumed_at)
    end_run(main, big=1.5, small=0.25)
    fork.records[-2]["timestamp"] = fork.records[-2]["timestamp"].replace("09:", "10:")
    codex = CodexLog()
    codex.turn("Review it")
    for name, log in {"main": main, "fork": fork, "agent-helper": helper, "codex": codex}.items():
        log.write(tmp_path / f"{name}.jsonl")
    own_cli("import", tmp_path)

    assert sums(own_cli, "--by", "model") == {
        "big": (480, 3.5),
        "small": (160, 0.25),
        "claude-x": (160, None),
        "gpt-x": (100, None),
    }
    rows = own_cli.json("usage", "--by", "agent")["rows"]
    assert [(row["key"], row["unpriced_tokens"]) for row in rows] == [
        *(("claude-code", 160), ("codex", 100))
    ]
    assert sums(own_cli, "--agent", "codex", "--by", "project") == {"/work/shop": (100, None)}


def records_in(folder):
    for file in sorted(folder.rglob("*.jsonl")):
        for line in filter(None, file.read_bytes().split(b"\n")):
            yield json.loads(line)


def test_real_history_of_claude_code_adds_up_as_counted_from_its_files(own_cli):
    folder = shared_file("history/claude-code/-Users-dev-Work-entire-devenv-git-sync")
    answers = (record["message"] for record in records_in(folder) if record["type"] == "assistant")
    expected = Counter()
    for answer in {answer["id"]: answer for answer in answers}.values():
        counts = [count for name, count in answer["usage"].items() if name.endswith("_tokens")]
        expected[answer["model"]] += sum(counts)
    own_cli("import", folder)

    assert sums(own_cli, "--by", "model") == {key: (n, None) for key, n in (+expected).items()}
