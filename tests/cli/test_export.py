"""`export` as a page and as Markdown: what both hold. test_page.py opens the page in a browser."""

import html
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessionmemd.cli.export.document import Document, Speech
from sessionmemd.cli.export.markdown import render_markdown
from sessionmemd.cli.export.page import render_page
from tests.support.entries import aborted, assistant, compaction, result, user
from tests.support.records import ClaudeLog, CodexLog

TOKEN = "ghp_" + "a1B2" * 9
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old\n+new\n*** End Patch"
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Shown(HTMLParser):
    """An export as its reader gets it."""

    def __init__(self, source, file_format):
        super().__init__()
        self.html = source if file_format == "html" else VIEWER.render(source)
        self.tags, self.text = [], ""
        self.feed(re.sub(r"(?s)<head>.*</head>", "", self.html))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.text += {"ins": "+", "del": "-"}.get(tag, "")

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


@pytest.fixture(params=["html", "markdown"])
def export(request, cli):
    def run(session, *options):
        printed = cli("export", session, "--format", request.param, *options)
        shown = Shown(printed.stdout, request.param)
        shown.remarks = printed.stderr
        return shown

    return run


def test_notes_are_made_and_each_citation_leads_to_its_message(export, chat):
    first = chat.append(user("Please rename the parser. Never touch the lexer."))
    chat.append(assistant("The parser is renamed, because [deadbeef] asked for it."))

    shown = export(chat.name)

    links = {link[1:] for link in shown.values("href") if link.startswith("#")} - {"top"}
    assert f"entry-{first}" in links
    assert links <= set(shown.values("id"))
    assert len(shown.values("id")) == len(set(shown.values("id")))
    assert "Never touch the lexer." in shown.text.rpartition("Conversation")[0]


def test_compactions_and_branches_are_marked_and_other_branches_left_out(export, chat):
    chat.append_many([user("begin", id="u1"), user("dead end", id="x1"), assistant("so", id="x2")])
    chat.append_many([user("go on", id="u2", parentId="u1"), compaction("u2", "the *gist*")])

    current = export(chat.name).text.rpartition("Conversation")[2]
    assert re.search("(?s)begin.*A branch of 2 messages.*go on.*Compaction.*the gist", current)
    assert "dead end" not in export(chat.name).text
    other = export(chat.name, "--leaf", "x2").text
    assert "dead end" in other
    assert "Compaction" not in other


def test_what_was_edited_out_or_forgotten_is_not_shared_even_as_the_title(export, client, chat):
    chat.append_many([user("my address", id="u1"), user("my salary", id="u2"), user("hello")])
    chat.append({"type": "context_edit", "targetId": "u1", "replacement": None})
    client.call("forget", session=chat.name, id="u2")

    shown = export(chat.name)

    assert "hello" in shown.text
    assert not re.search("my address|my salary", shown.html)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit", {"path": "a.py", "oldText": "keep\nold", "newText": "keep\nnew"}),
        ("edit", {"path": "a.py", "edits": [{"oldText": "old\n", "newText": "new\n"}]}),
        ("Edit", {"file_path": "a.py", "old_string": "old", "new_string": "new"}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "old", "new_string": "new"}]}),
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'E'\n{PATCH}\nE"]}),
    ],
)
def test_an_edit_is_a_diff(export, chat, tool, arguments):
    chat.append_many([assistant(calls=[("c", tool, arguments)]), result("c")])
    assert re.search(r"(?s)a\.py.*-old\n\+new\n\s*ok", export(chat.name).text)


def test_edits_are_listed_by_file_and_one_that_never_ran_counts_no_lines(export, chat):
    edit = {"path": "src/a.py", "oldText": "old", "newText": "new\nnewer"}
    calls = [("e", "edit", edit), ("s", "bash", {"command": "sed -i s/x/y/ b.py"})]
    calls += [(f"r{n}", "read", {"path": "c.py"}) for n in range(2)]
    chat.append(assistant("Editing.", calls, id="made"))
    chat.append_many([*(result(call[0]) for call in calls), aborted("", calls[:1], id="unmade")])

    shown = export(chat.name)

    top, _, conversation = shown.text.rpartition("Conversation")
    assert re.search(r"(?s)Files edited.*b\.py.*src/a\.py.*never ran.*only read.*c\.py", top)
    assert re.search(r"(?s)#part2-entry-made.*#entry-unmade.*Conversation", shown.html)
    assert "Changed a.py, b.py" in conversation
    assert "+2" not in conversation.rpartition("ok")[2]


def test_the_top_tells_what_was_asked_decided_and_how_it_ended_by_one_clock(cli, name, tmp_path):
    log = ClaudeLog(name)
    log.user("Please find out why the export is slow.")
    log.call("q", "AskUserQuestion")
    log.result("q", "", toolUseResult={"questions": [], "answers": {"Which fix?": "An index"}})
    log.assistant("Fixed in [PR 7](https://host.invalid/pr), which changes [a.py](/work/a.py:3).")
    cli("import", log.write(tmp_path / "one.jsonl"))

    for file_format in ("html", "markdown"):
        arguments = ("export", f"claude-code/{name}", "--format", file_format)
        printed = cli.start(*arguments, env={"TZ": "PST8"}, text=True).communicate()[0]
        shown = Shown(printed, file_format)

        top = " ".join(shown.text.rpartition("Conversation")[0].split())
        assert re.search("was asked.*slow.*was decided.*An index.*it ended.*PR 7, which", top)
        assert "01:00 PST" in top
        assert set(re.findall(r"\d\d:\d\d", shown.text)) == {"01:00"}
        assert "](" not in top
        assert shown.values("href").count("https://host.invalid/pr") > 1


def test_the_agents_own_files_give_diffs_and_answers(cli, export, name, tmp_path):
    claude, codex = ClaudeLog(f"{name}-claude"), CodexLog(f"{name}-codex")
    claude.user("Add it")
    claude.call("c1", "Write", file_path="/work/shop/b.py", content="one\n+two\n")
    claude.result("c1", "denied", is_error=True)
    claude.call("c2", "AskUserQuestion")
    claude.result("c2", "", toolUseResult={"questions": [], "answers": {"Where?": "In c.py"}})
    codex.turn("Add it")
    changes = {
        "/work/shop/b.py": {"type": "add", "content": "one\n+two\n"},
        "/work/shop/a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-old\n+new\n"},
    }
    codex.event("patch_apply_end", call_id="exec-1", changes=changes, success=True)
    for log, file in ((claude, "one.jsonl"), (codex, "two.jsonl")):
        cli("import", log.write(tmp_path / file))

    by_claude, by_codex = (export(f"{name}-{agent}").text for agent in ("claude", "codex"))

    assert re.search(r"(?s)Write b\.py.{0,3}failed.*\+one\n\+\+two\n.*denied", by_claude)
    assert "→ In c.py" in by_claude
    assert re.search(r"(?s)Codex.*\+one\n\+\+two\n.*-old\n\+new\n", by_codex)


def test_secrets_are_masked_everywhere_and_counted(export, chat):
    edit = {"path": ".env", "oldText": "A=1", "newText": f"A={TOKEN}"}
    calls = [
        ("a", "bash", {"command": f"curl -H 'X: {TOKEN}' host"}),
        ("b", "edit", edit),
        ("c", "login", {"password": "plain words", "nested": {"deep": [TOKEN]}}),
    ]
    coloured = f"{TOKEN[:6]}\x1b[1m{TOKEN[6:]}"
    chat.append_many([user(f"Use {TOKEN} and hunter2-x9"), assistant(f"`{TOKEN}`", calls)])
    chat.append_many([result("a", coloured), result("b", "DB_PASSWORD=hunter2-x9")])
    chat.append(compaction(chat.describe().leaf, TOKEN))

    shown = export(chat.name)

    assert not re.search("a1B2|hunter2|plain words", shown.html + shown.text)
    assert "Masked 3 secrets" in shown.remarks
    bare = export(chat.name, "--no-mask")
    assert all(secret in bare.text for secret in (TOKEN, "hunter2-x9", "plain words"))
    assert "not masked" in bare.remarks


def test_long_output_is_cut_without_baring_a_secret_unless_full(export, chat):
    key = "-----BEGIN PRIVATE KEY-----\n" + "c2VjcmV0\n" * 400 + "-----END PRIVATE KEY-----"
    rows = "row\n" * 2000
    output = f"{rows}the middle {TOKEN}\n{rows}{key}\nthe end"
    chat.append_many([assistant(calls=[("c", "bash", {"command": "make"})]), result("c", output)])

    cut = export(chat.name)

    assert re.search(r"\[… [\d,]+ characters left out …\]\n\n(row\n)+\[masked\]\nthe end", cut.text)
    assert "the middle" not in cut.text
    assert "the middle" in export(chat.name, "--full").text


def test_an_empty_session_and_loose_shapes_export(export, chat):
    chat.create()
    assert chat.name in export(chat.name).text
    chat.append({"type": "message", "message": {"role": 7, "content": None}})
    chat.append(assistant(calls=[("c", "", [1, {"a": None}]), ("c", "edit", {"path": "p"})]))
    chat.append(result("nobody", "an orphan \ud83d"))
    assert "an orphan" in export(chat.name).text


def test_a_file_is_reported_and_its_ending_chooses_the_format(cli, chat, tmp_path):
    chat.append(user(f"Use {TOKEN}"))
    file = tmp_path / "page.html"
    starts = {"page.html": "<!doctype", "a.HTM": "<!doctype", "a.md": "# use", "a.x": "{"}
    for name, start in starts.items():
        cli("export", chat.name, "-o", tmp_path / name)
        assert (tmp_path / name).read_text().lstrip().lower().startswith(start)
    cli("export", chat.name, "-o", tmp_path / "exact.html", "--format", "jsonl")
    assert TOKEN in (tmp_path / "exact.html").read_text()
    as_page = ("export", chat.name, "--format", "html")
    assert "--force" in cli(*as_page, "-o", file, code=1).stderr
    report = cli.json(*as_page, "-o", file, "--force")
    assert report == {"file": str(file), "entry_count": 1, "masked": 1}
    assert file.read_text().strip().startswith("<!doctype html>")
    assert "needs --output" in cli(*as_page, "--json", code=2).stderr
    assert "--format" in cli("export", chat.name, "--leaf", "x", code=2).stderr


def render(kind, texts, file_format):
    speeches = [Speech(kind, "Speaker", "", text, "") for text in texts]
    speeches.append(Speech("user", "Last", "", "end", ""))
    write = render_page if file_format == "html" else render_markdown
    return Shown(write(Document("Title", [], [], speeches)), file_format)


PIECES = (
    "<script>|<img src=x>|</details>|<!--|![a](http://h/i)|[a]: http://h|![a]|[a](javascript:x)|`|``"
    "|```|~~~|\n|\n\n|    |\t|# |> |- |1. |---|===|*|__|\\|&amp;|$|a| |!|[|]|<|(|)"
)
markup = st.lists(st.sampled_from([*PIECES.split("|"), "|", "|-|"]), max_size=14).map("".join)


@pytest.mark.parametrize("file_format", ["html", "markdown"])
@pytest.mark.parametrize("kind", ["user", "assistant"])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(texts=st.lists(markup, min_size=30, max_size=30))
def test_no_text_becomes_html_or_an_image_or_leaves_its_message(file_format, kind, texts):
    shown = render(kind, texts, file_format)
    tags = [tag for tag, _ in shown.tags]
    assert not {"script", "img"}.intersection(tags)
    assert tags.count("details") == 1  # The list of turns.
    assert not any(link.startswith("javascript") for link in shown.values("href"))
    last = "</blockquote>\n<h3>Last</h3>" if file_format == "markdown" else "<b>Last</b>"
    assert last in shown.html


@settings(max_examples=200, deadline=None, derandomize=True)
@given(text=markup.filter(lambda text: "`" not in text and "~~~" not in text))
def test_a_persons_words_keep_every_character_in_markdown(text):
    shown = render("user", [text], "markdown").text.partition("Speaker")[2].partition("Last")[0]
    assert "".join(shown.split()) == "".join(text.split())


@pytest.mark.parametrize("file_format", ["html", "markdown"])
def test_a_models_markdown_is_rendered_and_a_persons_is_not(file_format):
    text = "__init__ takes `List<T>` or <b>\n\n```\nx = 1 < 2\n```"
    by_model, by_person = (render(kind, [text], file_format).html for kind in ("assistant", "user"))
    assert (
        f"<strong>init</strong> takes <code>List&lt;T&gt;</code> or {html.escape('<b>')}"
        in by_model
    )
    assert "__init__ takes <code>List&lt;T&gt;</code>" in by_person
    assert all("<pre><code>x = 1 &lt; 2" in shown for shown in (by_model, by_person))
