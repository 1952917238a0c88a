"""An agent is one folder and one line."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest

from sessionmemd.agents import AGENTS
from tests.support.outside import ROOT

PACKAGE = ROOT / "sessionmemd"
# Our transcripts have pi's format, which messages and `export --format` call by that name.
# And a key's variable names the maker of a model, for whichever agent calls it.
OTHER_SENSES = re.compile(r"pi (session )?file|as pi, OpenAI or Anthropic|\w+_API_KEY")


def words_of_code(file):
    """Yield each name and string with its line. Comments and docstrings may give examples."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if node not in docstrings:
            texts = (value for _, value in ast.iter_fields(node) if isinstance(value, str))
            yield from ((node.lineno, text) for text in texts)


@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
def test_no_code_outside_its_folder_names_it(agent):
    names = "|".join(re.split("[- ]", each)[0] for each in (agent.name, agent.program))
    # A whole word, also in snake_case, CamelCase or CAPITALS.
    pattern = re.compile(
        rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{names})(?![a-z])(?!(?<=[A-Z])[A-Z])"
    )
    own = PACKAGE / "agents" / agent.name.replace("-", "_")
    found = [
        f"{file.relative_to(ROOT)}:{line}: {text}"
        for file in PACKAGE.rglob("*.py")
        if file != PACKAGE / "agents/__init__.py" and own not in file.parents
        if pattern.search(file.read_text())
        for line, text in words_of_code(file)
        if pattern.search(OTHER_SENSES.sub("", text))
    ]
    assert found == []


@pytest.mark.slow
def test_agent_of_the_architecture_page_passes_the_suite(tmp_path):
    for part in "sessionmemd", "clients/python/sessionmem", "tests":
        left_out = shutil.ignore_patterns("node_modules", "pi_package")
        shutil.copytree(ROOT / part, tmp_path / part, ignore=left_out)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    shutil.copy(ROOT / "tests/agents/toy_samples.py", tmp_path / "tests/agents/samples/toy.py")
    page, folder = (ROOT / "docs/architecture.md").read_text(), tmp_path / "sessionmemd/agents/toy"
    folder.mkdir()
    (folder / "__init__.py").touch()
    for name, code in re.findall(r"```python\n# toy/(\w+\.py)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(code)
    (line,) = re.findall(r'`(Agent\("toy".*?)`', page)
    registry = folder.with_name("__init__.py")
    registry.write_text(registry.read_text().replace("AGENTS = (", f"AGENTS = ({line}"))

    suite = [sys.executable, "-m", "pytest", "-q", "tests/agents/test_every_agent.py", "-k", "toy"]
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{tmp_path}/clients/python"}
    done = subprocess.run(suite, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
