"""The main function of every node."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from tracker_ros.errors import InputError

EXIT_DEADLINE_S = 1.5  # a thread that is deep in a network cannot be interrupted, and is left behind after this


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Make a timer that runs on while sim time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run(make_node: Callable[[], Node]) -> None:
    """Spin a node until SIGINT, SIGTERM or a callback's SystemExit. An InputError ends it with a message and status 1.

    The node can still publish in `destroy_node`, which rclpy's own signal handlers would not allow.
    """
    node, stopping = None, False

    def on_signal(*_: object) -> None:
        nonlocal stopping
        if not stopping:  # under `ros2 launch`, Ctrl-C arrives twice
            stopping = True
            deadline = threading.Timer(EXIT_DEADLINE_S, os._exit, [0])
            deadline.daemon = True
            deadline.start()
            if node is None:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGINT, on_signal)
        signal.signal(signal.SIGTERM, on_signal)
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:  # ROS's own logging has not started
            raise SystemExit(f"bad ROS arguments or parameter file: {' '.join(str(error).split())}") from None
        try:
            node = make_node()
            steady_timer(node, 0.25, lambda: None)  # Python handles a signal only once the executor wakes
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while not stopping:
                executor.spin_once()
        except InputError as error:
            (node.get_logger() if node else get_logger("tracker_ros")).fatal(str(error))
            raise SystemExit(1) from None
        finally:
            if node:
                node.destroy_node()
            rclpy.try_shutdown()
