# make search [GAME=DIR] [CONFIG=FILE] [ARGS="--budget 120"] | make test | make lint | make ui | make bench
# Each does its own set-up, in .venv.

PYTHON ?= python3
VENV ?= .venv
CONFIG ?= configs/fighter.yaml
TORCH := torch==2.13.0

BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
GAME_OPTION := $(if $(GAME),--game "$(patsubst ~/%,$(HOME)/%,$(GAME))")

.PHONY: search test lint ui bench

search: $(VENV)/.installed
	@$(BIN)/catneuro search "$(CONFIG)" $(GAME_OPTION) $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ui: $(VENV)/.installed
	@$(BIN)/catneuro ui $(ARGS)

bench: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/simulator.py $(GAME_OPTION)
	$(BIN)/python benchmarks/evaluator.py
	$(BIN)/python benchmarks/reports.py

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("CATNeuro needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
