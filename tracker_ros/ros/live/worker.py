"""The one thread that runs the tracker."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from tracker_ros.frame import Frame
from tracker_ros.ros.live.health import Counters, Problems, Timing
from tracker_ros.ros.live.history import History, Shot
from tracker_ros.ros.live.loader import Loader
from tracker_ros.ros.live.selections import Selections
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.targets import Targets, unseen
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State, Track

HEAD_START_S = 0.002  # longer than a GPU needs for a frame, and a CPU to get into its network
CATCH_UP_SLICE_S = 0.03  # after this much catching up, a waiting frame goes first
RETRY_S = 0.1  # while a selection waits for something


@dataclass(frozen=True)
class Report:
    """All that is known at one moment."""

    shot: Shot | None = None  # the last frame that could be read
    frame: Frame | None = None
    tracks: Sequence[Track] = ()  # boxes lie inside the frame; a target without one is not `tracking`
    labels: Mapping[str, str] = field(default_factory=dict)
    primary: str = ""
    note: str = ""  # why the tracks are no measurement of the present
    tracker: str = ""
    accepted: int = 0
    refused: int = 0
    reason: str = ""

    def without_sight(self, state: State, note: str) -> Report:
        return replace(self, tracks=[unseen(track, state) for track in self.tracks], note=note)


class Outputs(Protocol):
    def measured(self, report: Report) -> None:
        """Send a new frame's detections. This is the part that a controller waits for."""

    def followed(self, report: Report, predict: Callable[[float], list[Track]]) -> None:
        """Send all else about that frame."""

    def changed(self, report: Report) -> None:
        """Send a change that no frame brought."""


class Worker:
    """Works on the newest frame. Between frames it starts targets, catches them up and changes trackers."""

    def __init__(self, history: History, outputs: Outputs, problems: Problems) -> None:
        self.settings, self.motion = NodeSettings(), MotionSettings()  # replaceable at any time
        self._history, self._outputs, self._problems = history, outputs, problems
        self._wake, self._sent = threading.Event(), threading.Event()
        self.selections = Selections(history, problems, self._wake.set)
        self.loader = Loader(problems, self._wake.set)
        self.counters = Counters()
        self._thread: threading.Thread | None = None
        self._running = self._idle = False
        self._stop_request: threading.Event | None = None
        self._report = Report()
        self._doubt: tuple[State, str] | None = None  # about the last frame's result
        self._seen = 0  # the number of the last frame that was tried

    def start(self) -> None:
        """Run the loader's tracker."""
        assert self.loader.tracker
        self._targets, self._running, self._seen = Targets(self.loader.tracker), True, self._history.received
        self._announce()
        self._thread = threading.Thread(target=self._run, name="tracker")
        self._thread.start()

    def close(self) -> None:
        """End the thread, and forget all targets and frames."""
        if self._thread:
            self._running = False
            self._wake.set()
            self._thread.join()
            self._thread, self._report = None, Report()
            self._clear()
            self._history.clear()
            self._outputs.changed(replace(self._describe(None, None), tracker=""))
            del self._targets

    def on_frame(self) -> None:
        """Tell the worker of a frame in the history."""
        idle = self._idle
        self._sent.clear()
        self._wake.set()
        if idle:
            # Back in its executor the caller would run Python for a while, and the worker would wait for the GIL.
            self._sent.wait(HEAD_START_S)
        self._history.trim(self.settings.history_s, self.settings.history_mb << 20)

    def stop_tracking(self, timeout_s: float) -> bool:
        """Forget all targets and selections. Return whether that is done, so that no detection can follow."""
        done = self._stop_request = threading.Event()
        self._wake.set()
        return self._thread is None or done.wait(timeout_s)

    def _run(self) -> None:
        while self._running:
            self._wake.clear()
            try:
                busy = self._step()
            except Exception as error:
                self._problems.failed("tracker", "internal error", error)
                busy = False
            if not busy and self._running:
                self._idle = True
                self._wake.wait(RETRY_S if self.selections.pending else None)
                self._idle = False

    def _step(self) -> bool:
        """Do one round, and return whether more work is ready."""
        targets, request = self._targets, self._stop_request
        if request and not request.is_set():
            self._clear()
            self._announce()
            request.set()
        shot = self._history.newest
        if shot and shot.number > self._seen:
            self._process(shot)
        busy, current, frame = False, self._report.shot, self._report.frame
        if current and frame and self.selections.pending:
            self.selections.check(targets, current, frame)
            busy = not self.loader.ready and self.selections.start_one(targets, current)
        if current and targets.behind:
            self._catch_up(current)
            busy = True
        elif self.loader.ready:
            self.loader.install(lambda successor: targets.hand_over(successor, frame))
            busy = True
        known = self._report
        if busy or (known.accepted, known.refused) != (self.selections.accepted, self.selections.refused):
            self._announce()
        return busy

    def _process(self, shot: Shot) -> None:
        targets, counters = self._targets, self.counters
        counters.dropped += shot.number - self._seen - 1
        self._seen = shot.number
        frame = self._read(shot)
        if frame is None:
            return
        before, live, self._doubt = self._report.frame, bool(targets.live), None
        targets.tracker.settings = self.motion
        began = time.monotonic()
        if live and (failure := self._guarded(lambda: targets.follow(frame, shot.time))):
            self._doubt = State.LOST, failure
        ended = time.monotonic()
        if live and not self._doubt and ended - shot.arrival > self.settings.max_age_s:
            counters.late += 1
            self._doubt = State.COASTING, "the result came later than max_age_s"
        report = self._report = self._describe(shot, frame)
        self._outputs.measured(report)
        if live:
            counters.timings.append(Timing(time.monotonic() - shot.arrival, ended - began))
        counters.processed += 1
        self._outputs.followed(report, lambda ahead_s: [] if self._doubt else targets.predict(ahead_s, frame))
        self._sent.set()
        if self._doubt and self._doubt[0] == State.COASTING:
            self._problems.report(
                "tracker",
                f"a result took {ended - shot.arrival:.2f} s and was withheld, as max_age_s is"
                f" {self.settings.max_age_s:g}; choose a faster tracker or fewer targets, or raise max_age_s",
            )
        if before and (before.width, before.height) != (frame.width, frame.height):
            sizes = f"{before.width}x{before.height} to {frame.width}x{frame.height}"
            self._problems.report("camera", f"the image size changed from {sizes}")
        self._guarded(targets.tracker.learn)

    def _read(self, shot: Shot) -> Frame | None:
        try:
            return shot.read()
        except Exception as error:
            self._history.discard(shot)
            self.counters.unreadable += 1
            self._problems.failed("camera", "frame refused", error)
            return None

    def _guarded(self, call: Callable[[], object]) -> str:
        """Run a call into the tracker, and return what went wrong. The targets stay, as the next frame may work."""
        try:
            call()
        except Exception as error:
            self.counters.failures += 1
            return self._problems.failed("tracker", "the tracker failed", error)
        return ""

    def _catch_up(self, current: Shot) -> None:
        targets, deadline = self._targets, time.monotonic() + CATCH_UP_SLICE_S
        shots = self._history.until(current)
        while targets.behind:
            id, shot = targets.next_replay(shots)
            if frame := self._report.frame if shot is current else self._read(shot):
                self._guarded(partial(targets.tracker.update, frame, shot.time, ids=[id]))
            if time.monotonic() > deadline:
                break

    def _clear(self) -> None:
        self.selections.clear()
        self._targets.clear()

    def _describe(self, shot: Shot | None, frame: Frame | None) -> Report:
        targets, selections = self._targets, self.selections
        report = Report(
            shot,
            frame,
            targets.tracks(frame) if frame else [],
            dict(targets.labels),
            targets.primary,
            "catching up with the camera" if targets.primary in targets.behind else "",
            targets.tracker.name,
            selections.accepted,
            selections.refused,
            selections.reason,
        )
        return report.without_sight(*self._doubt) if self._doubt else report

    def _announce(self) -> None:
        self._report = self._describe(self._report.shot, self._report.frame)
        self._outputs.changed(self._report)
