"""The exported page, in a real Chromium and a real Firefox. Each test loads it afresh."""

import re

import pytest
from playwright.sync_api import sync_playwright

from tests.cli.conftest import Command
from tests.support.entries import aborted, assistant, compaction, result, user
from tests.support.outside import program

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
DEEP = "packages/coding-agent/src/modes/interactive/components/selector.ts"
WIDE = "w" * 300
LIVE = (
    "<script>document.title = 'ran'</script> <img src=a.png onerror='document.title = 1'>"
    " </style></title></pre></details> <link rel=prefetch href=http://host.invalid/b>"
    " ![logo](http://host.invalid/c) [link](http://host.invalid/d) [file](/work/a.py)"
    " {{ 7 * 7 }} \u202e \x1b[31m שלום 日本語"
)


def conversation(live):
    edit = {"path": "app.py", "oldText": "def old():\n    pass", "newText": f"def new():\n{WIDE}"}
    answer = f"{live}\n\n```python\nimport os\n```\n\n|a|b|\n|-:|-|\n|{WIDE}|2|"
    yield user(f"Please fix {live}", id=f'"><b>{live}')
    yield assistant(answer, [("e", "edit", edit), ("l", live, {live: live})])
    yield from (result("e"), result("l", live))
    for turn in range(60):
        yield user(f"Now do step {turn}." + "\nAnd so on." * (turn % 7 * 5), id=f"ask{turn}")
        yield assistant("Looking.", [(f"c{turn}", "bash", {"command": f"make step{turn}"})])
        yield result(f"c{turn}", "fine\n" * 20)
        yield assistant(f"Step {turn} is **done**.\n\n- one\n- two", id=f"done{turn}")
    change = {"path": DEEP, "oldText": "before", "newText": "after"}
    reads = [(f"r{n}", "read", {"path": f"docs/{n}.md"}) for n in range(4)]
    yield assistant("Editing.", [*reads, ("made", "edit", change)])
    yield from (result(call_id) for call_id in ("r0", "r1", "r2", "r3", "made"))
    yield aborted("Once more.", [("unmade", "edit", change)], id="stopped")
    yield user("Test it.")
    calls = [(f"t{n}", "bash", {"command": f"pytest tests/test_{n}.py"}) for n in range(5)]
    yield assistant(calls=calls, id="last-call")
    yield result("t4", "FAILED tests/test_4.py::test_total - AssertionError", is_error=True)
    yield compaction("last-call", live)


@pytest.fixture(scope="module")
def address(daemon, tmp_path_factory):
    daemon.client().session("page").append_many(conversation(LIVE))
    file = tmp_path_factory.mktemp("page") / "page.html"
    Command(daemon)("export", "page", "--format", "html", "-o", file)
    return file.as_uri()


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def chromium(playwright):
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = playwright.chromium.launch(executable_path=program("chromium"), args=offline)
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def firefox(playwright):
    """The channel drives an unpatched Firefox, through WebDriver BiDi."""
    browser = playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program("firefox-esr"),
        firefox_user_prefs={"network.dns.disabled": True},
    )
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        yield context.new_page()


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def visit(request, address):
    """Opens the page in a new tab, of each browser in turn."""
    with request.getfixturevalue(request.param).new_context() as context:

        def load(size, anchor=""):
            page = context.new_page()
            page.set_viewport_size(size)
            page.goto(address + anchor)
            return page

        yield load


on_each_screen = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


def target_at_top(page):
    """Return what the address leads to, once it has come to rest at the top of the window."""
    page.wait_for_selector(":target")
    top = page.evaluate("""async () => {
        for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame);
        return document.querySelector(":target").getBoundingClientRect().top;
    }""")
    assert 0 <= top <= 70
    return page.locator(":target")


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def test_the_page_loads_nothing_and_the_conversation_stays_text(page, address):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(address)
    unfold(page)

    assert (requests, complaints) == ([address], [])
    assert page.title().startswith("Please fix <script>")
    assert page.locator("script, img, link, iframe, [onerror], [style]").count() == 0
    for speaker in ("article.user", ".assistant", ".compaction"):
        text = page.locator(speaker).first.text_content()
        assert "</style></title></pre></details>" in text
        assert "{{ 7 * 7 }}   שלום 日本語" in text
    links = page.eval_on_selector_all("a:not([href^='#'])", "all => all.map(a => a.pathname)")
    assert set(links) == {"/d"}


def test_the_policy_would_stop_what_slipped_through(page, address):
    page.goto(address)
    blocked = page.evaluate("""() => new Promise(resolve => {
        document.addEventListener("securitypolicyviolation", event => resolve(event.blockedURI));
        document.body.insertAdjacentHTML("beforeend", "<img src='data:image/gif;base64,R0lG'>");
    })""")
    assert blocked == "data"


@on_each_screen
@pytest.mark.parametrize(
    ("entry", "words"), [("ask41", "Now do step 41."), ("last-call", "tests/test_0.py")]
)
def test_a_link_from_outside_brings_its_message_to_the_top(visit, size, entry, words):
    assert words in target_at_top(visit(size, f"#entry-{entry}")).inner_text()


@on_each_screen
def test_a_citation_unfolds_its_message_and_brings_it_to_the_top(visit, size):
    page = visit(size)
    assert not page.locator(".panel.error").is_visible()

    page.get_by_text("Problems", exact=True).click()
    page.locator("#notes li", has_text="test_total").first.locator(".citation").first.click()

    assert "FAILED" in target_at_top(page).inner_text()


@on_each_screen
def test_every_message_and_edit_shows_its_own_link(visit, size):
    page = visit(size)
    unlinked = page.evaluate("""() => [...document.querySelectorAll("article")].filter(each => {
        const link = each.querySelector(".link");
        return link.hash != "#" + each.id || !link.checkVisibility({opacityProperty: true});
    }).length""")
    assert unlinked == 0

    page.locator("#entry-done30 .link").click()
    assert "Step 30 is done" in target_at_top(page).inner_text()
    page.locator(".step", has_text="never ran").locator(".link").click()
    assert "after" in target_at_top(page).inner_text()


@on_each_screen
def test_the_list_of_files_leads_to_each_edit(visit, size):
    page = visit(size)
    assert "Changed selector.ts" in page.locator("details.work > summary").first.inner_text()
    page.get_by_text("Files edited").click()
    made, unmade = page.locator(".files li", has_text="selector.ts").locator("a").all()
    assert "never ran" in unmade.inner_text()

    made.click()

    assert target_at_top(page).inner_text().split()[-3:] == ["before", "after", "ok"]


def test_a_phone_has_a_folded_list_of_turns_within_reach_and_whole_file_names(visit):
    page = visit(PHONE, "#entry-stopped")
    name = page.locator(".step", has_text="never ran").get_by_text("/selector.ts", exact=True)
    assert name.evaluate("""name => name.getBoundingClientRect().right
        <= name.parentElement.getBoundingClientRect().right + 1""")
    turn = page.locator("#turns a", has_text="Now do step 20.")
    assert not turn.is_visible()

    page.locator(".to-turns").click()
    turn.click()

    assert target_at_top(page).get_attribute("id") == "entry-ask20"


def test_the_top_of_the_page_is_open_and_a_long_passage_unfolds(visit):
    page = visit(DESKTOP)
    opened = page.locator("#notes > details[open] > summary b").all_inner_texts()
    assert opened == ["What was asked", "How it ended"]
    page.get_by_text("Findings", exact=True).click()
    passage = page.locator("#notes li > div", has=page.locator(".rest")).first
    folded = passage.inner_text()
    passage.locator("summary").click()
    assert len(folded) < 300 < len(passage.inner_text())


def luminance(colour):
    channels = (int(number) / 255 for number in re.findall(r"\d+", colour)[:3])
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(page, address, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(address)
    pairs = page.evaluate("""() => {
        const behind = element => {
            const colour = getComputedStyle(element).backgroundColor;
            return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
        };
        const pairs = [...document.querySelectorAll("body *")]
            .map(each => getComputedStyle(each).color + "|" + behind(each));
        return [...new Set(pairs)];
    }""")
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair.split("|")))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(background) < 0.5) == (scheme == "dark")
    assert page.locator("pre .k").first.text_content() == "import"
    assert page.locator(".diff ins .f").text_content() == "new"


def test_nothing_is_wider_than_a_phone(visit):
    page = visit(PHONE)
    unfold(page)
    widths = page.evaluate("""() => [...document.querySelectorAll("article, .work")].slice(0, 4)
        .map(each => (each.scrollIntoView(), each.scrollWidth))""")
    assert max(widths) <= page.evaluate("document.documentElement.scrollWidth") <= 360
