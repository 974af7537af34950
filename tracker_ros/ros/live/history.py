"""The last few seconds of frames, for boxes that come late."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tracker_ros.errors import InputError
from tracker_ros.frame import Frame

MAX_FRAMES = 2000
CLOCK_STEP_S = 10.0  # stamps that advance this much more than real time did come from a clock that was set
NEAR_NS = 100_000_000  # a stamp between two frames means the nearer one, up to this far away
ROUNDING_NS = 1000  # what a stamp loses as float64 seconds


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame as it arrived, not yet looked at."""

    number: int  # from 1
    time: float  # s; follows the stamps, but always goes forward
    stamp_ns: int
    arrival: float  # time.monotonic()
    size_bytes: int
    header: Any
    read: Callable[[], Frame]  # raises InputError


class History:
    """One thread adds and trims; any may read."""

    def __init__(self) -> None:
        self._shots: deque[Shot] = deque()
        self._lock = threading.Lock()
        self._last: Shot | None = None
        self._pin = (0.0, 0.0)  # from which frame time, until which monotonic time
        self.size_bytes = 0
        self.received = 0
        self.jumps = 0  # of the stamps

    def add(self, read: Callable[[], Frame], stamp_ns: int, size_bytes: int, header: Any = None) -> Shot:
        arrival = time.monotonic()
        shot = Shot(self.received + 1, self._time_of(stamp_ns, arrival), stamp_ns, arrival, size_bytes, header, read)
        with self._lock:
            self._shots.append(shot)
            self._last, self.received = shot, shot.number
            self.size_bytes += size_bytes
        return shot

    def _time_of(self, stamp_ns: int, arrival: float) -> float:
        if self._last is None:
            return 0.0
        stamped_s, real_s = (stamp_ns - self._last.stamp_ns) / 1e9, max(arrival - self._last.arrival, 1e-6)
        if stamp_ns and self._last.stamp_ns and stamped_s:
            if 0 < stamped_s < real_s + CLOCK_STEP_S:
                return self._last.time + max(stamped_s, 1e-6)
            self.jumps += 1
        return self._last.time + real_s

    def trim(self, keep_s: float, max_bytes: int) -> None:
        """Forget what is too old or too much. The newest frame always stays."""
        with self._lock:
            shots = self._shots
            pinned_from = self._pin[0] if time.monotonic() < self._pin[1] else float("inf")
            while len(shots) > 1:
                full = self.size_bytes > max_bytes or len(shots) > MAX_FRAMES
                if shots[0].time < pinned_from and (full or shots[-1].time - shots[0].time > keep_s):
                    index = 0
                elif full:
                    times = [shot.time for shot in shots]
                    index = min(range(1, len(times) - 1), key=lambda i: times[i + 1] - times[i - 1], default=0)
                else:
                    break
                self.size_bytes -= shots[index].size_bytes
                del shots[index]

    def pin(self, shot: Shot, for_s: float) -> None:
        """Keep the frames since `shot` for a while. Where memory runs out they are thinned evenly instead."""
        self._pin = (shot.time, time.monotonic() + for_s)

    def discard(self, shot: Shot) -> None:
        with self._lock:
            if shot in self._shots:
                self._shots.remove(shot)
                self.size_bytes -= shot.size_bytes

    def clear(self) -> None:
        with self._lock:
            self._shots.clear()
            self._last, self._pin, self.size_bytes = None, (0.0, 0.0), 0

    @property
    def newest(self) -> Shot | None:
        with self._lock:
            return self._shots[-1] if self._shots else None

    def until(self, last: Shot) -> list[Shot]:
        """Return the frames up to `last`, oldest first. They end with it, even if it is no longer kept."""
        with self._lock:
            return [*(shot for shot in self._shots if shot.number < last.number), last]

    def find(self, stamp_ns: int, last: Shot) -> Shot | None:
        """Return the frame of a stamp, or None if it comes after `last`. Raise InputError if it is gone."""
        shots = self.until(last)
        # Newest first: a looping bag repeats its stamps.
        nearest = min(reversed(shots), key=lambda shot: abs(shot.stamp_ns - stamp_ns))
        distance = abs(nearest.stamp_ns - stamp_ns)
        if distance <= ROUNDING_NS:
            return nearest
        if stamp_ns > last.stamp_ns:
            return None
        if distance <= NEAR_NS and stamp_ns > min(shot.stamp_ns for shot in shots):
            return nearest
        age_s, kept_s = (last.stamp_ns - stamp_ns) / 1e9, last.time - shots[0].time
        raise InputError(
            f"the frame stamped {stamp_ns / 1e9:.3f} is gone or never came: it is {age_s:.2f} s old, and the last"
            f" {kept_s:.2f} s are kept (history_s, history_mb)"
        )
