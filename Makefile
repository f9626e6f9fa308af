PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo bench test test-full lint export docs wheel dist

demo: .venv/.installed
	$(BIN)/curriculum-fa demo

# With SITE=1 it also builds the site and tries it in a browser, which needs Chromium on the PATH.
test: lint
	$(BIN)/python tools/run_tests.py $(if $(SITE),--site)

test-full: lint
	$(BIN)/python tools/run_tests.py --site --full

# Over an hour of one core. BENCH names parts and options, as in BENCH="sampling fits".
bench: .venv/.installed
	$(BIN)/python -m benchmarks.speed $(BENCH)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Only the lessons and guides keep their outputs.
export: .venv/.installed-dev
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-clean --clear-all --fname nbs/api
	$(BIN)/nbdev-clean --clear-all --fname nbs/index.ipynb
	$(BIN)/python tools/lessons.py
	$(BIN)/nbdev-export

# Writes the site into _docs/, and README.md.
docs: export
	$(BIN)/python tools/pages.py run
	$(BIN)/python tools/pages.py render
	$(BIN)/python tools/pages.py readme

wheel: | $(BIN)/python
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

# The sdist, and the wheel built from it.
dist: | $(BIN)/python
	$(BIN)/pip install --quiet build
	$(BIN)/python -m build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.installed-dev: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/.installed
