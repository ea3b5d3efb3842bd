PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEER := .venv-rejax

.PHONY: demo test lint bench results long-results claims

demo: $(VENV)/installed
	$(BIN)/jaxrl train ppo CartPole-v1 --seeds 8

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/installed-dev $(PEER)/installed .venv-stable-baselines3/installed .venv-sbx-rl/installed
	$(BIN)/python benchmarks/same_work.py $(PEER)/bin/python
	$(BIN)/python benchmarks/real_work.py .venv-stable-baselines3/bin/python .venv-sbx-rl/bin/python
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/folder_cost.py

results: $(VENV)/installed
	$(BIN)/python benchmarks/returns.py
	$(BIN)/python benchmarks/defaults.py
	$(BIN)/python benchmarks/every_environment.py

long-results: $(VENV)/installed-dev
	$(BIN)/python benchmarks/long_returns.py & $(BIN)/python benchmarks/long_returns.py && wait $$!
	$(BIN)/python benchmarks/atari.py

claims: $(VENV)/installed
	$(BIN)/python benchmarks/kills.py
	$(BIN)/python benchmarks/coverage.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e '.[dev]'
	touch $@

# The peer gets the same jax, flax, optax and gymnax as we do.
$(PEER)/installed: $(VENV)/installed
	$(BIN)/python -m venv $(PEER)
	$(PEER)/bin/pip install -q rejax $$($(BIN)/pip freeze | grep -E '^(jax|jaxlib|flax|optax|gymnax)==')
	touch $@

.venv-stable-baselines3/installed .venv-sbx-rl/installed: .venv-%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q torch==2.13.0 'gymnasium[mujoco]' $*
	touch $@
