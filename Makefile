# Each target installs what it needs into VENV. Choose a Python with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
INSTALL ?= $(BIN)/python -m pip install

# The tests and the examples already fill the cores, so the libraries under them get one thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo install quick test lint examples docs gallery benchmarks

demo: $(VENV)/.installed
	$(BIN)/ppl-estimation demo --out demo-report

install: $(VENV)/.installed-dev $(VENV)/.installed-examples $(VENV)/.installed-docs

quick: $(VENV)/.installed-dev
	$(PYTEST) -m 'not pymc and not slow'

test: $(VENV)/.installed-dev
	$(PYTEST)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

examples: $(VENV)/.installed-examples
	$(ONE_THREAD) $(BIN)/python scripts/run_examples.py README.md docs/*.md docs/*.ipynb

docs: $(VENV)/.installed-docs
	rm -rf docs/api build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs

gallery: $(VENV)/.installed-dev
	$(BIN)/python scripts/make_gallery.py

benchmarks: $(VENV)/.installed-benchmarks
	for script in benchmarks/[a-z]*.py; do $(BIN)/python $$script || exit; done

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/.installed
