PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-full lint export docs

demo: .venv/.installed
	$(BIN)/curriculum-fa demo

test: lint
	$(BIN)/python tests/run.py

test-full: lint
	$(BIN)/python tests/run.py --full

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: .venv/.installed-dev
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

# Writes the site into _docs/, and README.md. Needs Quarto on the PATH.
docs: export
	$(BIN)/nbdev-docs
	$(BIN)/nbdev-readme

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.installed-dev: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/.installed
