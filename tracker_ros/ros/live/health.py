"""What went wrong lately, and how fast things run."""

from __future__ import annotations

import re
import threading
import time
import traceback
from collections import deque
from typing import Literal, NamedTuple, Protocol

from tracker_ros.errors import InputError

Part = Literal["camera", "tracker", "selection"]
CURRENT_S = 3.0  # how long a problem stays in the diagnostics
REPEAT_S: dict[Part, float] = {"camera": 30.0, "tracker": 30.0, "selection": 1.0}  # between equal lines in the log
MAX_PROBLEMS = 32  # new ones per part and CURRENT_S, so that a flood fills neither memory nor the log
TIMED_FRAMES = 300
_FIGURE = re.compile(r"-?\b\d[\d.]*(e[-+]\d+)?\b")  # not the digits of a name such as nv12 or 640x480


class Log(Protocol):
    def info(self, message: str, /) -> object: ...
    def warning(self, message: str, /) -> object: ...
    def error(self, message: str, /) -> object: ...


class Problem(NamedTuple):
    message: str
    serious: bool
    seen: float
    logged: float


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class Problems:
    """Logs a recurring problem once, and remembers it for the diagnostics. Any thread may report."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._recent: dict[Part, dict[str, Problem]] = {part: {} for part in REPEAT_S}
        self._lock = threading.Lock()

    def report(self, part: Part, message: str, serious: bool = False, detail: str = "") -> None:
        now, key = time.monotonic(), _FIGURE.sub("", message)  # other figures make no other problem
        with self._lock:
            keep_s = max(REPEAT_S[part], CURRENT_S)
            recent = self._recent[part] = {k: p for k, p in self._recent[part].items() if now - p.seen < keep_s}
            known = recent.get(key)
            # Counted apart, so that warnings cannot crowd out an error.
            peers = sum(p.serious == serious and now - p.logged < CURRENT_S for p in recent.values())
            if not known and peers >= MAX_PROBLEMS:
                return
            logged = known.logged if known and now - known.logged < REPEAT_S[part] else now
            recent[key] = Problem(message, serious, now, logged)
        if logged == now and serious:
            self.log.error(message + detail)
        elif logged == now:
            self.log.warning(message + detail)

    def failed(self, part: Part, what: str, error: Exception) -> str:
        """Report an exception, with a traceback unless it is the input's fault. Return the message."""
        message = f"{what}: {explain(error)}"
        trace = "" if isinstance(error, InputError) else "\n" + "".join(traceback.format_exception(error))
        self.report(part, message, serious=True, detail=trace)
        return message

    def current(self, part: Part) -> list[Problem]:
        with self._lock:
            return [problem for problem in self._recent[part].values() if time.monotonic() - problem.seen < CURRENT_S]


class Timing(NamedTuple):
    """Of one processed frame, in seconds."""

    latency: float  # from its arrival until its detections were published
    tracker: float  # the part of that spent in Tracker.update


class Counters:
    """Written by the worker alone."""

    def __init__(self) -> None:
        self.processed = 0
        self.dropped = 0  # frames that a newer one overtook
        self.unreadable = 0
        self.late = 0  # results past max_age_s
        self.failures = 0  # exceptions in the tracker
        self.timings: deque[Timing] = deque(maxlen=TIMED_FRAMES)  # of frames with a target
