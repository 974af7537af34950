"""Write tracks as an MCAP bag with the node's topics, without ROS."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tracker_ros.box import Box
from tracker_ros.data.sources import Shot
from tracker_ros.track import State, Track

# The fields of vision_msgs 4, which rosbags does not ship. Their names and order make the types' hashes.
VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
TOPICS = {
    "/detection": "vision_msgs/msg/Detection2D",
    "/detections": "vision_msgs/msg/Detection2DArray",
    "/debug_image/compressed": "sensor_msgs/msg/CompressedImage",
}
JPEG_QUALITY = 80


class BagWriter:
    """Creates the bag's folder, which must not exist. The bag is whole only after `close`."""

    def __init__(self, path: Path) -> None:
        self._store = get_typestore(Stores.ROS2_JAZZY)
        for name, fields in VISION_MSGS.items():
            self._store.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
        self._types = {name.rpartition("/")[2]: kind for name, kind in self._store.types.items()}
        # The older of the two versions on offer, which more releases of ROS can read.
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections = {
            topic: self._writer.add_connection(topic, kind, typestore=self._store) for topic, kind in TOPICS.items()
        }

    def write(self, shot: Shot, tracks: Sequence[Track], picture: np.ndarray) -> None:
        """Add a frame's detections and its annotated picture. The first track is the primary target."""
        new: Any = self._types
        header = new["Header"](new["Time"](*divmod(shot.stamp_ns, 10**9)), shot.frame_id)
        detections = []
        for track in tracks:
            box = track.box and track.box.clipped(shot.frame.width, shot.frame.height)
            if box and track.state == State.TRACKING:
                detections.append(self._detection(header, track, box))
                if track is tracks[0]:
                    self._add("/detection", shot, detections[0])
        self._add("/detections", shot, new["Detection2DArray"](header, detections))
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        self._add("/debug_image/compressed", shot, new["CompressedImage"](header, "jpeg", jpeg.ravel()))

    def close(self) -> None:
        """Write the index and metadata.yaml."""
        self._writer.close()

    def _detection(self, header: Any, track: Track, box: Box) -> Any:
        new: Any = self._types
        no_pose = new["PoseWithCovariance"](
            new["Pose"](new["Point"](0, 0, 0), new["Quaternion"](0, 0, 0, 1)), np.zeros(36)
        )
        result = new["ObjectHypothesisWithPose"](new["ObjectHypothesis"]("", track.score), no_pose)
        bbox = new["BoundingBox2D"](new["Pose2D"](new["Point2D"](*box.centre), 0), box.w, box.h)
        return new["Detection2D"](header, [result], bbox, track.id)

    def _add(self, topic: str, shot: Shot, message: Any) -> None:
        self._writer.write(
            self._connections[topic], shot.recorded_ns, self._store.serialize_cdr(message, TOPICS[topic])
        )
