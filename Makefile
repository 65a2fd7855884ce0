PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

# Tests and benchmarks start many processes, which should find bytecode as an installed package has it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bubblewrap lint lowest bench faults generate pin

demo: $(VENV)/.base bubblewrap
	$(BIN)/trajstore demo demo.db
	@echo "These commands are on your PATH after: source $(BIN)/activate"

test: $(VENV)/.dev bubblewrap
	$(BIN)/python -m pytest -n auto -q

# The sandbox. It is installed only where that needs no password.
bubblewrap:
	@sh .ci/install-bubblewrap

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The oldest versions that pyproject.toml allows must install together and work.
LOWEST := .venv-lowest
lowest:
	$(PYTHON) -m venv $(LOWEST)
	rm -rf $(LOWEST)/run.* $(LOWEST)/tables
	$(LOWEST)/bin/python .ci/lowest.py openai prices parquet cluster otel > $(LOWEST)/pins
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --requirement $(LOWEST)/pins .
	cd $(LOWEST) && export XDG_CACHE_HOME=$$PWD/cache && bin/trajstore demo run.db && bin/trajstore import run.db ../examples/replay/*.json \
		&& bin/trajstore triage run.db && bin/trajstore export run.db tables --format parquet \
		&& bin/trajstore export run.db run.jsonl && bin/trajstore import run.db run.jsonl

# make bench LOGS=folder ARGS="--only core --quick"
bench: $(VENV)/.bench bubblewrap
	$(BIN)/python -m benchmarks $(if $(LOGS),--logs "$(LOGS)") $(ARGS)

# Kills, byte flips and truncations, for about ten minutes.
faults: $(VENV)/.base
	$(BIN)/python -m benchmarks.faults

# The JSON Schemas and the command reference.
generate: $(VENV)/.base
	$(BIN)/python -m docs.generate

pin: $(VENV)/.dev
	{ head -n 1 constraints.txt; $(BIN)/python -m pip freeze --exclude-editable; } > $(VENV)/pins
	mv $(VENV)/pins constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "trajstore needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
