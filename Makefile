# Each target installs what it needs into VENV. Choose a Python with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint examples gallery benchmarks

demo: $(VENV)/.installed
	$(BIN)/ppl-estimation demo --out demo-report

# The tests already fill the cores, so the libraries under them get one thread each.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

examples: $(VENV)/.installed-dev
	$(BIN)/python scripts/run_examples.py README.md docs/*.md

gallery: $(VENV)/.installed-dev
	$(BIN)/python scripts/make_gallery.py

benchmarks: $(VENV)/.installed-benchmarks
	for script in benchmarks/[a-z]*.py; do $(BIN)/python $$script || exit; done

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --editable '.[$*]'
	touch $@ $(VENV)/.installed
