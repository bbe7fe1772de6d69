PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint

demo: .venv/installed
	@run=demo-$$(date +%m%d-%H%M%S); \
	evolve run experiments/tasks/digits --name $$run --executions 120 && echo && evolve lineage $$run

# Three processes keep two cores busy while some tests wait. Idle BLAS threads spin, and would take time from them.
test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 pytest -n 3 --dist loadgroup --no-loadscope-reorder

lint: .venv/installed-dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# Compiling every module would double the time, so each is cached when first imported. A sandbox cannot do that.
unexport PYTHONDONTWRITEBYTECODE
with_pip = $(BIN)/pip install --quiet --no-compile --editable $(1)
# uv takes a third of pip's time. It does not read a user's pip settings, so only CI tries it.
with_uv = $(BIN)/pip install --quiet uv && $(BIN)/uv pip install --quiet --no-cache --python $(BIN)/python --editable $(1)
install = ($(if $(CI),$(with_uv) ||) $(with_pip)) && $(BIN)/python -c 'import sklearn.datasets' \
	&& $(BIN)/python -m compileall -q evaluators/sandbox

.venv/installed: setup.cfg | .venv/bin/pip
	$(call install,.)
	@touch $@

.venv/installed-dev: setup.cfg | .venv/bin/pip
	$(call install,'.[dev]')
	@touch $@ .venv/installed
