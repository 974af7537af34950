# make setup | test | demo. Each installs what it needs, inside this folder.
PYTHON ?= python3
VENV := .venv/installed

# Use the ROS 2 that is sourced; without one, get it from wheels.
ifdef ROS_DISTRO
ROS_VENV := $(VENV)
ROS_PYTHON := .venv/bin/python
# A sourced ROS 2 leans on Python packages of the system.
VENV_FLAGS := --system-site-packages
else
ROS_VENV := .venv-ros/installed
ROS_PYTHON := .venv-ros/bin/python
endif

.PHONY: setup ros lint test clean

setup: $(VENV)
ros: $(ROS_VENV)

$(VENV): setup.py requirements.txt scripts/requirements-dev.txt
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	.venv/bin/python -m pip install --quiet -r scripts/requirements-dev.txt --editable '.[mavlink,sam2]'
	touch $@

.venv-ros/installed: scripts/requirements-ros.txt | $(VENV)
	scripts/ros-from-wheels .venv .venv-ros
	touch $@

lint: $(VENV)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

# make test ARGS='test/ros -k follow' runs a part.
test: lint $(ROS_VENV)
	scripts/isolated $(ROS_PYTHON) -m pytest $(ARGS)

clean:
	rm -rf .venv .venv-ros build
