PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install -q --no-compile
PEERS := rejax sb3 sbx
# Where there is an NVIDIA GPU, every JAX side gets it.
ACCELERATOR ?= $(if $(shell command -v nvidia-smi),jax[cuda13])

.PHONY: demo test test-all lint notebooks bench gpu results long-results claims

demo: $(VENV)/installed
	$(BIN)/jaxrl train ppo CartPole-v1 --seeds 8

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 -m "not thorough"

test-all: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Each gets an empty compile cache, as a reader's first run does.
notebooks: $(VENV)/installed
	$(INSTALL) -e '.[notebooks]'
	set -e; for notebook in notebooks/*.ipynb; do \
		cache=$$(mktemp -d); began=$$(date +%s); \
		JAX_COMPILATION_CACHE_DIR=$$cache PATH="$(abspath $(BIN)):$$PATH" jupyter execute --inplace \
			--JupyterApp.log_level=WARN --NotebookClient.record_timing=False $$notebook; \
		echo "$$notebook: $$(($$(date +%s) - began)) s"; rm -r $$cache; \
	done

bench: $(VENV)/installed-dev $(PEERS:%=.venv-%/installed)
	$(if $(ACCELERATOR),$(BIN)/pip install -q '$(ACCELERATOR)')
	$(BIN)/python benchmarks/bench.py $(PEERS:%=.venv-%/bin/python)
	$(BIN)/python benchmarks/folder_cost.py

gpu: $(VENV)/installed .venv-rejax/installed
	$(if $(ACCELERATOR),$(BIN)/pip install -q '$(ACCELERATOR)')
	$(BIN)/python benchmarks/gpu.py .venv-rejax/bin/python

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
	$(INSTALL) -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(INSTALL) -e '.[dev]'
	touch $@

# A peer gets the versions that we have of these packages.
same = $$($(BIN)/pip freeze | grep -E '^($1)==')
NEEDS_rejax = rejax $(call same,jax|jaxlib|flax|optax|gymnax) $(ACCELERATOR)
NEEDS_sb3 = torch==2.13.0 stable-baselines3 sb3-contrib imageio $(call same,gymnasium|mujoco)
NEEDS_sbx = torch==2.13.0 sbx-rl imageio $(call same,jax|jaxlib|gymnasium|mujoco) $(ACCELERATOR)

.venv-%/installed: $(VENV)/installed-dev
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install -q $(NEEDS_$*)
	touch $@
