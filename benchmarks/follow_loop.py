"""The follower in a closed loop, in real time: how well it centres, and how soon it stops.

scripts/isolated .venv-ros/bin/python -m benchmarks.follow_loop [FOLDER [CLIP...]]
"""

from __future__ import annotations

import argparse

import numpy as np

from test.ros.gimbal import Gimbal, share_in_middle_third
from tracker_ros.box import Box
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.clip import Clip
from tracker_ros.data.rendered import Scene

MAX_FRAMES = 200  # they are decoded beforehand
REPEATS = 10


def centring(gimbal: Gimbal, clip: Clip) -> None:
    images, present = list(clip.images()), clip.present
    gimbal.follow(images[0], Box(*clip.truth[0]))
    centres, truth = gimbal.play(images, clip.fps)[present], clip.truth[present]
    following, fixed = share_in_middle_third(truth, centres), share_in_middle_third(truth, centres[0])
    print(f"{clip.name}: in the middle third in {following:.1%} of frames; {fixed:.1%} with the gimbal fixed")


def stopping(gimbal: Gimbal, cause: str, scene: Scene) -> None:
    image, box, times = scene.image(0), scene.box(0), []
    for _ in range(REPEATS):
        gimbal.follow(image, box)
        gimbal.play([image] * 20, 30)
        gimbal.knock(image)
        since_ns = gimbal.now_ns
        gimbal.play([np.zeros_like(image)] * (20 if cause == "loss" else 0), 30)
        gimbal.run(0.6)
        times.append(gimbal.seconds_until_zero(since_ns))
    print(f"{cause}: zero {np.median(times):.3f} s after the last good exposure (worst of {REPEATS}: {max(times):.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="Clips with ground truth. Default: a rendered scene.")
    parser.add_argument("clips", nargs="*", help="Their names or patterns.")
    args, scene = parser.parse_args(), Scene(frames=MAX_FRAMES)
    clips = find_clips(args.folder, args.clips) if args.folder else [scene.clip()]
    with Gimbal("follow_loop", simulated=False) as gimbal:
        for clip in clips:
            centring(gimbal, clip[:MAX_FRAMES])
        for cause in ("loss", "camera stop"):
            stopping(gimbal, cause, scene)


if __name__ == "__main__":
    main()
