"""From a user's box or point to a target: waiting for its frame, checking it, and refusing it with a reason."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.ros.live.health import Problems, explain
from tracker_ros.ros.live.history import History, Shot
from tracker_ros.ros.live.targets import Start, Targets

Outliner = Callable[[Frame, float, float], Box]
MAX_WAITING = 300  # more than max_targets can be
MAX_NAME_LENGTH = 128
FRAME_WAIT_S = 1.0  # for the frame of a box that overtook it
PROVING_S = 1.0  # how long a late box may hold off the next late one for its target


@dataclass
class Selection:
    """What a user asked for, unchecked."""

    box: Box
    id: str = ""
    stamp_ns: int = 0  # 0: the frame that was newest when this came
    label: str = ""
    is_point: bool = False  # only the box's centre is meant
    shot: Shot | None = None  # the frame, once it is known
    deadline: float | None = None  # for the stamped frame to come
    outline: Future[Box] | None = None


class Selections:
    """`put` and `refuse` are for any thread, the rest for the worker.

    Checking is cheap and starting is not. So all are checked at once, and then the last good one per target is started.
    """

    def __init__(self, history: History, problems: Problems, wake: Callable[[], None]) -> None:
        self._history, self._problems, self._wake = history, problems, wake
        self._lock = threading.Lock()
        self._inbox: list[Selection] = []
        self._waiting: deque[Selection] = deque()
        self._checked: dict[str, Start] = {}  # by id; "" for a new primary
        self._numbers = count(1)
        self._outlining = ThreadPoolExecutor(1, "outline")
        self.outliner: Outliner | None = None
        self.accepted, self.refused, self.reason = 0, 0, ""

    def put(self, selection: Selection) -> None:
        if not selection.stamp_ns and not selection.shot:
            selection.shot = self._history.newest
        with self._lock:
            full = len(self._inbox) + len(self._waiting) >= MAX_WAITING
            if not full:
                self._inbox.append(selection)
        if full:
            self.refuse(f"{MAX_WAITING} selections are waiting already")
        self._wake()

    def refuse(self, reason: str) -> None:
        with self._lock:
            self.reason, self.refused = reason, self.refused + 1
        self._problems.report("selection", f"selection refused: {reason}")
        self._wake()

    @property
    def pending(self) -> bool:
        return bool(self._inbox or self._waiting or self._checked)

    def clear(self) -> None:
        with self._lock:
            dropped = len(self._inbox) + len(self._waiting) + len(self._checked)
            self._inbox, self._waiting, self._checked = [], deque(), {}
            if dropped:
                self.reason, self.refused = "tracking was stopped before it started", self.refused + dropped

    def check(self, targets: Targets, current: Shot, frame: Frame) -> None:
        """Take in selections in their order, up to one that must wait. `frame` is that of `current`."""
        with self._lock:
            self._waiting.extend(self._inbox)
            self._inbox.clear()
        sizes = {current: (frame.width, frame.height)}  # a flood must not decode a JPEG per box
        while self._waiting:
            try:
                if not self._admit(self._waiting[0], targets, current, sizes):
                    return
            except Exception as error:
                self.refuse(explain(error))
            self._waiting.popleft()

    def _admit(self, selection: Selection, targets: Targets, current: Shot, sizes: dict[Shot, tuple[int, int]]) -> bool:
        id, box = selection.id, selection.box
        if max(len(id), len(selection.label)) > MAX_NAME_LENGTH:
            raise InputError(f"an id or class_id may have {MAX_NAME_LENGTH} characters at most")
        if id and box.w == box.h == 0:
            self._remove(id, targets)
            return True
        shot = self._shot(selection, current)
        if shot is None:
            return False
        if shot not in sizes:
            frame = shot.read()
            sizes[shot] = frame.width, frame.height
        (x, y), (width, height) = box.centre, sizes[shot]
        if selection.is_point and not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"the point {x:g},{y:g} lies outside the {width}x{height} image")
        box = box.selection(width, height)
        future = {key or targets.primary for key in self._checked} | targets.labels.keys()
        if (id or targets.primary) not in future and len(future) >= targets.tracker.load.max_targets:
            raise InputError(f"there are already {len(future)} targets, which is max_targets")
        if selection.is_point and self.outliner:
            outlined = self._outlined(selection, shot, box)
            if outlined is None:
                return False
            box = outlined
        self.accepted += bool(self._checked.pop(id, None))  # overtaken by this one
        self._checked[id] = Start(id or self._new_id(targets), shot, box, not id, selection.label)
        return True

    def _remove(self, id: str, targets: Targets) -> None:
        if id not in targets.labels and id not in self._checked:
            raise InputError(f"the box is empty, and there is no target {id!r} to remove")
        self.accepted += 1 + bool(self._checked.pop(id, None))
        targets.remove(id)

    def _shot(self, selection: Selection, current: Shot) -> Shot | None:
        """Return the selection's frame, or None until the worker has come to it."""
        if selection.stamp_ns and not selection.shot:
            if not current.stamp_ns:
                raise InputError("the camera's frames have no stamps, so a selection needs a stamp of zero")
            selection.shot = self._history.find(selection.stamp_ns, current)
            selection.deadline = selection.deadline or time.monotonic() + FRAME_WAIT_S
            ahead_s = (selection.stamp_ns - current.stamp_ns) / 1e9
            newest = self._history.newest or current
            overdue = time.monotonic() > selection.deadline or ahead_s > 10 * FRAME_WAIT_S
            if not selection.shot and overdue and not (newest is not current and newest.stamp_ns >= selection.stamp_ns):
                raise InputError(
                    f"no frame has the stamp {selection.stamp_ns / 1e9:.3f}, which is {ahead_s:.2f} s after the newest;"
                    " use an image's stamp, or zero"
                )
            return selection.shot
        shot = selection.shot = selection.shot or current
        if shot.number <= current.number:
            return shot
        if (self._history.newest or current) is current:  # its frame proved unreadable
            selection.shot = current
            return current
        return None

    def _outlined(self, selection: Selection, shot: Shot, square: Box) -> Box | None:
        """Return the box of the object at a point, or None while another thread is finding it."""
        outliner = self.outliner
        if selection.outline is None:
            if not outliner or any(later.is_point for later in list(self._waiting)[1:]):
                return square
            self._history.pin(shot, math.inf)
            selection.outline = self._outlining.submit(lambda: outliner(shot.read(), *selection.box.centre))
            selection.outline.add_done_callback(lambda _: self._outline_done(shot))
        if not selection.outline.done():
            return None
        try:
            frame = shot.read()
            return selection.outline.result().selection(frame.width, frame.height)
        except Exception as error:
            self._problems.report("selection", f"no outline, so the point's radius is used: {explain(error)}")
            return square

    def _outline_done(self, shot: Shot) -> None:
        self._history.pin(shot, time.monotonic() - shot.arrival)  # catching up takes as long again at most
        self._wake()

    def _new_id(self, targets: Targets) -> str:
        return next(id for id in map(str, self._numbers) if id not in targets.labels and id not in self._checked)

    def start_one(self, targets: Targets, current: Shot) -> bool:
        """Start the first checked selection that can be, and return whether there was one."""
        for key, start in self._checked.items():
            # Or a stream of late boxes, as from a slow detector, would keep a target behind for ever.
            since = targets.unproven.get(key or targets.primary, -math.inf)
            if start.shot is current or time.monotonic() - since > PROVING_S:
                self._start(key, targets, current)
                return True
        return False

    def _start(self, key: str, targets: Targets, current: Shot) -> None:
        try:
            targets.start(self._checked.pop(key), current)
            self.accepted += 1
        except Exception as error:
            self.refuse(explain(error))
