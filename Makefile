PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEER := .venv-rejax

.PHONY: demo test lint bench results

demo: $(VENV)/installed
	$(BIN)/jaxrl train ppo CartPole-v1 --seeds 8

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/installed $(PEER)/installed
	$(BIN)/python benchmarks/same_work.py $(PEER)/bin/python
	$(BIN)/python benchmarks/overheads.py

results: $(VENV)/installed
	$(BIN)/python benchmarks/returns.py
	$(BIN)/python benchmarks/defaults.py
	$(BIN)/python benchmarks/every_environment.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# The peer gets the same jax, flax, optax and gymnax as we do.
$(PEER)/installed: $(VENV)/installed
	$(BIN)/python -m venv $(PEER)
	$(PEER)/bin/pip install -q rejax $$($(BIN)/pip freeze | grep -E '^(jax|jaxlib|flax|optax|gymnax)==')
	touch $@
