"""The few items of one session that matter after it has ended, each worded to stand alone."""

import re

from msgspec import Struct

from sessionmemd.extract.item import USER_KINDS
from sessionmemd.extract.state import ExtractorState
from sessionmemd.memory import wording
from sessionmemd.memory.ending import tell_ending
from sessionmemd.memory.highlights import choose_highlights, is_outcome
from sessionmemd.memory.quote import Quote

_RULES, _FACTS, _TURNS, _COMMANDS = 150, 40, 12, 8
# One program with plain arguments. A pipe or a chain may hide that it failed.
_PLAIN_COMMAND = re.compile(r"`([^`|;&<>$]{3,80})`")
# It builds, checks or runs the project, and names no single file and no place outside.
_RECIPE = re.compile(r"(?!.*(?:[ =]~?/|\w\.\w{1,4}\b)).*(?:test|lint|check|build|make|run|vet|tsc)")


class Takeaways(Struct, frozen=True, omit_defaults=True):
    """`rules`, `turns` and `facts` are a person's words, newest first. Other lists are best first.

    `turns` are no rules, but may end one. `highlights` tell what the session came to.
    """

    rules: list[Quote] = []
    turns: list[Quote] = []
    facts: list[Quote] = []
    ending: list[Quote] = []
    highlights: list[Quote] = []
    commands: list[Quote] = []
    failing: list[str] = []
    did_work: bool = False
    # The git branch on which it ended, if its agent records that.
    branch: str | None = None


def take_away(state: ExtractorState) -> Takeaways:
    items = [item for item in state.items() if item.source and not item.by_script]
    said = [item for item in reversed(items) if item.kind in USER_KINDS]
    rules = list(filter(wording.is_standing, said))
    at_work = bool(state.activity.names.files)
    facts = [item for item in said if wording.is_fact(item, at_work=at_work)]
    lasting = set(map(id, rules + facts))
    others = [item for item in said if id(item) not in lasting]
    commands = state.activity.commands
    ending = () if state.by_script else tell_ending(state, lasting)
    return Takeaways(
        rules=[Quote.of(item, item.text) for item in rules[:_RULES]],
        turns=[Quote.of(item, item.text) for item in others if wording.may_end_a_rule(item)][
            :_TURNS
        ],
        facts=[Quote.of(item, item.text) for item in facts[:_FACTS]],
        ending=[Quote.of(item, text) for item, text in ending if item.source],
        highlights=choose_highlights(
            [item for item in items if id(item) not in lasting], at_work=at_work
        ),
        commands=[
            Quote.of(item, match[1])
            for item in commands.working_items(state.clock)
            if (match := _PLAIN_COMMAND.match(item.text)) and _RECIPE.match(match[1])
        ][:_COMMANDS],
        failing=[f.command.strip("`") for f in commands.failures if f.pending and not f.passed],
        did_work=at_work or bool(state.todo) or any(map(is_outcome, items)),
    )
