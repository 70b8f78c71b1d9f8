PYTHON ?= python3
BIN := .venv/bin
# The demo runs in this folder, unless that holds a study: then it runs in demo/.
DEMO := $(if $(wildcard .mrmend-study.json),demo,.)

# For `make conda` and `make slurm`, which share their environments. SETTINGS are added to --config.
CONDA := --conda-prefix $(abspath .snakemake/conda)

.PHONY: demo test lint format bench conda slurm

demo: .venv/installed
	@mkdir -p $(DEMO)
	$(BIN)/snakemake --directory $(DEMO) --quiet rules
	@echo "The figures are in $(abspath $(DEMO)/results): start with repairs.pdf and figure7.pdf."

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup

# BENCH passes options, such as real scans: see docs/performance.md.
bench: .venv/bench
	$(BIN)/python -m benchmarks.speed $(BENCH)

conda: .venv/installed
	@mkdir -p demo/conda
	$(BIN)/snakemake --directory demo/conda --cores 8 --use-conda $(CONDA) --config device=cpu $(SETTINGS)

slurm: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" tests/slurm/run.sh demo/slurm $(CONDA) --config $(SETTINGS)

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

# TORCH, such as torch==2.10.0, picks a build of PyTorch other than pip's newest.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "mrmend needs Python 3.14 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile $(TORCH) --editable ".[test,lint]"
	@# As pip would, but on all cores. Some packages hold files that are not valid Python.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/mriqc mriqc==24.0.2
	@touch $@

.venv/bench: .venv/installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/torchio2 torchio==2.0.0a2 loguru torch-interpol
	@touch $@
