PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
# uv compiles no bytecode by default, and without it importing torch takes twice as long.
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt

.PHONY: run test install install-dev lint references lock benchmark

run: install
	@echo "Starting unshade. Ctrl-C stops it."
	@exec $(BIN)/unshade serve

# Two processes of one thread each. Each runs whole directories, so that fixtures are shared.
test: install-dev
	@echo "Running the tests"
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup $(PYTEST_OPTIONS)

install: .venv/installed

install-dev: .venv/installed-dev

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python docs/generate_references.py --check

references: install-dev
	$(BIN)/python docs/generate_references.py

# Keeps the existing pins. `make lock LOCK_OPTIONS=--upgrade` takes the latest releases.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --all-extras --group dev pyproject.toml \
		--custom-compile-command "make lock" --output-file constraints.txt $(LOCK_OPTIONS)

benchmark: install-dev
	$(BIN)/python -m benchmarks.speed $(PHOTO)

.tools/bin/uv:
	@echo "Installing uv into .tools"
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --constraint constraints.txt uv

# A .venv of another Python version is replaced. uv downloads Python if it is missing.
.venv/installed: pyproject.toml constraints.txt .python-version | $(UV)
	@echo "Installing unshade into .venv (a few minutes the first time)"
	@$(BIN)/python --version 2>/dev/null | grep -qF "Python $$(cat .python-version)." \
		|| $(UV) venv --quiet --clear .venv
	$(INSTALL) --editable ".[exr,raw]"
	@touch $@

.venv/installed-dev: .venv/installed
	@echo "Installing the test tools and the other extras"
	$(INSTALL) --editable ".[exr,heic,raw,train]" --group dev
	@touch $@
