"""The demo: the tracker and a video player as separate ROS processes, and a listener that prints and draws."""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import rclpy
import yaml
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from tracker_ros.box import Box
from tracker_ros.data.rendered import Scene
from tracker_ros.data.video import Video, VideoWriter
from tracker_ros.drawing import Overlay
from tracker_ros.errors import InputError
from tracker_ros.ros.common.environment import prepare_for_images
from tracker_ros.ros.common.images import read_image
from tracker_ros.ros.common.messages import box_of, stamp_ns, stamp_seconds
from tracker_ros.track import State, Track

NAMESPACE = "tracker_demo"
WAITING_IMAGES = 60
# Nothing flies on the demo, so a slow computer may take its time.
TRACKER = {"max_age_s": 5.0, "frame_timeout_s": 5.0, "outline": False}


class Listener(Node):
    """What a user's node sees: it pairs `detections` with their images by stamp."""

    def __init__(self, writer: VideoWriter) -> None:
        super().__init__("listener", namespace=NAMESPACE)
        self._writer, self._overlay = writer, Overlay()
        self._images: deque[Image] = deque(maxlen=WAITING_IMAGES)
        self._first_s = 0.0
        self.frames = self.seen = 0
        self.create_subscription(Image, "image", self._on_image, WAITING_IMAGES)
        self.create_subscription(Detection2DArray, "detections", self._on_detections, WAITING_IMAGES)

    def _on_image(self, message: Image) -> None:
        self._images.append(message)

    def _on_detections(self, message: Detection2DArray) -> None:
        tracks = [Track(d.id, box_of(d), d.results[0].hypothesis.score, State.TRACKING) for d in message.detections]
        if not (tracks or self.frames):
            self._images.clear()
            return  # the player is still holding the first frame
        self._first_s = self._first_s or stamp_seconds(message.header.stamp)
        seconds = stamp_seconds(message.header.stamp) - self._first_s
        self.frames, self.seen = self.frames + 1, self.seen + bool(tracks)
        lines = [f"id {t.id}  box {','.join(f'{n:.0f}' for n in t.box or ())}  score {t.score:.2f}" for t in tracks]
        print(f"{seconds:6.2f} s  {'; '.join(lines) or 'not seen'}", flush=True)
        # A frame that the tracker dropped gets the next result, so that the video keeps its pace.
        while self._images and stamp_ns(self._images[0].header.stamp) <= stamp_ns(message.header.stamp):
            picture = read_image(self._images.popleft(), float("inf")).pixels().copy()
            self._writer.write(self._overlay.draw(picture, tracks, seconds))


def commands(video: str, box: str, tracker: str, folder: Path) -> list[list[str]]:
    """Return the processes to start. The demo ends when one of them does."""
    file = folder / "parameters.yaml"
    parameters = {"tracker_node": {"tracker": tracker, **TRACKER}, "player": {"video": video, "box": box}}
    file.write_text(yaml.safe_dump({f"/**/{node}": {"ros__parameters": values} for node, values in parameters.items()}))
    if "ROS_DISTRO" in os.environ and shutil.which("ros2"):
        arguments = [f"video:={video}", "loop:=false", f"namespace:={NAMESPACE}", f"params_file:={file}"]
        return [["ros2", "launch", "--noninteractive", "tracker_ros", "replay.launch.py", *arguments]]
    options = ["--ros-args", "-r", f"__ns:=/{NAMESPACE}", "--params-file", str(file)]
    return [[sys.executable, "-m", f"tracker_ros.ros.{node}", *options] for node in ("tracker_node", "player_node")]


def play(args: argparse.Namespace, stack: ExitStack) -> None:
    """Run the demo. What it starts ends with the stack."""
    if bool(args.video) != bool(args.box):
        raise InputError("give both a video and the target's box in its first frame: VIDEO=clip.mp4 BOX=X,Y,W,H")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if args.video:
        video, box = os.path.expanduser(args.video), args.box
    else:
        print("Rendering a scene: a car on a road, which passes under a bridge.", flush=True)
        scene = Scene(960, 540, frames=240, occluder=True)
        video, box = str(scene.save(folder / "scene.mp4")), ",".join(map(str, scene.box(0) or ()))
    Box.parse(box)
    if os.path.exists(args.out) and os.path.exists(video) and os.path.samefile(args.out, video):
        raise InputError(f"the annotated video would overwrite {video}: name another with OUT=")
    writer = stack.enter_context(VideoWriter(args.out, Video(video).fps))

    prepare_for_images()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stack.callback(rclpy.try_shutdown)
    listener, processes = Listener(writer), []
    for command in commands(video, box, args.tracker, folder):
        processes.append(process := stack.enter_context(subprocess.Popen(command)))
        stack.callback(process.send_signal, signal.SIGINT)
    while all(process.poll() is None for process in processes):
        rclpy.spin_once(listener, timeout_sec=0.1)
    if not listener.seen or any(process.returncode for process in processes):
        raise InputError("the demo failed: see the messages above")
    print(f"The target was seen in {listener.seen} of {listener.frames} tracked frames. Wrote {args.out}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", default="", help="A video file or a folder of images. Default: a rendered scene.")
    parser.add_argument("--box", default="", help="The target in its first frame, as X,Y,W,H.")
    parser.add_argument("--tracker", default="auto")
    parser.add_argument("--out", default="demo.mp4", help="The annotated video to write.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            play(parser.parse_args(), stack)
    except InputError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
