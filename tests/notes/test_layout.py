import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessionmemd.notes.layout import Draft, Item, Limits, Part, quote, render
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
PARTS = st.lists(st.builds(Part, st.text(max_size=20), st.floats(0, 9)), max_size=4).map(tuple)
ITEMS = st.lists(st.builds(Item, st.text(max_size=80), st.floats(0, 9), st.just("e1"), PARTS))


def blocks(markdown):
    kinds = [token.type for token in MarkdownIt().parse(markdown)]
    return [kind for kind in kinds if kind in ("heading_open", "fence", "html_block")]


def test_an_item_is_one_line_that_cites_its_entry():
    draft = Draft({"now": [Item("two\n\x1b[31mlines\u202e", 1, "e1", (Part(", more", 1),))]})
    assert render(draft, BARE, ROOMY, ESTIMATE) == "- two lines, more [e1]\n"


def test_the_lowest_rank_goes_first_and_the_order_stays():
    draft = Draft({"now": [Item("second", 2), Item("third", 1), Item("first", 3)]})
    assert render(draft, BARE, Limits(20, 99), CHARACTERS) == "- second\n- first\n"


def test_a_part_that_goes_leaves_a_mark():
    item = Item("Head.", 9, "", (Part(" A long aside, of no weight.", 1), Part(" Rule.", 9)))
    assert render(Draft({"now": [item]}), BARE, Limits(25, 99), CHARACTERS) == "- Head. … Rule.\n"


def test_a_list_reads_well_whichever_of_its_names_go():
    parts = (Part("a_long_one", 1, "has"), Part("b", 9, "has"), Part("c", 9, "has"))
    item = Item("`f`", 9, "", (*parts, Part("d", 9, "uses")))
    page = render(Draft({"now": [item]}), BARE, Limits(31, 99), CHARACTERS)
    assert page == "- `f` has b, c; uses d …\n"


def test_an_introduction_is_not_shown_without_its_list():
    item = Item("`f`", 9, "", (Part("a_name_that_has_no_room", 9, "has"),), introduces=True)
    assert render(Draft({"now": [item]}), BARE, Limits(12, 99), CHARACTERS).strip() == ""


def test_a_section_that_the_template_lacks_takes_no_room():
    draft = Draft({"log": [Item("important", 9)], "now": [Item("minor", 1)]})
    assert render(draft, BARE, Limits(12, 12), CHARACTERS) == "- minor\n"


@given(ITEMS, ITEMS, st.integers(0, 80), st.integers(0, 150), st.sampled_from([ESTIMATE, UNEVEN]))
def test_both_limits_hold_for_the_real_text(now, asked, section_tokens, max_tokens, counter):
    template = Template.parse("# Notes\n{{now}}\n# Asked\n{{asked}}\n# Again\n{{now}}")
    limits = Limits(section_tokens, max_tokens)
    notes = render(Draft({"now": now, "asked": asked}), template, limits, counter)
    assert counter.count(notes) <= max_tokens
    for section in notes.split("\n# "):
        assert counter.count(section.partition("\n")[2].rstrip("\n")) <= section_tokens


@given(MARKUP, MARKUP)
def test_no_text_can_forge_a_heading(text, more):
    items = [Item(text, 1, "", (Part(more, 1),)), Item(more, 1, text)]
    draft = Draft({"title": items[:1], "now": items}).adding({"results": [text]})
    assert blocks(render(draft, DEFAULT_TEMPLATE, ROOMY, ESTIMATE)) == ["heading_open"] * 10


def test_a_model_reaches_only_shared_sections_and_its_own():
    template = Template.parse("{{asked}}\n--\n{{decisions}}\n--\n{{model.risks}}")
    draft = Draft({"asked": [Item("mine", 1)], "decisions": [Item("by rule", 1)]})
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
