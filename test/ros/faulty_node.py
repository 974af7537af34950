"""tracker_node whose tracker has the fault named in the file $FAULT: slow, stuck, exception, memory or nan."""

import math
import os
import time
from dataclasses import replace
from pathlib import Path

import torch

from tracker_ros.box import Box
from tracker_ros.ros.tracker_node import main
from tracker_ros.tracker import Tracker

SLOW_S = 0.1
ERRORS = {"exception": ZeroDivisionError("a bug"), "memory": torch.cuda.OutOfMemoryError("CUDA out of memory")}
update, tracks = Tracker.update, Tracker.tracks.fget


def fault():
    return Path(os.environ["FAULT"]).read_text()


def faulty_update(*args, **kwargs):
    began = time.monotonic()
    while fault() == "stuck":
        time.sleep(0.05)
    if error := ERRORS.get(fault()):
        raise error
    result = update(*args, **kwargs)
    if fault() == "slow":
        time.sleep(max(0, began + SLOW_S - time.monotonic()))
    return result


def faulty_tracks(tracker):
    return [replace(track, box=Box(math.nan, 0, 9, 9)) if fault() == "nan" else track for track in tracks(tracker)]


if __name__ == "__main__":
    Tracker.update, Tracker.tracks = faulty_update, property(faulty_tracks)
    main()
