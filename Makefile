PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-system test-voice lint interop bench chaos fuzz schema constraints

demo: .venv/demo
	@$(BIN)/sidekicks-bridge demo

test: .venv/dev
	$(BIN)/pytest -q -n 5 --dist worksteal

# These need programs that pip does not install: see .ci/run.
test-system: .venv/dev
	$(BIN)/pytest -q -n 4 --dist worksteal tests/system/*/

# Voice notes on the real model. It needs espeak-ng, and the first run downloads torch and openai/whisper-tiny.
test-voice: .venv/dev .venv/whisper-tiny/model.bin
	$(BIN)/pip install -q -c constraints.txt -e '.[voice]'
	WHISPER_FOLDER=.venv/whisper-tiny $(BIN)/pytest -q -s tests/whisper

.venv/whisper-tiny/model.bin: | .venv/dev
	$(PYTHON) -m venv .venv/converter
	.venv/converter/bin/pip install -q torch==2.13.0 transformers==5.27.1 ctranslate2==4.9.5
	.venv/converter/bin/ct2-transformers-converter --model openai/whisper-tiny --output_dir $(@D) --force \
		--quantization int8 --copy_files tokenizer.json preprocessor_config.json
	rm -r .venv/converter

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
	$(BIN)/pip install -q -e '.[demo,dev,personas,postgres,voice]'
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
