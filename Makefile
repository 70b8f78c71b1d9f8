PYTHON ?= python3
BIN := .venv/bin
# The demo runs in this folder, unless that holds a study: then it runs in demo/.
DEMO := $(if $(wildcard .mrmend-study.json),demo,.)

.PHONY: demo test lint format

demo: .venv/installed
	@mkdir -p $(DEMO)
	$(BIN)/snakemake --directory $(DEMO) --quiet rules --rerun-incomplete
	@echo "The figures are in $(abspath $(DEMO)/results): start with figure7.pdf."

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile workflow

# TORCH, such as torch==2.13.0, picks a build of PyTorch other than pip's newest.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mrmend needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) --editable ".[test,lint]"
	@touch $@
