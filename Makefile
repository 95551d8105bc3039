PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?=
INSTALLS ?= wheel
SIMULATIONS ?= gauntlet $(basename $(notdir $(wildcard verification/simulations/*.py)))

# The newest for which the core's libraries have wheels: h5py has none for 3.15.
NEWEST_PYTHON ?= 3.14
NEWEST := .venv-newest
TESTS ?= tests

.PHONY: demo test test-newest lint verify docs wheel-check simulate bench

demo: .venv/installed
	$(BIN)/crossbiome demo --out demo-results --force

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

test-newest: $(NEWEST)/installed
	$(NEWEST)/bin/pytest -n auto --dist loadfile $(TESTS)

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
	failed=0; for name in $(SIMULATIONS); do \
	  case $$name in \
	    gauntlet) OPENBLAS_NUM_THREADS=1 $(BIN)/python -m verification.gauntlet --processes 2 --write;; \
	    *) $(BIN)/python -m verification.simulations.$$name;; \
	  esac || failed=1; \
	done; exit $$failed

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

$(NEWEST)/bin/python:
	@if python$(NEWEST_PYTHON) --version >/dev/null 2>&1; then \
	  python$(NEWEST_PYTHON) -m venv $(NEWEST); \
	elif command -v micromamba >/dev/null; then \
	  micromamba create --quiet --yes --prefix "$(CURDIR)/$(NEWEST)" --channel conda-forge \
	    python=$(NEWEST_PYTHON); \
	else \
	  echo "Install python$(NEWEST_PYTHON) or micromamba, or name a Python that you have," \
	    "as in: make test-newest NEWEST_PYTHON=3.13" >&2; \
	  exit 1; \
	fi

# An extra that lacks wheels is left out. Two that Snakemake needs are built in seconds.
INSTALL_NEWEST := $(BIN)/uv pip install --quiet --python $(NEWEST)/bin/python --upgrade \
	--only-binary :all: --no-binary crossbiome \
	--no-binary immutables --no-binary connection-pool

$(NEWEST)/installed: pyproject.toml | $(NEWEST)/bin/python .venv/installed-dev
	extras=test; for extra in cluster counts genotypes longitudinal reads; do \
	  if $(INSTALL_NEWEST) --dry-run ".[$$extra]" 2>/dev/null; then extras=$$extras,$$extra; \
	  else echo "The extra $$extra does not install on this Python, so its tests skip."; fi; \
	done; \
	$(INSTALL_NEWEST) --editable ".[$$extras]"
	touch $@
