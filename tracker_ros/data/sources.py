"""One stream of frames from any source, decoded ahead of the tracker."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tracker_ros.data.video import Video
from tracker_ros.frame import Frame

Item = TypeVar("Item")
AHEAD = 4  # frames
CLOSING_S = 1.0  # how long to wait for a reader that may be stuck on a dead camera


@dataclass(frozen=True)
class Shot:
    """A frame and its place in its source."""

    number: int  # from 0; it also counts frames that were dropped or damaged
    time: float  # s since the first frame, always rising
    frame: Frame
    stamp_ns: int  # as in a bag's header; for other sources, `time`
    recorded_ns: int  # when a bag received it; for other sources, `time`
    frame_id: str = "camera"


def video_shots(video: Video) -> Iterator[Shot]:
    """Yield the frames of a video, image folder or camera."""
    for number, (time, image) in enumerate(video):
        yield Shot(number, time, Frame.from_array(image), round(time * 1e9), round(time * 1e9))


def read_ahead(items: Iterable[Item], newest_only: bool = False) -> Generator[Item, None, None]:
    """Yield items that another thread takes from `items`, and then raise what it raised, if anything.

    With `newest_only`, as a camera needs, an item that is still waiting gives way to the next one.
    """
    waiting: deque[Item] = deque(maxlen=1 if newest_only else None)
    changed = threading.Condition()
    ended, closed = False, False
    failure: BaseException | None = None

    def read() -> None:
        nonlocal ended, failure
        try:
            for item in items:
                with changed:
                    waiting.append(item)
                    changed.notify_all()
                    changed.wait_for(lambda: closed or len(waiting) < AHEAD)
                if closed:
                    break
        except BaseException as error:
            failure = error
        with changed:
            ended = True
            changed.notify_all()

    reader = threading.Thread(target=read, name="read_ahead", daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or ended)
                if not waiting:
                    break
                item = waiting.popleft()
                changed.notify_all()
            yield item
        if failure:
            raise failure
    finally:
        with changed:
            closed = True
            changed.notify_all()
        reader.join(CLOSING_S)
