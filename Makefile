PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?=
INSTALLS ?= wheel
SIMULATIONS ?= $(basename $(notdir $(wildcard verification/simulations/*.py)))

.PHONY: demo test lint verify docs wheel-check simulate bench

demo: .venv/installed
	$(BIN)/crossbiome demo --out demo-results --force

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: .venv/installed-dev
	$(BIN)/pytest -n auto verification

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

wheel-check: .venv/installed-dev
	$(BIN)/python -m verification.installing $(INSTALLS)

simulate: .venv/installed-dev
	set -e; for name in $(SIMULATIONS); do $(BIN)/python -m verification.simulations.$$name; done

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(BENCHMARKS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
