"""tracker_node: a managed node that joins the parts. docs/node.md describes its interface."""

from __future__ import annotations

import gc
import sys
from contextlib import ExitStack
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from tracker_ros.ros.common.environment import prepare_for_images
from tracker_ros.ros.common.images import image_topic
from tracker_ros.ros.common.parameters import Parameters
from tracker_ros.ros.common.running import run, steady_timer
from tracker_ros.ros.inputs.camera import Camera
from tracker_ros.ros.inputs.geometry import Geometry
from tracker_ros.ros.inputs.selecting import Selecting
from tracker_ros.ros.live.clicks import Clicks
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.history import History
from tracker_ros.ros.live.loader import load_outliner
from tracker_ros.ros.live.settings import FIXED, RELOADING, NodeSettings
from tracker_ros.ros.live.worker import Worker
from tracker_ros.ros.outputs.diagnostics import Diagnostics
from tracker_ros.ros.outputs.results import Results
from tracker_ros.ros.outputs.status import Status
from tracker_ros.ros.outputs.views import Views
from tracker_ros.settings import LoadSettings, MotionSettings

WATCH_S = 0.1
STOP_WAIT_S = 0.5
# A thread that wants the GIL waits this long for one that runs Python. At the default of 5 ms, paid after each of a
# frame's many calls into OpenCV and NumPy, loading a tracker or a flood of messages would starve the worker.
GIL_SWITCH_S = 0.0002


class TrackerNode(LifecycleNode):
    """Configuring loads the tracker. While active, the node subscribes and tracks."""

    def __init__(self) -> None:
        super().__init__("tracker_node")
        self._settings = Parameters(
            self, NodeSettings, LoadSettings, MotionSettings, fixed=FIXED, on_change=self._on_parameters
        )
        self._problems, self._history, self._status = Problems(self.get_logger()), History(), Status(self)
        self._clicks, self._geometry = Clicks(self._history), Geometry(image_topic(self), self._problems)
        self._views = Views(self, lambda: self._status.report, self._clicks, self._problems)
        self._results = Results(self, self._status, self._geometry, self._views.on_news)
        self._worker = Worker(self._history, self._results, self._problems)
        self._camera: Camera | None = None
        self._active = ExitStack()
        diagnostics = Diagnostics(self, self._history, self._worker, self._geometry, self._problems)
        steady_timer(self, 1.0, lambda: diagnostics.publish(self._camera))
        steady_timer(self, WATCH_S, self._watch)
        self.create_service(Trigger, "stop", self._on_stop)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)
        self._start_due = False
        self._on_parameters(set())
        if self._settings[NodeSettings].autostart:
            self._start()

    def _start(self) -> None:
        if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def _change_state(self, change: Any, request: Any, response: Any) -> Any:
        try:
            return change(request, response)
        except RuntimeError as error:  # rclpy lets an impossible transition end the process
            self.get_logger().warning(f"lifecycle transition refused: {error}")
            return ChangeState.Response(success=False)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        settings, load = self._settings[NodeSettings], self._settings[LoadSettings]
        if not self._worker.loader.load(settings.tracker, load):
            return TransitionCallbackReturn.FAILURE
        self._worker.selections.outliner = load_outliner(load, self._problems) if settings.outline else None
        # A full collection over torch's objects would stall a frame for a tenth of a second.
        gc.collect()
        gc.freeze()
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._activate()
        except Exception as error:  # rclpy would swallow it
            self._problems.failed("tracker", "cannot activate", error)
            self.on_deactivate(state)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _activate(self) -> None:
        self._worker.start()
        self._active.callback(self._worker.close)
        self._views.start()
        self._active.callback(self._views.close)
        selecting = Selecting(self, self._worker, self._clicks, self._views, lambda: self._status.report)
        self._active.callback(selecting.close)
        self._camera = Camera(self, self._history, self._worker, self._geometry, self._problems)
        self._active.callback(self._camera.close)
        self.get_logger().info(f"ready: reading {self._camera.images.topic}")

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self._camera = None
        self._active.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        self._worker.loader.unload()
        self._worker.selections.outliner = None
        gc.unfreeze()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        self._worker.loader.unload()
        super().destroy_node()

    def _on_parameters(self, names: set[str]) -> None:
        settings, loader = self._settings[NodeSettings], self._worker.loader
        self._worker.settings = self._geometry.settings = self._views.settings = settings
        self._worker.motion = self._settings[MotionSettings]
        if "click_mode" in names:
            self._clicks.cancel()
        if names & RELOADING and loader.tracker:
            loader.replace(settings.tracker, self._settings[LoadSettings])
        elif names & RELOADING and loader.error and settings.autostart:
            self._start_due = True  # not from here: the caller waits for its answer

    def _on_stop(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._clicks.cancel()
        response.success = True
        response.message = "idle" if self._worker.stop_tracking(STOP_WAIT_S) else "idle after the frame in work"
        return response

    def _watch(self) -> None:
        loader = self._worker.loader
        if self._start_due:
            self._start_due = False
            if loader.error and not loader.tracker:
                self._start()
        if self._status.watch(self._history.newest, self._settings[NodeSettings], loader.loading, loader.error):
            self._results.end_predictions()
            if self._status.report.tracks:
                self._problems.report("camera", f"{self._status.report.note}: every target is reported lost")
        if self._camera:
            self._camera.watch()


def main() -> None:
    prepare_for_images()
    sys.setswitchinterval(GIL_SWITCH_S)
    run(TrackerNode)


if __name__ == "__main__":
    main()
