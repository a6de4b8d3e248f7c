PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export AWS_EC2_METADATA_DISABLED := true
export CDK_DISABLE_CLI_TELEMETRY := true

.PHONY: setup demo test test-live test-offline test-long chaos matrix bench rehearse lint synth lock chromium

setup: .venv/.python .venv/.node

demo: .venv/.python
	$(BIN)/mwaa-cutover demo

# The live tests mostly wait for ticks, so the others run beside them.
test: setup chromium
	$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync=target test-live test-offline

test-live: .venv/.python
	$(BIN)/pytest tests/live

test-offline: setup
	nice -n 19 $(BIN)/pytest --ignore=tests/live -p no:cacheprovider

# For the report's browser tests, which are skipped without it.
chromium:
	-@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium fonts-liberation >/dev/null; \
	fi

test-long: setup
	$(BIN)/pytest -m long -k 'not test_every_kill' --ignore=tests/simulation --ignore=tests/live/test_versions.py --ignore=tests/preflight

chaos: .venv/.python
	$(BIN)/pytest -m long -s tests/simulation tests/live/test_chaos.py

matrix: .venv/.python
	$(BIN)/pytest -m long tests/live/test_versions.py tests/preflight

bench: .venv/.python
	$(BIN)/python -m tests.bench $(ARGS)
	$(BIN)/python scripts/bench_check.py

rehearse: setup
	$(BIN)/python -m tests.rehearsal $(ARGS)

lint: .venv/.python
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

synth: setup
	$(BIN)/cdk synth --quiet

lock: .venv/.python
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.15 \
		--no-header --no-annotate --quiet -o requirements.lock

.venv/.python: pyproject.toml requirements.lock
	$(PYTHON) -c 'import sys; sys.exit("Python 3.15 or later is needed: make PYTHON=python3.15" if sys.version_info < (3, 15) else 0)'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

.venv/.node: .venv/.python package-lock.json
	$(BIN)/python scripts/setup_node.py
	$(BIN)/npm ci --silent
	ln -sf ../../node_modules/.bin/cdk $(BIN)/cdk
	touch $@
