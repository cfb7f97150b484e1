ROOT := $(abspath ../..)
# To test another Python: make deps PYTHON=python3.10 VENV=DIR, and give the tests -args -python DIR/bin/python.
PYTHON ?= python3
VENV ?= $(ROOT)/.tools/python
BIN := $(VENV)/bin

.NOTPARALLEL:
.PHONY: deps lint-deps generate lint test-install

# What the tests in e2e/ need.
deps: $(VENV)/has-test

lint-deps: $(VENV)/has-lint

generate: lint-deps
	$(BIN)/python generate.py

lint: lint-deps
	cd $(ROOT) && $(BIN)/ruff check && $(BIN)/ruff format --check
	$(BIN)/mypy src examples generate.py $(shell find $(ROOT)/cmd -name '*.py')
	$(BIN)/python generate.py --check

# This one uses the package registry.
test-install: deps
	@command -v git >/dev/null || $(ROOT)/scripts/install-packages git
	$(BIN)/python -B -m pytest tests/install

$(VENV)/has-%: requirements-%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --requirement $< --editable .
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(ROOT)/scripts/install-packages python3-venv
	$(PYTHON) -m venv $(VENV)
