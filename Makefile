# `make demo` and `make test` need only python3 and make.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := PYTHONWARNINGS=ignore $(BIN)/pip install --quiet
# A sourced ROS brings pytest plugins that do not suit every pytest, so only ours are loaded.
PYTEST := $(BIN)/python -m pytest --disable-plugin-autoload -p xdist -p pytest_cov -n 2

# A sourced ROS 2 lends its rclpy. Without one, PyPI has builds for x86-64 Linux.
ifneq ($(ROS_DISTRO),)
  VENV_OPTIONS := --system-site-packages
  # The distro's compiled message packages are tied to its numpy's major version.
  PINS := $(shell $(PYTHON) -c "import numpy; print('\"numpy<2\"' * (numpy.__version__ < '2'))")
else ifeq ($(shell uname -sm),Linux x86_64)
  ROS_EXTRA := ros
endif

# One set-up for each ROS, so that PyPI's rclpy never lies over a sourced one.
READY := .venv/ready-$(or $(ROS_DISTRO),no-distro)

.PHONY: demo test quick lint setup benchmark

demo: $(READY)
	@if $(BIN)/python -c 'import rclpy' 2>/dev/null; then \
	  $(BIN)/rm-learning graph jirp_vehicle $(ARGS); \
	else \
	  echo 'There is no rclpy for this machine, so the demo trains in-process, without ROS.'; \
	  $(BIN)/rm-learning train vehicle $(ARGS); \
	fi

test: $(READY)-dev
	$(PYTEST) $(ARGS)

quick: $(READY)-dev
	$(PYTEST) -m 'not (ros or deep or slow)' $(ARGS)

# mypy can check the deep learners only where torch is installed.
lint: $(READY)-dev
	$(BIN)/python -m ruff check
	$(BIN)/python -m ruff format --check
	$(BIN)/python -c 'import sb3_contrib' 2>/dev/null || echo 'For mypy, add the deep extra.'
	$(BIN)/python -m mypy

benchmark: $(READY)-dev
	$(INSTALL) -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ARGS)

setup: $(READY)-dev

$(READY): setup.py
	$(PYTHON) -m venv $(VENV_OPTIONS) $(if $(filter-out $(READY)%,$(wildcard .venv/ready-*)),--clear) .venv
	touch .venv/COLCON_IGNORE
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable . $(PINS)
	$(if $(ROS_EXTRA),$(INSTALL) --editable '.[ros]' || echo 'Going on without ROS.')
	$(BIN)/rm-learning doctor
	touch $@

$(READY)-dev: $(READY)
	$(INSTALL) --editable '.[dev,cluster]' $(PINS)
	touch $@
