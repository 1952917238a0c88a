"""The examples in the docs, run as they stand, and the protocol's doc against the protocol."""

import re
import subprocess
import sys
from typing import get_args

import pytest

from sessionmem.protocol.codec import OPERATIONS
from sessionmem.protocol.errors import SessionMemError
from sessionmemd.cli.demo.story import AGENT_FILES, PROJECT
from tests.support.outside import ROOT, program

DOCS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def example(page, language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    (block,) = [block for block in blocks if holding in block]
    return block


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(daemon, *command):
    done = subprocess.run(command, env=daemon.env, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_python_example_of_the_readme(daemon):
    output = run(daemon, sys.executable, "-c", example("README.md", "python", "append_message"))

    assert "## Asked" in output
    assert "Rename the parser" in output


def test_agent_of_the_guide_also_goes_on_after_a_compaction(own_daemon):
    script = example("docs/guides.md", "python", "call_model")
    script += "    turn(chat, brief, 'Tell me more. ' * 60_000)\n"
    script += "    print(turn(chat, brief, 'And back?'), chat.context()[0]['role'])\n"

    output = run(own_daemon, sys.executable, "-c", script)

    assert output.startswith("I was sent 2 messages.\n")
    assert output.endswith(" compactionSummary\n")


def test_socat_example_of_the_protocol(daemon):
    program("socat"), program("jq")

    output = run(daemon, "sh", "-ec", example("docs/protocol.md", "sh", "socat"))

    assert output.endswith("hello from a shell\n")


def test_socat_example_of_the_readme(daemon):
    program("socat")

    output = run(daemon, "sh", "-ec", example("README.md", "sh", "socat"))

    assert '"content":"Hello"' in output.splitlines()[-1]


def test_the_readmes_brief_with_no_model_is_the_demos(own_daemon):
    with own_daemon.client() as client:
        for file in AGENT_FILES:
            client.import_file(file)
        brief = client.brief(PROJECT, timeout=60).brief

    shown = example("README.md", "markdown", "Where work stopped").replace("\n  ", " ")

    assert set(shown.splitlines()) <= set(brief.splitlines())


def test_lease_example_of_the_client_manual(daemon):
    output = run(daemon, sys.executable, "-c", example("docs/clients.md", "python", "lock()"))

    assert output == "['user', 'assistant']\n"


def test_history_example_of_the_client_manual(own_daemon):
    script = example("docs/clients.md", "python", "messages()")

    output = run(own_daemon, sys.executable, "-c", script)

    assert output == "trips/7 user Book the night train to Vienna.\ntrips/7 True\n"


def test_shell_example_of_the_client_manual(own_daemon):
    program("socat"), program("jq")

    output = run(own_daemon, "sh", "-ec", example("docs/clients.md", "sh", "sessionmem_create"))

    assert "\nRename the parser\n" in output
    assert '"session": "demo"' in output


def test_node_example_of_its_manual(own_daemon):
    script = example("docs/node.md", "js", "new Client").replace(
        '"sessionmem"', '"./clients/typescript/src/client/index.ts"'
    )

    output = run(own_daemon, program("node"), "--input-type=module", "-e", script)

    assert output.endswith("user Rename the parser\nassistant Renamed.\n1 true\n")


def test_protocol_doc_names_every_operation_field_and_error_code():
    text = (ROOT / "docs/protocol.md").read_text()
    table = text.partition("### Errors")[0]
    for op, request in OPERATIONS.items():
        rows = re.findall(rf"^\| `{op}` \|(.*)\|(.*)\|$", table, re.MULTILINE)
        assert len(rows) == 1, f"docs/protocol.md needs one row for {op}"
        (reply,) = get_args(request.__orig_bases__[0])
        for cell, fields in zip(rows[0], (request, reply), strict=True):
            if cell.strip().startswith("as "):
                continue
            assert set(re.findall(r"`(\w+)\??`", cell)) == set(fields.__struct_fields__), op
    for error in SessionMemError.__subclasses__():
        assert f"| `{error.code}` |" in text or not error.__module__.endswith("protocol.errors")


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_between_docs_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append((name, anchor))

    assert broken == []
