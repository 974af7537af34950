# make setup | test | demo. Each installs what it needs, inside this folder.
PYTHON ?= python3
VENV := .venv/installed

# Use the ROS 2 that is sourced; without one, get it from wheels.
ifdef ROS_DISTRO
ROS_VENV := .venv/installed-for-ros
ROS_PYTHON := .venv/bin/python
DEMO_NEEDS := workspace
DEMO_SETUP := . build/demo/install/local_setup.sh &&
else
ROS_VENV := .venv-ros/installed
ROS_PYTHON := .venv-ros/bin/python
DEMO_NEEDS := $(ROS_VENV)
endif

.PHONY: setup ros workspace lint test demo clean

setup: $(VENV)
ros: $(ROS_VENV)

$(VENV): setup.py requirements.txt scripts/requirements-dev.txt scripts/requirements-test.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -r scripts/requirements-dev.txt --editable '.[mavlink,sam2]'
	touch $@

.venv-ros/installed: scripts/requirements-ros.txt | $(VENV)
	scripts/ros-from-wheels .venv .venv-ros
	touch $@

# What a sourced ROS 2 expects of the system's Python, which the venv does not see.
.venv/installed-for-ros: $(VENV)
	.venv/bin/python -m pip install --quiet colcon-core colcon-output colcon-ros lark osrf-pycommon psutil
	touch $@

# `python -m colcon`, because the nodes get the Python that ran colcon.
workspace: $(ROS_VENV)
	.venv/bin/python -m colcon --log-base build/demo/log build --paths . \
		--build-base build/demo/build --install-base build/demo/install

# mypy is kept from a sourced ROS 2, whose types differ from distro to distro.
lint: $(VENV)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	env -u PYTHONPATH .venv/bin/mypy

# make test ARGS='test/ros -k follow' runs a part. ROS 2's own pytest plugins need an older pytest.
test: lint $(ROS_VENV)
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 scripts/isolated $(ROS_PYTHON) -m pytest $(ARGS)

# make demo VIDEO=clip.mp4 BOX=X,Y,W,H [TRACKER=NAME] [OUT=FILE] takes your own footage.
# The values travel in the environment, so that a file's name is never read as shell code.
unexport VIDEO BOX TRACKER OUT
export DEMO_VIDEO = $(value VIDEO)
export DEMO_BOX = $(value BOX)
export DEMO_TRACKER = $(or $(value TRACKER),auto)
export DEMO_OUT = $(or $(value OUT),demo.mp4)
demo: $(DEMO_NEEDS)
	$(DEMO_SETUP) scripts/isolated $(ROS_PYTHON) -m tracker_ros.ros.demo \
		--video="$$DEMO_VIDEO" --box="$$DEMO_BOX" --tracker="$$DEMO_TRACKER" --out="$$DEMO_OUT"

clean:
	rm -rf .venv .venv-ros build
