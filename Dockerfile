# tracker_ros on ROS 2 Jazzy. This image has never been built; docs/deployment.md says what has been run.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base AS workspace
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /ws

COPY package.xml src/tracker_ros/
# hadolint ignore=DL3008
RUN export DEBIAN_FRONTEND=noninteractive && apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*

# As in docs/install.md, which gives the reasons. An index of PyTorch's CPU builds saves several GB.
ARG PIP_EXTRA_INDEX_URL
ENV PATH=/ws/venv/bin:$PATH
COPY requirements.txt src/tracker_ros/
RUN /usr/bin/python3 -m venv --system-site-packages venv && touch venv/COLCON_IGNORE \
    && python -m pip list --format=freeze | sed -nE 's/^(numpy==[0-9]+).*/\1.*/p' > venv/keep.txt \
    && python -m pip install --no-cache-dir -c venv/keep.txt -r src/tracker_ros/requirements.txt \
        'setuptools<80' 'packaging>=24.2' 'pymavlink>=2.4.40' 'pyserial>=3.5'

COPY . src/tracker_ros/
RUN . "/opt/ros/$ROS_DISTRO/setup.bash" && python -m colcon build --packages-select tracker_ros
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]


FROM workspace AS test
ARG PIP_EXTRA_INDEX_URL
RUN python -m pip install --no-cache-dir -c venv/keep.txt -r src/tracker_ros/scripts/requirements-test.txt \
    'setuptools<80' 'transformers>=5'
# ROS 2's own pytest plugins need an older pytest.
ENV PYTEST_DISABLE_PLUGIN_AUTOLOAD=1


FROM workspace
# Any user may run it: Fast DDS shares memory only between processes of the same one. PyTorch wants a user name.
ENV HOME=/tmp USER=tracker TRACKER_ROS_CACHE=/ws/cache
# Exports the default tracker now, so that no start has to.
RUN . install/setup.bash && ros2 run tracker_ros tracker-ros bench --frames 5 --no-eager \
    && chmod -R a+rwX "$TRACKER_ROS_CACHE" && find /tmp -mindepth 1 -delete
USER 1000
CMD ["ros2", "launch", "tracker_ros", "uav.launch.py"]
