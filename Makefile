PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-system lint interop bench chaos fuzz schema constraints

demo: .venv/demo
	@$(BIN)/sidekicks-bridge demo

test: .venv/dev
	$(BIN)/pytest -q -n 5 --dist worksteal

# These need programs that pip does not install: see .ci/run.
test-system: .venv/dev
	$(BIN)/pytest -q -n 4 --dist worksteal tests/system/*/

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make interop AGENTS=goose` runs only the agents named.
interop: .venv/dev
	$(BIN)/python -m tests.interop $(AGENTS)

# `make bench ROWS='latency --encrypted'` chooses groups and options; `ROWS=--help` lists them.
bench: .venv/dev
	$(BIN)/python -m tests.bench $(ROWS)

# `make chaos ARGS='--mentions 150 --faults 16 --seed 7'` is a shorter run, or another one.
chaos: .venv/dev
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: .venv/dev
	$(BIN)/python -m tests.fuzz 60

schema: .venv/dev
	$(BIN)/python -m sidekicks_bridge.config.schema schema

# Pins the newest versions that pyproject.toml allows. Run it on the oldest Python that is supported: 3.11.2.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -e '.[demo,dev,personas,postgres]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { echo "Python's venv module is needed: sudo apt install python3-venv"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[demo]'
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[demo,dev,personas,postgres]'
	@touch $@ .venv/demo
