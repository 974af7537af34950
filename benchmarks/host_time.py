"""What a frame costs besides the network: python -m benchmarks.host_time [--profile]

On a GPU this is the part of the latency that the processor decides. The network's answers are recorded once and then
replayed, so it can be measured without one. Copies to and from the GPU are not in it.
"""

import argparse
import cProfile
import pstats
from contextlib import nullcontext
from time import perf_counter
from unittest.mock import patch

import numpy as np

from tracker_ros import MotionSettings, Tracker
from tracker_ros.data.rendered import Scene
from tracker_ros.runtime import Runtime

CASES = (((1280, 720), 1), ((3840, 2160), 1), ((1280, 720), 16))  # size, targets
FRAMES, REPLAYS = 10, 30


class Tape:
    """The answers of all steps, in the order in which they were given."""

    def __init__(self):
        self.answers, self.playing = [], None

    def around(self, step):
        def taped(rows):
            if self.playing:
                return next(self.playing)
            self.answers.append(step(rows))
            return self.answers[-1]

        return taped


def fly(tracker, scene, images, targets, watch):
    tracker.stop()
    for vehicle in range(targets):
        tracker.start(images[0], scene.box(0, vehicle), 0.0)
    for index, image in enumerate(images[1:], 1):
        began = perf_counter()
        with watch:
            tracker.update(image, index / 30, learn=False)
        yield perf_counter() - began
        tracker.learn()


def median_ms(size, targets, motion, watch):
    scene, tape, compile_step = Scene(*size, vehicles=targets), Tape(), Runtime.compile
    images = [scene.image(index) for index in range(FRAMES + 1)]
    with patch.object(Runtime, "compile", lambda *args, **options: tape.around(compile_step(*args, **options))):
        tracker = Tracker(device="cpu", motion=motion, settings=MotionSettings(search_budget_ms=0))
    tape.answers.clear()
    list(fly(tracker, scene, images, targets, nullcontext()))
    seconds = []
    for _ in range(REPLAYS):
        tape.playing = iter(tape.answers)
        seconds += fly(tracker, scene, images, targets, watch)
    return 1000 * np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", action="store_true", help="also list where the time goes")
    args = parser.parse_args()
    for size, targets in CASES:
        without, with_motion = (median_ms(size, targets, motion, nullcontext()) for motion in (False, True))
        print(f"{size[0]}x{size[1]}, {targets:2} targets: {with_motion:.3f} ms, and {without:.3f} ms without motion")
        if args.profile:
            median_ms(size, targets, True, profile := cProfile.Profile())
            pstats.Stats(profile).sort_stats("tottime").print_stats(25)


if __name__ == "__main__":
    main()
