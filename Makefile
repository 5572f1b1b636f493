PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(CURDIR)/.tools
# The tests start thousands of short processes, which would otherwise each compile the same modules.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-real test-changed tools crash-matrix bench picture lint

demo: .venv/.runtime
	$(BIN)/ralph demo

IN_MEMORY = $(shell .ci/memory-folder)
PYTEST = $(IN_MEMORY) $(BIN)/pytest --dist worksteal -o tmp_path_retention_policy=failed
# One more than there are cores, because some tests wait for a server's timer or a time-out.
WORKERS = $(shell expr $$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 1)

test: .venv/.dev
	$(PYTEST) -n $(WORKERS) --ignore tests/real

# The unit tests that tests/conftest.py does not mark as slow.
test-fast: .venv/.dev
	$(PYTEST) -n auto -m "not slow" tests/unit

# The tests that need third-party programs, which this installs: all of them, or those of `GROUP="agents server"`.
test-real: .venv/.dev
	$(BIN)/python .ci/real_tests.py $(GROUP)

# The same, without the groups whose files are as they were when `make test-real` last passed.
test-changed: .venv/.dev
	$(BIN)/python .ci/real_tests.py --changed

# Each script installs its programs under .tools/, and does nothing if they are there.
tools: .venv/.dev
	for script in .ci/tools/*.sh; do bash "$$script" "$(TOOLS)" || exit 1; done

# Every case of tests/scenarios/test_crash_matrix*.py, of which `make test` runs a sample.
crash-matrix: .venv/.dev
	CRASH_MATRIX=all $(PYTEST) -n auto tests/scenarios/test_crash_matrix*.py

bench: .venv/.dev
	$(BIN)/python -m bench
	$(BIN)/python bench/webhooks.py

picture: .venv/.dev
	$(BIN)/python docs/picture/render.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv takes seconds where pip takes half a minute, but only pip knows of a mirror that is set in pip.conf.
install = $(BIN)/uv pip install --quiet --python .venv --editable $(1) || $(BIN)/pip install --quiet --editable $(1)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.runtime: pyproject.toml | $(BIN)/uv
	$(call install,.)
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(call install,'.[dev]')
	touch $@ .venv/.runtime
