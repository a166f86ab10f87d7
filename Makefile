PYTHON ?= python3
TORCH ?= torch==2.13.0
LNT ?= $(CURDIR)/.benchmarks/lnt
BIN := .venv/bin
INSTALL := install --quiet --disable-pip-version-check '$(TORCH)' --editable '.[server,postgres,dev]'
# Tests look for ninja in the first, and for a Valgrind that tests/install-programs.sh fetched in the second.
export PATH := $(PATH):$(CURDIR)/$(BIN):$(CURDIR)/.venv/valgrind/bin

.PHONY: setup demo test programs test-slow soak bench lint reference format constraints

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip $(INSTALL) --constraint constraints.txt
	touch $@

# Pins what a new environment gets today. TORCH pins torch, which chooses its own CUDA packages on each platform.
constraints:
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/pip $(INSTALL)
	.venv-constraints/bin/pip list --format freeze --exclude-editable > .venv-constraints/installed.txt
	echo '# The versions that `make setup` installs. `make constraints` renews this file.' > constraints.txt
	awk '/^nvidia-ml-py==/ || !/^(pip|torch|triton|cuda-.*|nvidia-.*)==/' .venv-constraints/installed.txt >> constraints.txt
	rm -r .venv-constraints

demo: setup
	$(BIN)/paceline demo

# Tests start thousands of processes, and PYTHONDONTWRITEBYTECODE would have each compile the source again.
test:
	$(MAKE) --no-print-directory --jobs 2 lint programs
	$(BIN)/python -m compileall -q core report worker app migrations
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

programs:
	tests/install-programs.sh

test-slow: setup
	tests/install-programs.sh --slow
	$(BIN)/python -m pytest -m slow

soak: setup programs
	$(BIN)/python -m pytest -m soak --durations 0 tests/faults

bench: setup $(LNT)/bin/gunicorn
	$(BIN)/python -m benchmarks.peers --lnt $(LNT) $(BENCH_OPTIONS)

# LNT needs old releases of libraries that Paceline uses too, so it has an environment of its own.
$(LNT)/bin/gunicorn:
	$(PYTHON) -m venv $(LNT)
	$(LNT)/bin/pip install --quiet --disable-pip-version-check llvm-lnt==0.4.21 gunicorn

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

reference: setup
	$(BIN)/python -m tests.promises.references

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
