import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessionmemd.extract.item import Item
from sessionmemd.notes.layout import Draft, Limits, Part, quote, render
from sessionmemd.notes.template import DEFAULT_TEMPLATE, Template
from sessionmemd.notes.tokens import ESTIMATE, TokenCounter

ROOMY = Limits(2000, 12000)
BARE = Template.parse("{{now}}")
CHARACTERS = TokenCounter("characters", len)
# Counts a text as more than the sum of its pieces, as a real tokenizer now and then does.
UNEVEN = TokenCounter("uneven", lambda text: len(text) // 4 + text.count("\n") ** 2 // 8)
MARKUP = st.lists(
    st.sampled_from([*"#>-=*\n\r\t \u2028\x85\x00x", "## Now", "1. ", "- ", "```", "~~~", "<h1>"]),
    max_size=12,
).map("".join)


def part(text, rank=0, line=None, source="", **fields):
    return Part(Item(fields.pop("kind", "finding"), text, source, **fields), rank, line or text)


def now(*parts):
    return Draft("", {"now": parts})


PARTS = st.lists(
    st.builds(part, st.text(min_size=1, max_size=80), st.floats(0, 9), st.sampled_from("ab"))
)


def blocks(markdown):
    kinds = [token.type for token in MarkdownIt().parse(markdown)]
    return [kind for kind in kinds if kind in ("heading_open", "fence", "html_block")]


def test_an_item_is_one_line_that_cites_its_entry():
    draft = now(part("two\n\x1b[31mlines\u202e", source="e1"))
    assert render(draft, BARE, ROOMY, ESTIMATE) == "- two lines [e1]\n"


def test_the_last_rank_goes_first_and_the_order_stays():
    draft = now(part("second", 2), part("third", 3), part("first", 1))
    assert render(draft, BARE, Limits(24, 99), CHARACTERS) == "- second\n- first\n"


def test_a_sentence_that_goes_leaves_a_mark():
    texts = ["Head.", "A long aside, of no weight.", "Rule."]
    draft = now(*(part(text, place % 2, "one", place=place) for place, text in enumerate(texts)))
    assert render(draft, BARE, Limits(25, 99), CHARACTERS) == "- Head. … Rule.\n"


def test_a_lead_is_shown_once_for_the_items_under_it():
    draft = now(*(part(text, 0, "one", lead="Rejected:") for text in ("Kafka", "NATS")))
    assert render(draft, BARE, ROOMY, ESTIMATE) == "- Rejected: Kafka; NATS\n"


def test_a_list_that_is_entered_in_its_middle_says_so():
    draft = now(part("the helper", lead="The order is:", continues=True))
    assert render(draft, BARE, ROOMY, ESTIMATE) == "- The order is: … the helper\n"


def test_a_line_is_dated_when_the_day_changes():
    draft = now(part("a", time=0), part("b", time=60), part("c", time=86_400), part("d", time=1e99))
    assert render(draft, BARE, ROOMY, ESTIMATE) == "- (1970-01-01) a\n- b\n- (1970-01-02) c\n- d\n"


def test_names_take_at_most_a_fifth_of_the_room():
    names = [part(f"name_{n}", 0, "list", kind="name", lead="Seen:") for n in range(500)]
    notes = render(Draft("", {"system": names}), DEFAULT_TEMPLATE, Limits(2000, 1000), ESTIMATE)
    assert 150 < ESTIMATE.count(notes.partition("## ")[2]) <= 200


def test_a_section_that_the_template_lacks_takes_no_room():
    draft = Draft("", {"log": [part("important", 1)], "now": [part("minor", 9)]})
    assert render(draft, BARE, Limits(12, 12), CHARACTERS) == "- minor\n"


def test_a_template_without_findings_shows_them_with_the_results():
    draft = Draft("", {"findings": [part("found")], "results": [part("done")]})
    assert render(draft, Template.parse("{{results}}"), ROOMY, ESTIMATE) == "- found\n- done\n"


@given(PARTS, PARTS, st.integers(0, 80), st.integers(0, 150), st.sampled_from([ESTIMATE, UNEVEN]))
def test_both_limits_hold_for_the_real_text(first, second, section_tokens, max_tokens, counter):
    template = Template.parse("# Notes\n{{now}}\n# Asked\n{{asked}}\n# Again\n{{now}}")
    limits = Limits(section_tokens, max_tokens)
    notes = render(Draft("", {"now": first, "asked": second}), template, limits, counter)
    assert counter.count(notes) <= max_tokens
    for section in notes.split("\n# "):
        assert counter.count(section.partition("\n")[2].rstrip("\n")) <= section_tokens


@given(MARKUP, MARKUP)
def test_no_text_can_forge_a_heading(text, more):
    parts = [part(f"{text}x", lead=more), part(f"{more}y", source=text)]
    draft = Draft(text, {"now": parts}).adding({"results": [f"{text}x"]})
    assert blocks(render(draft, DEFAULT_TEMPLATE, ROOMY, ESTIMATE)) == ["heading_open"] * 3


def test_a_model_reaches_only_shared_sections_and_its_own():
    template = Template.parse("{{asked}}\n--\n{{decisions}}\n--\n{{model.risks}}")
    draft = Draft("", {"asked": [part("mine")], "decisions": [part("by rule")]})
    added = {"asked": ["forged"], "decisions": ["by model", " "], "risks": ["DB_PASSWORD=abcdef"]}
    assert render(draft.adding(added), template, ROOMY, ESTIMATE) == (
        "- mine\n--\n- by model\n- by rule\n--\n- DB_PASSWORD=[masked]\n"
    )


def test_a_quote_keeps_its_lines_and_masks_them():
    summary = "## Goal\r\n- ship it\r\n\r\nAPI_TOKEN=abcdef"
    assert quote(summary, 99, ESTIMATE) == "> \\## Goal\n> - ship it\n>\n> API_TOKEN=[masked]"


@pytest.mark.parametrize("text", ["word " * 9999, "line\n" * 9999, "字" * 9999], ids=range(3))
def test_a_long_quote_fills_its_budget_and_says_that_it_was_cut(text):
    quoted = quote(text, 100, ESTIMATE)
    assert 85 < ESTIMATE.count(quoted) <= 100
    assert quoted.endswith("…")


@given(st.lists(MARKUP).map("\n".join), st.integers(0, 40))
def test_a_quote_stays_a_quote_within_its_budget(text, tokens):
    quoted = quote(text, tokens, ESTIMATE)
    assert ESTIMATE.count(quoted) <= tokens
    assert all(line.startswith(">") for line in quoted.splitlines())
    assert blocks(quoted) == []
