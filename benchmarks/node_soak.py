"""Whether tracker_node's memory and latency stay flat. Exits with 1 if they do not.

scripts/isolated .venv-ros/bin/python -m benchmarks.node_soak [--frames 100000] [--restarts 1000]
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from test.ros.rig import SCENE, Rig, picture
from tracker_ros.ros.common.environment import prepare_for_images

PICTURES = 60  # played forwards and backwards
MAX_GROWTH, MAX_DRIFT = 0.02, 0.1


class Part(NamedTuple):
    frames: int  # so far
    resident_mb: float
    median_ms: float  # from publishing a frame to having its result
    tracked: float  # share of the frames


def soak(rig: Rig, frames: int, restarts: int, parts: int) -> Iterator[Part]:
    """Play frames in lockstep, with the optional outputs subscribed. Restarts take turns: new box, stop, late box."""
    heard = [rig.listen(Detection2DArray, "predictions"), rig.listen(Image, "debug_image", 1)]
    rig.set(horizontal_fov_deg=60.0, target_height_m=2.0)
    times, tracked, started, before = [], 0, 0, None
    for number in range(frames):
        index = abs((number + PICTURES) % (2 * PICTURES) - PICTURES)
        began = time.perf_counter()
        array = rig.send(picture(index))
        times.append(time.perf_counter() - began)
        tracked += len(array.detections)
        if number >= started * frames / restarts:
            if started % 3 == 1:
                rig.stop()
            header, box = before if before and started % 3 == 2 else (array.header, SCENE.box(index))
            assert rig.select(box, header=header) is None
            started += 1
        before = array.header, SCENE.box(index)
        for messages in (*heard, rig.primaries, rig.arrays, rig.bearings):
            messages.clear()
        del rig.statuses[:-1]
        if len(times) == frames // parts:
            # Without the pages of files and shared memory, which the kernel takes and gives as it likes.
            resident, shared = map(int, Path(f"/proc/{rig.process.popen.pid}/statm").read_text().split()[1:3])
            resident_mb = (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 2**20
            yield Part(number + 1, resident_mb, float(np.median(times)) * 1e3, tracked / len(times))
            times, tracked = [], 0


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--restarts", type=int, default=1000)
    parser.add_argument("--tracker", default="auto")
    parser.add_argument("--device", default="auto")
    args, parts = parser.parse_args(), []
    prepare_for_images()
    with Rig("soak", {"tracker": args.tracker, "device": args.device}) as rig:
        for part in soak(rig.connect(), args.frames, args.restarts, 20):
            print("{:7} frames  {:7.1f} MiB  {:6.2f} ms  {:6.1%} tracked".format(*part), flush=True)
            parts.append(part)
    warm = parts[1:]
    growth = max(part.resident_mb for part in warm) / warm[0].resident_mb - 1
    early, late = (np.median([part.median_ms for part in some]) for some in (warm[:5], warm[-5:]))
    print(f"after the first twentieth: memory {growth:+.2%}, latency {late / early - 1:+.1%}")
    return bool(growth < MAX_GROWTH and late / early - 1 < MAX_DRIFT)


if __name__ == "__main__":
    sys.exit(not main())
