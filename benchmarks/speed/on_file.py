"""`tracker-ros track` on a file, beside decoding that file alone and tracking its frames alone."""

from __future__ import annotations

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from time import perf_counter

from test.data.bags import record
from tracker_ros import Tracker
from tracker_ros.cli import build_parser
from tracker_ros.cli.track import follow, run_with
from tracker_ros.data.bag_reader import Bag
from tracker_ros.data.sources import AHEAD, Shot, video_shots
from tracker_ros.data.video import Video, VideoWriter
from tracker_ros.evaluation.timing import FPS, Workload

MOST_BYTES = 1 << 30  # of decoded frames, which tracking alone takes from memory
LEAST_FRAMES = 3


class _Output(io.StringIO):
    """Notes when each frame's rows go out."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def flush(self) -> None:
        self.times.append(perf_counter())


def time_track(workload: Workload, tracker: Tracker, fps: float, seconds: float) -> dict[str, float | str]:
    """`fps`, the tracker's rate in Python, sets the file's length."""
    frames = max(min(round(seconds * fps), MOST_BYTES // (3 * workload.width * workload.height)), LEAST_FRAMES)
    with tempfile.TemporaryDirectory() as folder:
        path = _write(workload, frames, Path(folder))
        decoding_fps = _rate(_shots(path))
        first, *shots = _shots(path)
        tracker.stop()
        tracking_fps = _rate(follow(tracker, workload.boxes, first, iter(shots)))
        boxes = [f"--box={','.join(map(str, box))}" for box in workload.boxes]
        tracker.stop()
        with redirect_stderr(io.StringIO()), redirect_stdout(_Output()) as output:
            run_with(build_parser().parse_args(["track", str(path), *boxes]), lambda: tracker)
    times = output.times
    assert len(times) == frames
    return {
        "source": "bag" if path.suffix != ".mp4" else "MP4",
        "frames": frames,
        "fps": _rate_of(times),
        "decoding_fps": decoding_fps,
        "tracking_fps": tracking_fps,
        "share": _rate_of(times) / min(decoding_fps, tracking_fps),
    }


def time_help(repeats: int = 5) -> float:
    """Return the median seconds that `tracker-ros --help` takes."""
    seconds = []
    for _ in range(repeats):
        began = perf_counter()
        subprocess.run([sys.executable, "-m", "tracker_ros.cli", "--help"], stdout=subprocess.DEVNULL, check=True)
        seconds.append(perf_counter() - began)
    return sorted(seconds)[repeats // 2]


def _write(workload: Workload, frames: int, folder: Path) -> Path:
    """Write a video, or a bag for the encodings that only a camera's messages have."""
    images = [workload.images[index] for index in (0, *islice(workload.order(), frames - 1))]
    if workload.encoding != "bgr8":
        stamps = [round((1 + index / FPS) * 1e9) for index in range(frames)]
        return record(folder / "bag", images, {"/image": workload.encoding}, stamps=stamps)
    with VideoWriter(folder / "video.mp4", FPS) as writer:
        for image in images:
            writer.write(image)
    return writer.path


def _shots(path: Path) -> Iterator[Shot]:
    return iter(Bag(path)) if path.is_dir() else video_shots(Video(path))


def _rate(items: Iterable[object]) -> float:
    return _rate_of([perf_counter() for _ in items])


def _rate_of(times: Sequence[float]) -> float:
    """Leave out the start, and with it the frames that were read ahead while the targets were started."""
    times = times[min(AHEAD + 2, len(times) // 4) :]
    return (len(times) - 1) / (times[-1] - times[0])
