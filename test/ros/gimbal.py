"""A virtual gimbal: it pans a window over a larger clip as commanded, and sends the window late."""

import math
import time
from collections import deque
from contextlib import ExitStack

import cv2
import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Header
from std_srvs.srv import SetBool

from test.ros.harness import Process
from test.ros.rig import Rig
from tracker_ros.box import Box
from tracker_ros.ros.common.messages import detection_of, stamp_from_ns, stamp_ns

WINDOW = np.array([512, 288])  # fits default Fast DDS's shared memory
FOV_DEG = 32.0
FOCAL_PX = WINDOW[0] / 2 / math.tan(math.radians(FOV_DEG / 2))
DELAY_NS = 100_000_000
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STEP_NS = 20_000_000  # of sim time


class Gimbal:
    """Runs a tracker_node and a follow_node, and closes the loop around them.

    With `simulated`, it also runs their clock, and waits for both at each step: the outcome is then the same
    however loaded the machine is. Without, everything runs in real time on the nodes' defaults.
    """

    def __init__(self, namespace, simulated):
        self._simulated, self._exit = simulated, ExitStack()
        clock, remap = {"use_sim_time": simulated}, {"/clock": "clock"}
        pace = {"rate_hz": 200.0} if simulated else {}
        self.follower = self._exit.enter_context(Process("tracker_ros.ros.follow_node", namespace, clock | pace, remap))
        timing = {"search_budget_ms": 0.0} if simulated else {"threads": 0, "max_age_s": 0.25, "frame_timeout_s": 0.5}
        self.rig = self._exit.enter_context(
            Rig(namespace, {"horizontal_fov_deg": FOV_DEG} | clock | timing, remap=remap)
        )
        self.probe = self.rig.probe
        self.commands = self.probe.listen(TwistStamped, "follow/cmd_vel")
        self.enabled = self.probe.listen(Bool, "follow/enabled", LATCHED)
        self._clock = self.probe.node.create_publisher(Clock, "clock", 10)
        self.now_ns = self._due_ns = time.time_ns()
        self.centre, self._rates = np.zeros(2), np.zeros(2)  # of the window in the clip; px and px/s
        self._in_flight = deque()

    def __enter__(self):
        try:
            self.rig.connect()
        except BaseException:
            self._exit.close()
            raise
        return self

    def __exit__(self, *_):
        self._exit.close()

    def select(self, image, box):
        """Point at a box, and make it the target."""
        self.centre, self._rates = np.array(box.centre), np.zeros(2)
        self._step()
        self.play([image], 30)
        header = Header(stamp=stamp_from_ns(self.now_ns))
        self.run(0.12)  # until that image has been sent
        accepted = self.rig.status["accepted"]
        self.rig.boxes.publish(detection_of(Box.from_centre(*WINDOW / 2, box.w, box.h), header))
        self.hold(image, lambda: self.rig.status["accepted"] != accepted and self.rig.status["state"] == "tracking")

    def follow(self, image, box):
        self.select(image, box)
        self.hold(image, lambda: self.enable().success)
        self.hold(image, lambda: self.enabled and self.enabled[-1].data)

    def enable(self):
        return self.probe.call(SetBool, "follow/enable", SetBool.Request(data=True))

    def knock(self, image):
        """Push the gimbal aside, and return while it is turning back."""
        self.centre = self.centre + np.array([30, 0])
        self.play([image] * 6, 30)
        self.hold(image, self.is_turning)

    def is_turning(self):
        return self._rates.any()

    def hold(self, image, until):
        """Show one image until something is true."""
        self.rig.wait(lambda: self.play([image], 30) is not None and until())

    def play(self, images, fps):
        """Show images, and return the window's centre in each."""
        centres = []
        if self.now_ns - self._due_ns > 1e9 / fps:
            self._due_ns = self.now_ns
        for image in images:
            while self.now_ns < self._due_ns:
                self._step()
            self._due_ns += round(1e9 / fps)
            centres.append(self.centre)
            shift = np.column_stack([np.eye(2), WINDOW / 2 - self.centre])
            self._in_flight.append((self.now_ns, cv2.warpAffine(image, shift, tuple(WINDOW))))
        return np.array(centres)

    def run(self, seconds):
        """Let time pass with the camera off."""
        end_ns = self.now_ns + seconds * 1e9
        while self.now_ns < end_ns:
            self._step()

    def seconds_until_zero(self, since_ns):
        """Return how long after a moment the commands became zero for good."""
        moving = [index for index, command in enumerate(self.commands) if is_moving(command)]
        return (stamp_ns(self.commands[moving[-1] + 1].header.stamp) - since_ns) / 1e9

    def _step(self):
        before, first = self.now_ns, len(self.commands)
        if self._simulated:
            self.now_ns += STEP_NS
            self._tell_time(first)
        else:
            self.probe.spin(0.003)
            self.now_ns = time.time_ns()
        self.centre = self.centre + self._rates * (self.now_ns - before) / 1e9
        if command := self._answer(first) if self._simulated else self.commands and self.commands[-1]:
            self._rates = FOCAL_PX * np.array([-command.twist.angular.z, command.twist.angular.y])
        while self._in_flight and self._in_flight[0][0] + DELAY_NS <= self.now_ns:
            captured_ns, window = self._in_flight.popleft()
            (self.rig.send if self._simulated else self.rig.publish)(window, captured_ns)

    def _tell_time(self, first):
        def heard():
            assert self.follower.alive, self.follower.log
            self._clock.publish(Clock(clock=stamp_from_ns(self.now_ns)))  # again and again: it goes at best effort
            return self._answer(first) or not (self.enabled and self.enabled[-1].data)

        self.probe.wait(heard, "a command")
        if not self._answer(first):
            self.probe.spin(0.01)  # a disabled follower owes no answer

    def _answer(self, first):
        return next((c for c in self.commands[first:] if abs(stamp_ns(c.header.stamp) - self.now_ns) < 1000), None)


def is_moving(command):
    return bool(command.twist.angular.y or command.twist.angular.z)


def share_in_middle_third(truth, centres):
    """Return the share of frames in which the true box's centre lies in the window's middle third, both ways."""
    offsets = truth[:, :2] + truth[:, 2:] / 2 - centres
    return float((abs(offsets) <= WINDOW / 6).all(axis=1).mean())
