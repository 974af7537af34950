"""Bearings and positions from what the camera's other topics and the parameters give."""

from __future__ import annotations

from collections import deque
from functools import lru_cache

from sensor_msgs.msg import CameraInfo, Image

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.ros.common.messages import stamp_ns
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.history import Shot
from tracker_ros.ros.live.lens import Intrinsics, Lens
from tracker_ros.ros.live.position import DepthImage, Position, Range, locate, range_from_height
from tracker_ros.ros.live.settings import NodeSettings

DEPTH_TOLERANCE_NS = 100_000_000  # between the stamps of an image and its depth
_calibrated = lru_cache(1)(Lens.from_intrinsics)
_uncalibrated = lru_cache(1)(Lens.from_fov)


class Geometry:
    """The executor stores messages here, and the worker asks."""

    def __init__(self, image_topic: str, problems: Problems) -> None:
        self.settings = NodeSettings()
        self._problems = problems
        self._named_rectified = image_topic.rpartition("/")[2].startswith("image_rect")
        self._intrinsics: Intrinsics | None = None
        self._depths: deque[Image] = deque(maxlen=8)

    def on_info(self, info: CameraInfo) -> None:
        roi = info.roi
        intrinsics = Intrinsics(
            (info.width, info.height),
            tuple(info.k.tolist()),
            tuple(info.p.tolist()),
            info.distortion_model,
            tuple(info.d),
            (info.binning_x, info.binning_y),
            (roi.x_offset, roi.y_offset, roi.width, roi.height),
        )
        self._intrinsics = intrinsics if intrinsics.k[0] else None  # REP 104: zero means uncalibrated

    def on_depth(self, depth: Image) -> None:
        self._depths.append(depth)

    @property
    def source(self) -> str:
        return (
            "camera_info" if self._intrinsics else "horizontal_fov_deg" if self.settings.horizontal_fov_deg else "none"
        )

    def lens(self, frame: Frame) -> Lens | None:
        settings, intrinsics = self.settings, self._intrinsics
        if intrinsics:
            rectified = {"auto": self._named_rectified, "raw": False, "rectified": True}[settings.image_geometry]
            try:
                return _calibrated(intrinsics, frame.width, frame.height, rectified)
            except InputError as error:
                self._problems.report("camera", f"camera_info is not used: {error}")
        return (
            _uncalibrated(settings.horizontal_fov_deg, frame.width, frame.height)
            if settings.horizontal_fov_deg
            else None
        )

    def position(self, shot: Shot, frame: Frame, box: Box) -> Position | None:
        height_m = self.settings.target_height_m
        if not self._depths and not height_m:
            return None
        lens = self.lens(frame)
        if lens is None:
            self._problems.report("camera", "a position needs camera_info or horizontal_fov_deg")
            return None
        found = self._measured_range(shot, frame, box)
        if found is None and height_m:
            found = range_from_height(lens, box, frame.height, height_m)
        return locate(lens, box, found) if found else None

    def _measured_range(self, shot: Shot, frame: Frame, box: Box) -> Range | None:
        if not self._depths:
            return None
        depth = min(reversed(self._depths.copy()), key=lambda image: abs(stamp_ns(image.header.stamp) - shot.stamp_ns))
        try:
            if not shot.stamp_ns or abs(stamp_ns(depth.header.stamp) - shot.stamp_ns) > DEPTH_TOLERANCE_NS:
                raise InputError(f"no depth image is stamped within {DEPTH_TOLERANCE_NS / 1e9:g} s of the image")
            if depth.header.frame_id != shot.header.frame_id:
                raise InputError(
                    f"its frame_id is {depth.header.frame_id!r} and the image's {shot.header.frame_id!r}, so it is not"
                    " aligned"
                )
            image = DepthImage(
                depth.data, depth.width, depth.height, depth.step, depth.encoding, bool(depth.is_bigendian)
            )
            return image.range_of(box, frame.width, frame.height)
        except InputError as error:
            self._problems.report("camera", f"depth is not used: {error}")
            return None
