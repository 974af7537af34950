"""Follow objects through a video, an image folder, a bag or a camera."""

from __future__ import annotations

import argparse
import csv
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tracker_ros.allocator import reuse_freed_memory
from tracker_ros.cli import options, outputs
from tracker_ros.errors import InputError

if TYPE_CHECKING:
    from tracker_ros.data.bag_reader import Bag
    from tracker_ros.data.sources import Shot
    from tracker_ros.data.video import Video
    from tracker_ros.track import Track
    from tracker_ros.tracker import Tracker

COLUMNS = ("frame", "time", "id", "x", "y", "w", "h", "score", "state")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source", metavar="SOURCE", help="A video, a folder of images, a ROS 2 bag, a camera's number, or a stream URL."
    )
    text = "The target in the first frame: top left corner and size, in pixels. Repeat it for several."
    add("--box", action="append", required=True, metavar="X,Y,W,H", help=text)
    add("--out", type=Path, metavar="CSV", help="Write the boxes here, and not to standard output.")
    add("--video", type=Path, metavar="MP4", help="Write a video with the tracks drawn on it.")
    add("--bag", type=Path, metavar="FOLDER", help="Write the detections and the drawn frames as a new MCAP bag.")
    add("--topic", help="The image topic to read, if the bag has several.")
    text = "The frame rate of an image folder (default: 30), or one to replace a video's own."
    add("--fps", type=options.between(0.01, 1000, float), help=text)
    options.add_tracker_options(parser)


def run(args: argparse.Namespace) -> None:
    run_with(args, lambda: options.load_tracker(args.tracker, args))


def run_with(args: argparse.Namespace, load: Callable[[], Tracker]) -> None:
    """Run the command on the tracker that `load` gives, which has no targets."""
    from tracker_ros.box import Box
    from tracker_ros.data.sources import read_ahead, video_shots
    from tracker_ros.data.video import Video

    boxes = [Box.parse(text) for text in args.box]
    reuse_freed_memory()
    source = _open(args)
    _check_outputs(args)
    shots = video_shots(source) if isinstance(source, Video) else source
    with closing(read_ahead(shots, newest_only=source.live)) as frames:
        # Before the slow load: a bad box is refused at once, and a camera still shows what the boxes were meant for.
        first = next(frames, None)
        if first is None:
            raise InputError(f"{args.source} gave no frames")
        for box in boxes:
            box.selection(first.frame.width, first.frame.height)
        tracker = load()
        print(f"Tracking with {tracker}", file=sys.stderr)
        count = _record(follow(tracker, boxes, first, frames), source, args)
    if source.live:
        raise InputError(f"the camera {args.source} stopped sending frames")
    if not isinstance(source, Video) and source.skipped:
        print(f"Skipped {len(source.skipped)} damaged frames; the first was {source.skipped[0]}", file=sys.stderr)
    elif source.length and count < 0.95 * source.length - 1:  # some containers only estimate their length
        print(f"Only {count} of about {source.length} frames could be read: is the file cut short?", file=sys.stderr)


def _open(args: argparse.Namespace) -> Video | Bag:
    from tracker_ros.data.bag_reader import Bag, is_bag
    from tracker_ros.data.video import Video

    if is_bag(Path(args.source)):
        if args.fps:
            raise InputError("--fps does not apply to a bag, whose frames have stamps")
        return Bag(Path(args.source), args.topic)
    if args.topic:
        raise InputError(f"--topic applies to a bag, and {args.source} is none")
    return Video(args.source, args.fps)


def _check_outputs(args: argparse.Namespace) -> None:
    from tracker_ros.data.video import CODECS, VideoWriter

    source = Path(args.source)
    source = source.parent if source.name == "metadata.yaml" else source
    # An earlier run's results may lie among the images, and may be replaced.
    inside = [path for path in source.iterdir() if path.suffix not in {".csv", *CODECS}] if source.is_dir() else []
    for path in filter(None, (args.out, args.video)):
        outputs.check_file(path, [source, Path(args.weights).expanduser(), *inside])
    if args.video:
        VideoWriter(args.video)  # checks the name, and writes nothing
    if args.bag:
        if args.bag.exists():
            raise InputError(f"cannot write the bag {args.bag}: it exists already")
        outputs.check_folder(args.bag)
    paths = [path.resolve() for path in (args.out, args.video, args.bag) if path]
    if len(set(paths)) < len(paths):
        raise InputError("--out, --video and --bag need different names")


def follow(
    tracker: Tracker, boxes: Sequence[Sequence[float]], first: Shot, shots: Iterator[Shot]
) -> Iterator[tuple[Shot, list[Track]]]:
    """Start a target on each box, and yield every frame with its tracks."""
    for box in boxes:
        tracker.start(first.frame, box, first.time)
    yield first, tracker.tracks
    for shot in shots:
        yield shot, tracker.update(shot.frame, shot.time, learn=False)
        tracker.learn()


def _record(results: Iterator[tuple[Shot, list[Track]]], source: Video | Bag, args: argparse.Namespace) -> int:
    """Write each result as it comes, so that whatever ends the run loses none. Return the number of frames."""
    from tqdm import tqdm

    first = next(results)  # earlier files stay as they are until there is something to replace them
    states, count = Counter[str](), 0
    with ExitStack() as files:
        stream = files.enter_context(args.out.open("w", newline="")) if args.out else sys.stdout
        pictures = files.enter_context(closing(_Pictures(args, source.fps))) if args.video or args.bag else None
        # Rows on a terminal show progress by themselves, and a bar would tear them.
        bar = files.enter_context(tqdm(total=source.length, unit="frame", disable=stream.isatty() or None))
        rows = csv.writer(stream, lineterminator="\n")
        rows.writerow(COLUMNS)
        for shot, tracks in chain([first], results):
            with outputs.uninterrupted():
                rows.writerows(_rows(shot, tracks))
                stream.flush()
                if pictures:
                    pictures.add(shot, tracks)
            states.update(str(track.state) for track in tracks)
            count += 1
            bar.update()
    shares = ", ".join(f"{number / states.total():.0%} {state}" for state, number in states.most_common())
    print(f"{count} frames: {shares}", file=sys.stderr)
    return count


class _Pictures:
    """Draws and writes the video and the bag on a thread of its own, one frame behind the tracker."""

    def __init__(self, args: argparse.Namespace, fps: float) -> None:
        from tracker_ros.data.video import VideoWriter
        from tracker_ros.drawing import Overlay

        self._overlay, self._files = Overlay(), ExitStack()
        self._video = args.video and self._files.enter_context(VideoWriter(args.video, fps))
        self._bag = None
        if args.bag:
            from tracker_ros.data.bag_writer import BagWriter

            self._bag = self._files.enter_context(closing(BagWriter(args.bag)))
        self._thread = self._files.enter_context(ThreadPoolExecutor(1, "pictures"))
        self._last: Future[None] | None = None

    def add(self, shot: Shot, tracks: Sequence[Track]) -> None:
        """Raises what writing the frame before raised."""
        self._wait()
        self._last = self._thread.submit(self._write, shot, tracks)

    def close(self) -> None:
        with outputs.uninterrupted(), self._files:
            self._wait()

    def _wait(self) -> None:
        last, self._last = self._last, None
        if last:
            last.result()

    def _write(self, shot: Shot, tracks: Sequence[Track]) -> None:
        picture = self._overlay.draw(shot.frame.pixels().copy(), tracks, shot.time)
        if self._video:
            self._video.write(picture)
        if self._bag:
            self._bag.write(shot, tracks, picture)


def _rows(shot: Shot, tracks: Sequence[Track]) -> Iterable[list[object]]:
    for track in tracks:
        box = [f"{value:.2f}" for value in track.box] if track.box else [""] * 4
        yield [shot.number, f"{shot.time:.6f}", track.id, *box, f"{track.score:.4f}", track.state]
