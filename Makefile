PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(CURDIR)/.tools
# The tests start thousands of short processes, which would otherwise each compile the same modules.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-real tools crash-matrix bench picture lint

demo: .venv/.runtime
	$(BIN)/ralph demo

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal --ignore tests/real

# The unit tests that start no `ralph` process and no server, without the slowest.
test-fast: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal -m "not slow" tests/unit

# The tests that need third-party programs. They fail, rather than skip, if one is missing.
ISOLATED := tests/real/test_agents.py tests/real/test_agent_images.py tests/real/test_workflows_under_act.py tests/real/confinement
test-real: tools
	.ci/loopback-only $(BIN)/pytest -n 2 --dist worksteal $(ISOLATED)
	$(BIN)/pytest -n 2 --dist worksteal tests/real $(addprefix --ignore ,$(ISOLATED))

# Each script installs its programs under .tools/, and does nothing if they are there.
tools: .venv/.dev
	for script in .ci/tools/*.sh; do bash "$$script" "$(TOOLS)" || exit 1; done

# Every case of tests/scenarios/test_crash_matrix*.py, of which `make test` runs a sample.
crash-matrix: .venv/.dev
	CRASH_MATRIX=all $(BIN)/pytest -n auto tests/scenarios/test_crash_matrix*.py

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
