"""The camera's side of MAVLink's camera and command protocols, as far as tracking needs them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from tracker_ros import __version__
from tracker_ros.box import Box
from tracker_ros.ros.vehicle.mavlink_link import Link, mavlink
from tracker_ros.track import State

HEARTBEAT_S = 1.0
STATUS_S, FASTEST_STATUS_S = 0.2, 0.02
PROGRESS_S = 0.5  # between "in progress" answers, which keep the sender from giving up
ANSWER_S = 30.0  # finding an outline takes seconds on a CPU
MARGIN = 0.01  # a drag may end a little outside the picture
FLAGS = {
    State.IDLE: mavlink.CAMERA_TRACKING_STATUS_FLAGS_IDLE,
    State.TRACKING: mavlink.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE,
    State.COASTING: mavlink.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE | 8,  # COASTING, which older pymavlinks lack
    State.LOST: mavlink.CAMERA_TRACKING_STATUS_FLAGS_ERROR,
}
_IDENTITY = ("command", "param1", "param2", "param3", "param4")
_TRACKING_COMMANDS = (
    mavlink.MAV_CMD_CAMERA_TRACK_POINT,
    mavlink.MAV_CMD_CAMERA_TRACK_RECTANGLE,
    mavlink.MAV_CMD_CAMERA_STOP_TRACKING,
)

Outcome = Callable[[], "tuple[int, str] | None"]  # a MAV_RESULT and why, once it is known


class Tracking(Protocol):
    """What the camera needs of the tracker. Coordinates run 0..1 from the top left."""

    def size(self) -> tuple[int, int]: ...
    def target(self) -> tuple[State, Box | None]: ...
    def start_box(self, box: Box) -> Outcome: ...
    def start_point(self, x: float, y: float, radius: float) -> Outcome: ...
    def stop(self) -> Outcome: ...


def at_once(result: int, reason: str = "") -> Outcome:
    return lambda: (result, reason)


@dataclass
class _Job:
    """A tracking command. It is kept once answered, because the answer may be lost and asked for again."""

    command: Any
    outcome: Outcome
    began: float
    progress_due: float
    result: int | None = None

    def is_repeated_by(self, command: Any) -> bool:
        same = all(str(getattr(command, key)) == str(getattr(self.command, key)) for key in _IDENTITY)  # NaN too
        retried = getattr(command, "confirmation", 0) and time.monotonic() - self.began < ANSWER_S
        return same and command.get_srcSystem() == self.command.get_srcSystem() and bool(self.result is None or retried)


class Camera:
    """Call `step` often."""

    def __init__(self, link: Link, tracking: Tracking, warn: Callable[[str], None]) -> None:
        self._link, self._mav, self._tracking, self._warn = link, link.mav, tracking, warn
        self._booted = time.monotonic()
        self._heartbeat_at = self._status_at = -math.inf
        self._status_s, self._state = STATUS_S, State.IDLE
        self._mode = mavlink.CAMERA_TRACKING_MODE_RECTANGLE
        self._job: _Job | None = None

    def step(self) -> None:
        """Send what is due, and answer what has come. Raises OSError while the link is down."""
        now = time.monotonic()
        if (job := self._job) and job.result is None:
            self._watch(job, now)
        if now - self._heartbeat_at >= HEARTBEAT_S:
            self._heartbeat_at = now
            self._mav.heartbeat_send(
                mavlink.MAV_TYPE_CAMERA, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
            )
        state = self._tracking.target()[0]
        interval = max(self._status_s, HEARTBEAT_S) if state == State.IDLE else self._status_s
        if interval < math.inf and (state != self._state or now - self._status_at >= interval):
            self._state, self._status_at = state, now
            self._send_status()
        # Last, because it raises on a dead serial port, which only sending opens again.
        for command in self._link.commands():
            self._on_command(command)

    def _on_command(self, command: Any) -> None:
        kind, subject = command.command, command.param1
        if kind == mavlink.MAV_CMD_REQUEST_CAMERA_INFORMATION:
            kind, subject = mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_CAMERA_INFORMATION
        about_status = subject == mavlink.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS
        if kind in _TRACKING_COMMANDS:
            self._on_tracking_command(command)
        elif kind == mavlink.MAV_CMD_REQUEST_MESSAGE and subject == mavlink.MAVLINK_MSG_ID_CAMERA_INFORMATION:
            self._acknowledge(command, mavlink.MAV_RESULT_ACCEPTED)
            self._send_information()
        elif kind == mavlink.MAV_CMD_REQUEST_MESSAGE and about_status:
            self._acknowledge(command, mavlink.MAV_RESULT_ACCEPTED)
            self._send_status()
        elif kind == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and about_status and math.isfinite(command.param2):
            seconds = command.param2 / 1e6
            self._status_s = math.inf if seconds < 0 else max(seconds or STATUS_S, FASTEST_STATUS_S)
            self._acknowledge(command, mavlink.MAV_RESULT_ACCEPTED)
        elif command.target_component:  # a broadcast is for another component, whose answer ours must not pre-empt
            known = kind in (mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL)
            self._acknowledge(command, mavlink.MAV_RESULT_DENIED if known else mavlink.MAV_RESULT_UNSUPPORTED)

    def _on_tracking_command(self, command: Any) -> None:
        job, now = self._job, time.monotonic()
        if job and job.is_repeated_by(command):  # starting again would put the old box on a newer frame
            self._acknowledge(command, mavlink.MAV_RESULT_IN_PROGRESS if job.result is None else job.result)
            return
        if job and job.result is None:
            if command.command != mavlink.MAV_CMD_CAMERA_STOP_TRACKING:
                self._acknowledge(command, mavlink.MAV_RESULT_TEMPORARILY_REJECTED, "busy with the last command")
                return
            self._acknowledge(job.command, mavlink.MAV_RESULT_FAILED)
        self._job = _Job(command, self._begin(command), now, now + PROGRESS_S)
        self._watch(self._job, now)

    def _begin(self, command: Any) -> Outcome:
        if command.command == mavlink.MAV_CMD_CAMERA_STOP_TRACKING:
            return self._tracking.stop()
        is_point = command.command == mavlink.MAV_CMD_CAMERA_TRACK_POINT
        x, y, third = command.param1, command.param2, command.param3
        values = (x, y, 0.0 if math.isnan(third) else third) if is_point else (x, y, third, command.param4)
        if not all(-MARGIN <= value <= 1 + MARGIN for value in values):
            return at_once(mavlink.MAV_RESULT_DENIED, "coordinates must lie in 0..1")
        if is_point:
            return self._tracking.start_point(x, y, max(values[2], 0.0))
        return self._tracking.start_box(Box.from_corners(*values))

    def _watch(self, job: _Job, now: float) -> None:
        answer = job.outcome()
        if answer is None and now - job.began > ANSWER_S:
            answer = mavlink.MAV_RESULT_FAILED, "the tracker did not answer"
        if answer:
            job.result = answer[0]
            self._acknowledge(job.command, *answer)
            if job.result == mavlink.MAV_RESULT_ACCEPTED:
                is_point = job.command.command == mavlink.MAV_CMD_CAMERA_TRACK_POINT
                self._mode = mavlink.CAMERA_TRACKING_MODE_POINT if is_point else mavlink.CAMERA_TRACKING_MODE_RECTANGLE
        elif now >= job.progress_due:
            job.progress_due = now + PROGRESS_S
            self._acknowledge(job.command, mavlink.MAV_RESULT_IN_PROGRESS)

    def _acknowledge(self, command: Any, result: int, reason: str = "") -> None:
        progress = 255 if result == mavlink.MAV_RESULT_IN_PROGRESS else 0  # 255 is unknown
        self._mav.command_ack_send(
            command.command, result, progress, 0, command.get_srcSystem(), command.get_srcComponent()
        )
        if reason:
            self._warn(f"refused {mavlink.enums['MAV_CMD'][command.command].name}: {reason}")
            text = f"Tracker: {reason}".encode("ascii", "replace")[:199]
            # In chunks of 50, which share an id; a short one ends the text.
            identity = self._mav.seq + 1 if len(text) >= 50 else 0
            for number, start in enumerate(range(0, len(text) + 1, 50)):
                self._mav.statustext_send(mavlink.MAV_SEVERITY_WARNING, text[start : start + 50], identity, number)

    def _send_information(self) -> None:
        width, height = self._tracking.size()
        self._mav.camera_information_send(
            time_boot_ms=int((time.monotonic() - self._booted) * 1e3) % 2**32,
            vendor_name=b"tracker_ros".ljust(32, b"\0"),
            model_name=b"Tracker".ljust(32, b"\0"),
            firmware_version=int.from_bytes(bytes(map(int, __version__.split(".")[:3])), "little"),
            focal_length=math.nan,
            sensor_size_h=math.nan,
            sensor_size_v=math.nan,
            resolution_h=min(width, 0xFFFF),
            resolution_v=min(height, 0xFFFF),
            lens_id=0,
            flags=mavlink.CAMERA_CAP_FLAGS_HAS_TRACKING_POINT | mavlink.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE,
            cam_definition_version=0,
            cam_definition_uri=b"",
        )

    def _send_status(self) -> None:
        state, box = self._tracking.target()
        width, height = self._tracking.size()
        mode = mavlink.CAMERA_TRACKING_MODE_NONE if state == State.IDLE else self._mode
        if box is None:
            self._mav.camera_tracking_image_status_send(FLAGS[state], mode, 0, *[math.nan] * 7)
            return
        radius = max(box.w, box.h * height / width) / 2  # in image widths
        data = mavlink.CAMERA_TRACKING_TARGET_DATA_IN_STATUS
        self._mav.camera_tracking_image_status_send(FLAGS[state], mode, data, *box.centre, radius, *box.corners)
