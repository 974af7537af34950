"""Pictures for people: the debug image, and the point cloud that RViz can be clicked on."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from geometry_msgs.msg import Point
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from tracker_ros.box import Box
from tracker_ros.drawing import Overlay
from tracker_ros.frame import Frame
from tracker_ros.ros.common.messages import image_of, jpeg_of
from tracker_ros.ros.live.clicks import Clicks, Corner
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.history import Shot
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.worker import Report

PICKER_FRAME = "tracker_picker"
PICKER_WIDTH_M, PICKER_COLUMNS = 10.0, 320  # whatever the camera, so that one saved RViz view fits all
JPEG_QUALITY = 80
IDLE_S = 0.2  # between looks for new subscribers
_POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "u1", 4)])  # rgb's bytes are B, G, R, A


class View(ABC):
    """Draws only for subscribers, only what is new, and only so often."""

    def __init__(self, publishers: Sequence[Publisher]) -> None:
        self._publishers = publishers
        self._overlay = Overlay()
        self._drawn: object = None
        self._due = 0.0
        self.watchers = 0
        self.shown: tuple[Shot, Frame, tuple[int, int]] | None = None  # with the picture's size

    def refresh(self, report: Report, corner: Corner | None, settings: NodeSettings) -> float:
        """Draw if it is time. Return the seconds until it should be asked again."""
        before, self.watchers = self.watchers, sum(p.get_subscription_count() for p in self._publishers)
        if self.watchers > before:
            self._drawn = None
        shot, frame = (corner.shot, corner.frame) if corner else (report.shot, report.frame)
        if not (self.watchers and shot and frame):
            self.shown = None
            return IDLE_S
        content, now = corner or (shot, report.tracks), time.monotonic()
        if content == self._drawn:
            return IDLE_S
        if now < self._due:
            return self._due - now
        size = self.size(frame, settings)
        picture, scale = frame.sample(Box(0, 0, frame.width, frame.height), size), size[0] / frame.width
        if corner:
            place = int(corner.x * scale), int(corner.y * scale)
            cv2.drawMarker(picture, place, (0, 255, 255), cv2.MARKER_CROSS, 4 * max(size))
        else:
            self._overlay.draw(picture, report.tracks, shot.time, scale)
        self._drawn, self.shown = content, (shot, frame, size)
        period = 1 / self._rate_hz(settings)
        self._due = max(self._due, now - period / 2) + period  # keeps its pace when frames come a little late
        self._send(picture, shot.header, frame)
        return IDLE_S

    @abstractmethod
    def size(self, frame: Frame, settings: NodeSettings) -> tuple[int, int]: ...

    @abstractmethod
    def _rate_hz(self, settings: NodeSettings) -> float: ...

    @abstractmethod
    def _send(self, picture: np.ndarray, header: Header, frame: Frame) -> None: ...


class DebugView(View):
    def __init__(self, node: Node) -> None:
        self._raw = node.create_publisher(Image, "debug_image", 1)
        self.topic = self._raw.topic_name
        self._jpeg = node.create_publisher(CompressedImage, f"{self.topic}/compressed", 1)
        super().__init__([self._raw, self._jpeg])

    def size(self, frame: Frame, settings: NodeSettings) -> tuple[int, int]:
        scale = min(1.0, settings.debug_side_px / max(frame.width, frame.height))
        return max(1, round(frame.width * scale)), max(1, round(frame.height * scale))

    def _rate_hz(self, settings: NodeSettings) -> float:
        return settings.debug_rate_hz

    def _send(self, picture: np.ndarray, header: Header, frame: Frame) -> None:
        if self._raw.get_subscription_count():
            self._raw.publish(image_of(picture, header))
        if self._jpeg.get_subscription_count():
            self._jpeg.publish(jpeg_of(picture, header, JPEG_QUALITY))


class PickerView(View):
    """RViz takes no clicks on an image, but it does on a flat cloud of its pixels."""

    def __init__(self, node: Node) -> None:
        self._cloud = node.create_publisher(PointCloud2, "picker", 1)
        self._markers = node.create_publisher(MarkerArray, "picker_markers", 1)
        super().__init__([self._cloud, self._markers])

    def size(self, frame: Frame, settings: NodeSettings) -> tuple[int, int]:
        return PICKER_COLUMNS, min(max(1, round(PICKER_COLUMNS * frame.height / frame.width)), 8 * PICKER_COLUMNS)

    def _rate_hz(self, settings: NodeSettings) -> float:
        return settings.picker_rate_hz

    def _send(self, picture: np.ndarray, header: Header, frame: Frame) -> None:
        header, (rows, columns) = Header(stamp=header.stamp, frame_id=PICKER_FRAME), picture.shape[:2]
        height_m = PICKER_WIDTH_M * frame.height / frame.width
        points = np.zeros((rows, columns), _POINT)
        points["x"] = (np.arange(columns) + 0.5) * (PICKER_WIDTH_M / columns)
        points["y"] = (np.arange(rows)[:, None] + 0.5) * (-height_m / rows)
        points["rgb"] = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)
        cloud = PointCloud2(header=header, height=rows, width=columns, is_dense=True)
        cloud.point_step, cloud.row_step = _POINT.itemsize, _POINT.itemsize * columns
        cloud.fields = [
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate(("x", "y", "z", "rgb"))
        ]
        cloud.data.frombytes(points.tobytes())
        self._cloud.publish(cloud)
        self._markers.publish(MarkerArray(markers=[_backdrop(height_m)]))


def _backdrop(height_m: float) -> Marker:
    """Return a larger sheet behind the picture, since a click on empty space sends nothing."""
    marker = Marker(header=Header(frame_id=PICKER_FRAME), ns="backdrop", type=Marker.TRIANGLE_LIST)
    left, right, top, bottom = -2.0, PICKER_WIDTH_M + 2, 2.0, -height_m - 2
    corners = [(left, top), (left, bottom), (right, bottom), (left, top), (right, bottom), (right, top)]
    marker.points = [Point(x=x, y=y, z=-0.05) for x, y in corners]
    marker.scale.x = marker.scale.y = marker.scale.z = marker.color.a = 1.0
    marker.color.r = marker.color.g = marker.color.b = 0.2
    return marker


class Views:
    """Draws on a thread of its own, so that no result waits for a picture."""

    def __init__(self, node: Node, latest: Callable[[], Report], clicks: Clicks, problems: Problems) -> None:
        self.settings = NodeSettings()
        self.debug, self.picker = DebugView(node), PickerView(node)
        self._latest, self._clicks, self._problems = latest, clicks, problems
        self._wake, self._running = threading.Event(), False
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._thread, self._running = threading.Thread(target=self._run, name="views"), True
        self._thread.start()

    def close(self) -> None:
        self._running = False
        self._wake.set()
        if self._thread:
            self._thread.join()
        self.debug.shown = self.picker.shown = None

    def on_news(self) -> None:
        if self.debug.watchers or self.picker.watchers:
            self._wake.set()

    def _run(self) -> None:
        while self._running:
            self._wake.clear()
            report, corner = self._latest(), self._clicks.corner
            try:
                pause_s = min(view.refresh(report, corner, self.settings) for view in (self.debug, self.picker))
            except Exception as error:
                self._problems.failed("camera", "cannot draw", error)
                pause_s = IDLE_S
            self._wake.wait(pause_s)
