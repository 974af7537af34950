"""Real node processes, and a node in the test's own process to talk to them."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import rclpy
import yaml
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 60  # only a failing test waits this long
_numbers = count()


class Process:
    """`python -m MODULE` as a ROS node. Leaving the `with` block ends it."""

    def __init__(self, module, namespace="", parameters=None, remap=None, env=None, prefix=()):
        self._folder = tempfile.TemporaryDirectory()
        self._log, file = Path(self._folder.name, "log"), Path(self._folder.name, "parameters.yaml")
        command = [*prefix, sys.executable, "-m", module, "--ros-args", "-r", f"__ns:=/{namespace.strip('/')}"]
        if parameters:
            file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
            command += ["--params-file", str(file)]
        for name, target in (remap or {}).items():
            command += ["-r", f"{name}:={target}"]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "ROS_LOG_DIR": self._folder.name, **(env or {})}
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(command, stdout=log, stderr=log, cwd=ROOT, env=env)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def alive(self):
        return self.popen.poll() is None

    def stop(self, how=signal.SIGINT):
        """Signal the process, and return its exit status."""
        self.popen.send_signal(how)
        try:
            return self.popen.wait(10)
        finally:
            self.popen.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            print(self.log, file=sys.stderr)  # pytest shows it on a failure
            self._folder.cleanup()


class Probe:
    """The test's own node. It has no thread: callbacks run inside `wait` and `spin`."""

    def __init__(self, namespace="", domain=None):
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, domain_id=domain)
        name = f"probe_{os.getpid()}_{next(_numbers)}"
        self.node = rclpy.create_node(
            name, namespace=namespace, context=self._context, start_parameter_services=False, enable_rosout=False
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._clients = {}

    def wait(self, condition, what="the condition", timeout_s=TIMEOUT_S):
        """Spin until `condition()` is true, and return its value."""
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout_s} s for {what}")
            self._executor.spin_once(0.05)
        return value

    def spin(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def listen(self, kind, topic, qos=100):
        """Return a list to which the topic's messages are added."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def publisher(self, kind, topic, qos=10):
        """Return a publisher once it has a subscriber."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait(publisher.get_subscription_count, f"a subscriber to {topic}")
        return publisher

    def call(self, kind, service, request=None):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        self.wait(self._clients[service].service_is_ready, service)
        future = self._clients[service].call_async(request or kind.Request())
        self.wait(future.done, f"the answer of {service}")
        return future.result()

    def set_parameters(self, node, **values):
        """Set parameters of another node all at once, and return the SetParametersResult."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", request).result

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)
