PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test lint servers chaos bench bench-setup pins

# Score the example reviews, on SQLite in a home of their own.
run: .venv/.installed
	SIFTWELL_HOME=.demo SIFTWELL_DATABASE_URL= $(BIN)/siftwell score examples/reviews.csv

# Two processes of one thread each: PyTorch's threads crawl when they have to share a core.
test: servers lint
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: .venv/.installed-dev
	@sh .ci/get-servers
	@sh .ci/get-chromium
	@sh .ci/get-kubernetes

# 200 random faults over 1,000,000 rows.
chaos: servers
	$(BIN)/python -m benchmarks.service.chaos

# Speed beside accuracy, with every peer. DATA is a folder of the public sets.
bench: bench-setup
	@test -n "$(DATA)" || { echo "Name the folder of public sets: make bench DATA=FOLDER" >&2; exit 1; }
	$(BIN)/python -m benchmarks.speed.headline "$(DATA)" --chart build/speed.svg

bench-setup: .venv/.installed-bench

# Pin the newest versions that pyproject.toml allows, keeping torch and the Triton that its GPU builds pin. Then run `make test`.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet $$(grep -E '^(torch|triton)==' constraints.txt) -e '.[dev,bench]'
	{ grep '^#' constraints.txt; build/pins/bin/python -m pip freeze --all --exclude-editable \
		--exclude pip | sed 's/+.*//'; } > build/constraints.txt
	mv build/constraints.txt constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Siftwell needs Python 3.11 or later: try make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Siftwell and its dependencies into .venv"
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Siftwell and its $* tools into .venv"
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/.installed
