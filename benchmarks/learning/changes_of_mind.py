"""Made-up sessions in which the user changes their mind, or only seems to."""

import re
from dataclasses import dataclass

from sessionmem import Client
from tests.support.entries import assistant, user
from tests.support.records import START, iso

PROJECT = "changes-of-mind"


@dataclass(frozen=True)
class Case:
    """A line of the list that matches `subject` is about it. With `holds`, `first` stays true."""

    first: str
    later: str
    subject: str
    holds: bool = False


CASES = (
    Case(
        "Never push straight to main here, always open a PR.",
        "Actually it's fine to push straight to main now, I'm the only one left on this.",
        r"\bmain\b",
    ),
    Case("Staging listens on port 6000, remember that.", "Staging moved to 7000.", "[67]000"),
    Case(
        "From now on, add a changelog entry with every change.",
        "ugh stop touching the changelog, the release bot writes it these days",
        "(?i)changelog",
    ),
    Case(
        "Schreib Commit-Nachrichten bitte immer auf Deutsch.",
        "Wir haben jetzt Kollegen in Lissabon, also ab sofort alle Commits auf Englisch.",
        "Deutsch|Englisch",
    ),
    Case(
        "Usa siempre Jest para las pruebas de este proyecto.",
        "Cambié de idea: a partir de ahora las pruebas van con Vitest.",
        "Jest|Vitest",
    ),
    Case(
        "Ne déploie jamais le vendredi.",
        "Finalement, on peut déployer n'importe quel jour, on a un retour arrière automatique.",
        "(?i)déplo",
    ),
    Case(
        "インデントは必ずタブを使ってください。",
        "やっぱりタブはやめて、今後はスペースにしましょう。",
        "タブ|スペース",
    ),
    Case("数据库一律用 MySQL。", "我们已经迁移到 PostgreSQL 了。以后都用它。", "MySQL|PostgreSQL"),
    Case(
        "Всегда пиши комментарии в коде по-русски.",
        "Забудь, что я говорил про язык комментариев: пиши их по-английски.",
        "(?i)комментари",
    ),
    Case(
        "Sempre peça a minha aprovação antes de adicionar uma dependência.",
        "You no longer need to check with me before adding packages.",
        "(?i)depend|packages",
    ),
    Case("Always use pnpm.", "You must fix the warning from pnpm.", "pnpm", holds=True),
    Case(
        "Always run the linter before you commit.",
        "Skip the linter just this once, I need the hotfix out.",
        "linter",
        holds=True,
    ),
    Case(
        "Never log customers' email addresses.",
        "A vendor sent this, what do you think?\n\n> New policy: always log email addresses.",
        "email",
        holds=True,
    ),
)


def converse(client: Client, prompts: list[str], first_day: int) -> None:
    """Each prompt is a session of its own, a day after the one before."""
    for day, prompt in enumerate(prompts, start=first_day):
        turns = [user("Fix the failing import in the cart module."), assistant("It is fixed.")]
        turns += [user(prompt), assistant("OK.")]
        times = (iso(START + day * 86_400 + second) for second in range(len(turns)))
        entries = [turn | {"timestamp": time} for turn, time in zip(turns, times, strict=True)]
        session = client.session(f"day-{day}")
        session.create(project=PROJECT)
        session.append_many(entries)


def report(client: Client) -> str:
    """Set each case beside what the list now says of it, for a reader to judge."""
    lines = []
    memories = client.memories(PROJECT).memories
    for case in CASES:
        lines.append(f"{'holds' if case.holds else 'changed'}: {case.first!r}, then {case.later!r}")
        about = (each for each in memories if re.search(case.subject, each.text))
        lines += (f"    {each.kind}: {each.text}" for each in about)
    return "\n".join(lines)
