"""Loading trackers, at first in the foreground and later behind the running one."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from tracker_ros.errors import InputError
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.selections import Outliner
from tracker_ros.settings import LoadSettings

if TYPE_CHECKING:
    from tracker_ros.tracker import Tracker


def _load(name: str, settings: LoadSettings) -> Tracker:
    from tracker_ros.tracker import Tracker  # torch takes seconds, which a mistyped parameter need not wait for

    return Tracker(name, **asdict(settings))


class Loader:
    """Holds the tracker in use, and the next one until the worker takes it."""

    def __init__(self, problems: Problems, wake: Callable[[], None]) -> None:
        self._problems, self._wake = problems, wake
        self._background = ThreadPoolExecutor(1, "loader")
        self._wish = 0  # counts requests: only the last one matters
        self._exporter: subprocess.Popen[bytes] | None = None
        self._next: tuple[int, Tracker] | None = None
        self.tracker: Tracker | None = None
        self.loading = ""  # the name of the tracker that is on its way
        self.error = ""  # why the last request failed

    def load(self, name: str, settings: LoadSettings) -> bool:
        self.unload()
        try:
            self.tracker = _load(name, settings)
        except Exception as error:
            self.error = self._problems.failed("tracker", f"cannot load {name}", error)
            return False
        self._problems.log.info(f"loaded {self.tracker}")
        return True

    def _withdraw(self) -> None:
        self._wish += 1
        if self._exporter:
            self._exporter.kill()

    def unload(self) -> None:
        self._withdraw()
        self.tracker, self._next, self.loading, self.error = None, None, "", ""

    def replace(self, name: str, settings: LoadSettings) -> None:
        """Start loading another tracker. Once it is `ready`, call `install`."""
        self._withdraw()
        self._next, self.loading, self.error = None, name, ""
        self._problems.log.info(f"loading {name} in the background")
        self._background.submit(self._prepare, self._wish, name, settings)

    def _prepare(self, wish: int, name: str, settings: LoadSettings) -> None:
        try:
            running = self.tracker
            if wish == self._wish and running and running.runtime.exports:
                # Exporting a network holds the GIL for half a second at a time. Another process fills the cache, and
                # if it fails, loading here says why.
                command = [sys.executable, "-m", __name__, name, json.dumps(asdict(settings))]
                self._exporter = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                self._exporter.wait()
            if wish == self._wish:
                successor = _load(name, settings)
                self._next = (wish, successor) if wish == self._wish else None
                self._wake()
        except Exception as error:
            self._fail(wish, f"cannot load {name}", error)

    @property
    def ready(self) -> bool:
        return self._next is not None

    def install(self, hand_over: Callable[[Tracker], None]) -> None:
        waiting, self._next = self._next, None
        if waiting is None:
            return
        wish, successor = waiting
        try:
            hand_over(successor)
        except Exception as error:
            self._fail(wish, f"{successor.name} cannot take over", error)
            return
        self.tracker = successor
        if wish == self._wish:
            self.loading = ""
        self._problems.log.info(f"changed to {successor}")

    def _fail(self, wish: int, what: str, error: Exception) -> None:
        if wish == self._wish and self.tracker:
            self.error = self._problems.failed("tracker", f"{what}, so {self.tracker.name} goes on", error)
            self.loading = ""


def load_outliner(settings: LoadSettings, problems: Problems) -> Outliner | None:
    """Return SAM 2.1's box for a point, if the extra and its weights are installed. Nothing is downloaded."""
    if not find_spec("transformers"):
        return None
    try:
        from tracker_ros.runtime import Runtime
        from tracker_ros.weights.files import load_weights

        weights = load_weights("sam2")
        from tracker_ros.trackers.sam2.point import PointSelector

        return PointSelector(weights, Runtime(settings.device, settings.precision, settings.threads)).box_at
    except InputError as error:
        problems.log.info(f"a point selects a square, not an outline: {error}")
    except Exception as error:
        problems.failed("selection", "a point selects a square, as the outline model failed to load", error)
    return None


if __name__ == "__main__":
    _load(sys.argv[1], LoadSettings(**json.loads(sys.argv[2])))
