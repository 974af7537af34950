"""The `status` topic, which also speaks when frames or the tracker stop."""

from __future__ import annotations

import threading
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from tracker_ros.ros.common.messages import entry_of
from tracker_ros.ros.live.history import Shot
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.worker import Report
from tracker_ros.track import State

HEARTBEAT_S = 0.5
LEVELS = {
    State.IDLE: DiagnosticStatus.OK,
    State.TRACKING: DiagnosticStatus.OK,
    State.COASTING: DiagnosticStatus.WARN,
    State.LOST: DiagnosticStatus.ERROR,
}


class Status:
    """The worker and the executor both send it, so that a stuck tracker cannot leave `tracking` standing."""

    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        # A depth of one would lose changes to a slow reader.
        qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(DiagnosticArray, "status", qos)
        self._lock = threading.Lock()
        self._report, self._sent_at = Report(), 0.0
        self._stopped = ""  # why the report is out of date
        self._loading = self._error = ""

    @property
    def report(self) -> Report:
        """What was last said."""
        report, stopped = self._report, self._stopped
        return report.without_sight(State.LOST, stopped) if stopped else report

    def send(self, report: Report, new_frame: bool) -> None:
        with self._lock:
            unchanged = not new_frame and report == self._report
            if new_frame or report.shot is None:
                self._stopped = ""
            self._report = report
            if not unchanged:
                self._publish(report.shot.header if new_frame and report.shot else None)

    def watch(self, newest: Shot | None, settings: NodeSettings, loading: str, error: str) -> bool:
        """Keep the topic alive. Return whether results have just stopped."""
        with self._lock:
            now, shot, stopped = time.monotonic(), self._report.shot, ""
            if shot and not self._stopped:
                if now - (newest or shot).arrival > settings.frame_timeout_s:
                    stopped = self._stopped = "frames have stopped"
                elif now - shot.arrival > settings.frame_timeout_s + settings.max_age_s:
                    stopped = self._stopped = "frames come, but no results"
            news, self._loading, self._error = (loading, error) != (self._loading, self._error), loading, error
            if stopped or news or now - self._sent_at > HEARTBEAT_S:
                self._publish(None)
            return bool(stopped)

    def _publish(self, header: Header | None) -> None:
        report = self.report
        state = next((track.state for track in report.tracks if track.id == report.primary), State.IDLE)
        summary = {
            "primary": report.primary,
            "width": report.frame.width if report.frame else 0,
            "height": report.frame.height if report.frame else 0,
            "accepted": report.accepted,
            "refused": report.refused,
            "reason": report.reason,
            "note": report.note,
            "tracker": report.tracker,
            "loading": self._loading,
            "error": self._error,
        }
        entries = [entry_of("tracker", DiagnosticStatus.ERROR if self._error else LEVELS[state], state.value, summary)]
        for track in report.tracks:
            values = {"id": track.id, "score": f"{track.score:.3f}", "unseen_s": f"{track.unseen_s:.3f}"}
            entries.append(entry_of(f"target {track.id}", LEVELS[track.state], track.state.value, values))
        header = header or Header(stamp=self._clock.now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=entries))
        self._sent_at = time.monotonic()
