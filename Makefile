# Every target first sets up .venv, with the first Python from 3.11 to 3.14 that it finds, or with PYTHON=...
SUPPORTED = import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python3.14 python; do \
	$$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
VENV ?= .venv
BIN = $(VENV)/bin
ARGS ?= -m preset=paper,auto

.PHONY: run test lint docs

run: $(VENV)/.installed
	$(BIN)/python -m sfvjax.run $(ARGS)

# The tests of one file share compiled kernels, so they go to one worker.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.installed-dev
	$(BIN)/python docs/reference.py

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "sfvjax needs Python 3.11 to 3.14. Name one: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# Compiling every installed module takes longer than installing, and the tests import few of them.
$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e '.[dev]'
	touch $@ $(VENV)/.installed
