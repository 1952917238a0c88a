# Each target installs what it needs into .venv. Only Python 3.11+ and make have to be there.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
NPM_INSTALL := npm ci --ignore-scripts --no-audit --no-fund
export PATH := $(CURDIR)/.tools/node/bin:$(PATH)
# Tests and benchmarks start Python hundreds of times, and it should not compile the source each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo run test test-slow lint tools lint-typescript check-packages check-floors check-without-linux generate pictures recall bench soak fuzz wheel clean

demo: .venv/runtime
	$(BIN)/sessionmemd demo

run: .venv/runtime
	$(BIN)/sessionmemd serve

test: .venv/dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m 'not slow'

test-slow: .venv/dev tools
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m slow

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

# Node for the TypeScript client, and the real agents for tests. Needs micromamba.
PROGRAMS := agents $(notdir $(patsubst %/package.json,%,$(wildcard tests/agents/programs/*/package.json)))
tools: clients/typescript/node_modules/.package-lock.json $(PROGRAMS:%=.tools/%/node_modules/.package-lock.json)

lint-typescript: tools
	cd clients/typescript && npm run --silent check

check-packages check-floors check-without-linux: .venv/dev
	.ci/$@

# The blocking Python client, from the asyncio one.
generate: .venv/dev
	$(BIN)/python clients/python/generate.py
	$(BIN)/python clients/typescript/generate.py

pictures: .venv/dev
	$(BIN)/python docs/images/make_pictures.py

recall: .venv/dev
	$(BIN)/python -m benchmarks.recall
	$(BIN)/python -m benchmarks.brief
	$(BIN)/python -m benchmarks.locomo
	$(BIN)/python -m benchmarks.answers

bench: .venv/dev tools
	$(BIN)/python -m benchmarks.speed

soak: .venv/dev
	$(BIN)/python -m benchmarks.soak

# Three minutes for each parser. atheris has wheels for few platforms, so `dev` leaves it out.
fuzz: .venv/dev
	$(INSTALL) --editable '.[fuzz]'
	$(BIN)/python -m tests.fuzz

wheel: .venv/runtime
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

clean:
	rm -rf .venv .tools dist clients/typescript/node_modules

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/runtime

.tools/node/bin/node:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/node --channel conda-forge 'nodejs>=22.19,<23'

clients/typescript/node_modules/.package-lock.json: clients/typescript/package-lock.json | .tools/node/bin/node
	cd clients/typescript && $(NPM_INSTALL)

.tools/agents/node_modules/.package-lock.json: tests/agents/programs/package-lock.json | .tools/node/bin/node
	mkdir -p .tools/agents
	cp tests/agents/programs/package*.json .tools/agents
	cd .tools/agents && $(NPM_INSTALL)

.tools/%/node_modules/.package-lock.json: tests/agents/programs/%/package-lock.json | .tools/node/bin/node
	mkdir -p .tools/$*
	cp $(<D)/package*.json .tools/$*
	cd .tools/$* && $(NPM_INSTALL)
