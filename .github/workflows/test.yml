# This workflow has never run on GitHub; docs/deployment.md says what has been run.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # the runners have no GPU

jobs:
  colcon:
    name: colcon test on ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    env:
      ROS_DISTRO: ${{ matrix.distro }}
    steps:
      - uses: actions/checkout@v5
      - name: Build the workspace
        run: docker build --target test --build-arg ROS_DISTRO --build-arg PIP_EXTRA_INDEX_URL --tag tests .
      - name: Test, with no network but loopback
        run: >-
          docker run --rm --network none --shm-size 4g --env TRACKER_ROS_ISOLATED=1 tests
          python -m colcon test --return-code-on-test-failure --event-handlers console_direct+
      - name: Build and start the vehicle's image
        run: |
          docker build --build-arg ROS_DISTRO --build-arg PIP_EXTRA_INDEX_URL --tag tracker_ros .
          docker run --rm --network none tracker_ros ros2 run tracker_ros tracker-ros bench --frames 20

  python:
    name: Python ${{ matrix.python }} without ROS
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - python: "3.10" # with Humble's OpenCV, and the oldest torch that has every feature
            pins: numpy==1.* opencv-contrib-python-headless==4.5.4.60 torch==2.6.0
          - python: "3.12" # with the newest of everything
            pins: ""
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -r scripts/requirements-test.txt '.[mavlink,sam2]' ${{ matrix.pins }}
      - run: python -m pytest

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint
