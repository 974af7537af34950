"""The topics on which a user selects a target."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from vision_msgs.msg import Detection2D

from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.ros.common.images import SUFFIX, image_topic
from tracker_ros.ros.common.messages import box_of, stamp_ns
from tracker_ros.ros.live.clicks import Clicks, around_point
from tracker_ros.ros.live.history import Shot
from tracker_ros.ros.live.selections import MAX_WAITING, Selection
from tracker_ros.ros.live.worker import Report, Worker
from tracker_ros.ros.outputs.views import PICKER_FRAME, PICKER_WIDTH_M, View, Views


class Selecting:
    """Subscribes while it exists."""

    def __init__(self, node: Node, worker: Worker, clicks: Clicks, views: Views, latest: Callable[[], Report]) -> None:
        self._node, self._worker, self._clicks, self._views, self._latest = node, worker, clicks, views, latest
        inputs: list[tuple[type, str, Callable[..., None]]] = [
            (PointStamped, "clicked_point", self._on_rviz_click),
            (PointStamped, "foxglove/cursor/click", self._on_foxglove_click),
            (PointStamped, "init_point", self._on_point),
        ]
        # rqt_image_view names its topic after the image on show.
        for topic, view in ((views.debug.topic, views.debug), (image_topic(node), None)):
            inputs += [(Point, f"{topic}{end}_mouse_left", partial(self._on_pixel_click, view)) for end in ("", SUFFIX)]
        inputs.append((Detection2D, "init_box", self._on_box))
        self._subscriptions = [node.create_subscription(*arguments, MAX_WAITING) for arguments in inputs]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._clicks.cancel()

    def _on_box(self, message: Detection2D) -> None:
        label = message.results[0].hypothesis.class_id if message.results else ""
        self._worker.selections.put(Selection(box_of(message), message.id, stamp_ns(message.header.stamp), label))

    def _on_point(self, message: PointStamped) -> None:
        point = message.point
        box = around_point(point.x, point.y, point.z or self._worker.settings.point_radius_px)
        self._worker.selections.put(Selection(box, stamp_ns=stamp_ns(message.header.stamp), is_point=True))

    def _on_rviz_click(self, message: PointStamped) -> None:
        if message.header.frame_id != PICKER_FRAME:
            where = f"the click is in the frame {message.header.frame_id[:80]!r}"
            self._worker.selections.refuse(f"{where}; set RViz's Fixed Frame to {PICKER_FRAME} and click on `picker`")
        elif shown := self._shown(self._views.picker):
            shot, frame, _ = shown
            height_m = PICKER_WIDTH_M * frame.height / frame.width
            self._click(shot, frame, message.point.x / PICKER_WIDTH_M, -message.point.y / height_m)

    def _on_foxglove_click(self, message: PointStamped) -> None:
        # The message does not say which image was on show.
        self._on_pixel_click(self._views.debug if self._views.debug.watchers else None, message.point)

    def _on_pixel_click(self, view: View | None, point: Point) -> None:
        if shown := self._shown(view):
            shot, frame, (width, height) = shown
            self._click(shot, frame, point.x / width, point.y / height)

    def _shown(self, view: View | None) -> tuple[Shot, Frame, tuple[int, int]] | None:
        """Return what the user is looking at, in a view of ours or in the camera's own image."""
        if view and (shown := view.shown):
            return shown
        report = self._latest()
        if report.shot and report.frame:
            frame = report.frame
            size = view.size(frame, self._worker.settings) if view else (frame.width, frame.height)
            return report.shot, frame, size
        self._worker.selections.refuse("there is no image to click on yet")
        return None

    def _click(self, shot: Shot, frame: Frame, right: float, down: float) -> None:
        settings = self._worker.settings
        radius = settings.point_radius_px if settings.click_mode == "point" else None
        try:
            selection = self._clicks.click(shot, frame, right, down, radius)
        except InputError as error:
            self._worker.selections.refuse(str(error))
            return
        if selection:
            self._worker.selections.put(selection)
        else:
            self._node.get_logger().info("first corner set: now click the opposite one")
        self._views.on_news()
