"""player_node: plays a video as a camera, and can select a target in its first frame."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D

from tracker_ros.box import Box
from tracker_ros.data.video import Video
from tracker_ros.errors import InputError
from tracker_ros.ros.common.environment import prepare_for_images
from tracker_ros.ros.common.images import camera_topic
from tracker_ros.ros.common.messages import detection_of, image_of, jpeg_of
from tracker_ros.ros.common.parameters import fixed_settings
from tracker_ros.ros.common.running import run, steady_timer
from tracker_ros.ros.common.summary import Summary, subscribe_to_summary
from tracker_ros.settings import Settings, setting

LEAD_IN_S = 0.5  # the first frame is held this long before the box, for the tracker to be looking at it
LINGER_S = 0.5  # after the last frame, for its result to go out


@dataclass(frozen=True)
class PlayerSettings(Settings):
    video: str = setting("", "A video file or a folder of images.")
    box: str = setting("", "The target in the first frame as X,Y,W,H. Playing starts once the tracker has it.")
    loop: bool = setting(False, "Start again at the end. Off: exit.")
    fps: float = setting(0.0, "Frames per second. 0 is the video's own rate.", 0, 1000)
    compressed: bool = setting(False, "Publish JPEG on `<image>/compressed`.")
    frame_id: str = setting("camera_optical_frame", "The images' frame.")


class PlayerNode(Node):
    """Stamps each frame with the time at which it is sent, as a camera does."""

    def __init__(self) -> None:
        super().__init__("player")
        self._settings = settings = fixed_settings(self, PlayerSettings)
        if not settings.video:
            raise InputError("there is nothing to play: set the parameter video")
        self._video = Video(os.path.expanduser(settings.video), settings.fps or None)
        kind, topic = camera_topic(self, settings.compressed)
        self._images, self._message_of = self.create_publisher(kind, topic, 5), image_of if kind is Image else jpeg_of
        self._boxes = self.create_publisher(Detection2D, "init_box", 1)
        self._tracker = Summary()
        subscribe_to_summary(self, self._on_summary)
        steps = self._play(Box.parse(settings.box) if settings.box else None)
        steady_timer(self, 1 / self._video.fps, lambda: next(steps))

    def _on_summary(self, summary: Summary) -> None:
        if summary.error:
            raise InputError(f"the tracker did not load: {summary.error}")
        self._tracker = summary

    def _play(self, box: Box | None) -> Iterator[None]:
        """Run the whole show, yielding until the next frame is due."""
        while True:
            for index, (_, image) in enumerate(self._video):
                if index == 0:
                    selection = box and box.selection(image.shape[1], image.shape[0])
                    while not self._images.get_subscription_count():
                        yield
                    if selection:
                        yield from self._select(selection, image)
                self._publish(image)
                yield
            if not self._settings.loop:
                break
        end = time.monotonic() + LINGER_S
        while time.monotonic() < end:
            yield
        self.get_logger().info("the video has ended")
        raise SystemExit

    def _select(self, box: Box, image: np.ndarray) -> Iterator[None]:
        """Hold an image until the tracker has started on it. The first few may be lost while DDS connects."""
        ready = time.monotonic() + LEAD_IN_S
        while not (self._tracker.width and self._boxes.get_subscription_count() and time.monotonic() > ready):
            self._publish(image)
            yield
        before = self._tracker
        self._boxes.publish(detection_of(box))
        while self._tracker.accepted == before.accepted:
            if self._tracker.refused != before.refused:
                raise InputError(f"the tracker refused the box: {self._tracker.reason}")
            self._publish(image)
            yield

    def _publish(self, image: np.ndarray) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
        self._images.publish(self._message_of(image, header))


def main() -> None:
    prepare_for_images()
    run(PlayerNode)


if __name__ == "__main__":
    main()
