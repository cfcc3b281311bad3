VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN = $(VENV)/bin
# The tests run side by side, one to a core.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/ldamp-evaluate --operator=cdp --rates=0.1 --size=256 --figure=demo.png
	@echo "The pictures are in demo.png."

test: lint
	$(ONE_THREAD) $(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: setup.cfg .python-version
	@if $(PYTHON) -c '' 2>/dev/null; then $(PYTHON) -m venv --clear $(VENV); \
	elif command -v uv >/dev/null; then uv venv --clear --seed --python $(VERSION) $(VENV); \
	else echo "error: install Python $(VERSION), or uv, which will fetch it" >&2; exit 1; fi
	$(BIN)/python -m pip install --editable ".[dev,serving]"
	touch $@
