# Each target makes the environment that it needs, compiler included. Python 3.11 or later must be installed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
C_FILES = $(shell find include firmware sim tools host_tests -name '*.[ch]')

.PHONY: demo host-test lint bench clean

demo: $(VENV)/has-base
	$(BIN)/canwarden demo

host-test: $(VENV)/has-test
	$(BIN)/pytest -n auto --dist loadfile

# Needs cppcheck. Warnings are errors wherever the C is compiled.
lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python tools/analyse_c.py

# `make bench TOPICS=reading` runs one of tools/bench.
TOPICS ?= $(basename $(notdir $(wildcard tools/bench/[a-z]*.py)))
bench: $(VENV)/has-bench
	for topic in $(TOPICS); do $(BIN)/python tools/bench/$$topic.py || exit; done

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
