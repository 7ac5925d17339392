# make search [GAME=DIR] [CONFIG=FILE] [ARGS="--budget 120"] | make test | make lint | make ui | make bench[-PART]
# Each does its own set-up, in .venv. docs/installing.md says what that downloads.

PYTHON ?= python3
VENV ?= .venv
CONFIG ?= configs/fighter.yaml
DEVICE ?= cpu

BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
GAME_OPTION = $(if $(GAME),--game "$(patsubst ~/%,$(HOME)/%,$(GAME))")
BENCH := $(BIN)/python benchmarks
BENCHES := $(addprefix bench-,speed runs scaling fighter tables text signals devices sampler compare catgame automata)
RESULTS := runs/bench-$(shell $(PYTHON) -c "import time; print(time.strftime('%Y%m%d-%H%M%S'))")

.PHONY: search test lint ui bench $(BENCHES)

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

# Every published figure, in some hours on a quiet machine. Each part can be made alone.
bench: $(BENCHES)

$(BENCHES): GAME ?= $(FIGHTINGICE_HOME)
$(BENCHES): $(VENV)/.installed-bench

bench-speed:
	$(BENCH)/simulator.py $(GAME_OPTION)
	$(BENCH)/evaluator.py
	$(BENCH)/convolution.py
	$(BENCH)/reading.py speed
	$(BENCH)/reading.py limits
	$(BENCH)/predict.py
	$(BENCH)/reports.py
	$(BENCH)/commands.py

bench-runs:
	$(BENCH)/kills.py
	$(BENCH)/kills.py --interrupts 4
	$(if $(TABLE),$(BENCH)/saving.py "$(abspath $(TABLE))" --target "$(TARGET)" --budget 60,@echo 'Name a table with TABLE=FILE TARGET=COLUMN')
	$(BENCH)/saving.py t.csv --target y --generations 200 --workers 1
	$(BENCH)/saving.py fighter.yaml --generations 200 --workers 1

bench-scaling:
	$(BENCH)/evaluator.py --device $(DEVICE)
	unshare -rn sh -c 'ip link set lo up && $(BENCH)/scaling.py'

bench-fighter:
	$(BENCH)/fighter.py $(RESULTS) $(GAME_OPTION)
	$(BENCH)/learner.py $(GAME_OPTION) --model $(RESULTS)/zen/model.onnx --recipe $(RESULTS)/recipe.onnx
	$(BENCH)/generation.py -- fighter --table $(RESULTS)/zen/table.parquet
	$(BENCH)/size.py $(RESULTS)/zen/table.parquet
	$(BIN)/catneuro exploit $(RESULTS)/zen/model.onnx --budget 30

bench-tables:
	$(BENCH)/table_scale.py --rows 10000 --columns 12 --budget 20
	$(BENCH)/table_scale.py --rows 1000000 --columns 50 --budget 30
	$(if $(TABLES),mkdir -p runs && $(BENCH)/tables.py $(RESULTS).jsonl $(TABLES),@echo 'Name the tables to compare on with TABLES="FILE..."')

bench-text:
	$(if $(TEXTS),$(BENCH)/text.py $(TEXTS),@echo 'Name the tables of messages with TEXTS="FILE..."')

bench-signals:
	$(if $(SIGNALS),$(BENCH)/signals.py "$(SIGNALS)" --sets words:2000 words:10000 har:2000:60000 mnist:2000 cricket:10000,@echo 'Name the folder of data sets with SIGNALS=FOLDER')

bench-devices:
	$(if $(SIGNALS),$(BENCH)/device.py "$(SIGNALS)"/*.npz,@echo 'Name the folder of data sets with SIGNALS=FOLDER')
	$(if $(TABLES),$(BENCH)/small_tables.py $(TABLES),@echo 'Name the tables with TABLES="FILE..."')

bench-sampler:
	$(BENCH)/sampler.py tpe gp hypervolume times ablation

COMPARE := $(BIN)/catneuro compare --runs 8 --trainings 96 --no-inheritance
bench-compare:
	$(BIN)/catneuro learn $(GAME_OPTION) --out $(RESULTS).parquet
	$(COMPARE) benchmarks/comparison.yaml --table $(RESULTS).parquet --distribution stag-hunt --rounds 2
	$(BENCH)/lineage.py benchmarks/comparison.yaml $(RESULTS).parquet
	$(if $(LETTER),$(COMPARE) "$(LETTER)" --target letter --config benchmarks/comparison_table.yaml --variant benchmarks/unscreened.yaml,@echo 'Name the letter table with LETTER=FILE')

bench-catgame:
	$(BENCH)/optimize_functions.py
	$(BENCH)/optimize_changing.py
	$(BENCH)/optimize_changing.py --budget 1000
	$(BENCH)/optimize_changing.py --budget 20000 --runs 4
	$(BENCH)/optimize_changing.py --problem moving-peaks
	$(BIN)/catneuro cones --runs 200 --workers 1

bench-automata:
	$(BENCH)/automata_noise.py
	$(BENCH)/automata_scale.py
	$(BENCH)/truth_table_seeds.py
	$(foreach n,1 2 3 4 5 6,$(BIN)/catneuro truth-table --experiment $(n) &&) true

INSTALL = $(PYTHON) install.py --venv "$(VENV)" $(if $(CPU_INDEX),--cpu-index "$(CPU_INDEX)")

$(VENV)/.installed: pyproject.toml
	@$(INSTALL)
	@touch $@

$(VENV)/.installed-%: pyproject.toml
	@$(INSTALL) --extra $*
	@touch $@ $(VENV)/.installed
