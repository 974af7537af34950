"""A tracker_node process with a camera and listeners, driven frame by frame."""

from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import cache

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Vector3Stamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2D, Detection2DArray

from test.ros.harness import TIMEOUT_S, Probe, Process
from tracker_ros.box import iou
from tracker_ros.data.rendered import Scene
from tracker_ros.ros.common.messages import box_of, detection_of, image_of, stamp_from_ns, values_of
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.settings import LoadSettings, MotionSettings

NODE = "tracker_ros.ros.tracker_node"
# Nothing times out by itself, however slow the machine is.
PATIENT = {"threads": 1, "device": "cpu", "outline": False, "max_age_s": 600.0, "frame_timeout_s": 600.0}
SCENE = Scene(480, 360, vehicles=3)  # small enough for DDS to deliver at once
FRAME_NS = 33_333_333
DEFAULTS = {**asdict(NodeSettings()), **asdict(LoadSettings()), **asdict(MotionSettings())}
picture = cache(SCENE.image)


def overlap(detection, box):
    return float(iou(box_of(detection), box))


class Rig:
    def __init__(self, namespace, parameters=None, module=NODE, kind=Image, topic="image", domain=None, **process):
        self.parameters = {**PATIENT, **(parameters or {})}
        self._exit = ExitStack()
        self.process = self._exit.enter_context(Process(module, namespace, self.parameters, **process))
        self.probe = probe = self._exit.enter_context(Probe(namespace, domain))
        self._kind, self._topic, self._namespace = kind, topic, namespace
        self._changed, self._added = {}, []
        self.statuses = probe.listen(
            DiagnosticArray, "status", QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        self.primaries = probe.listen(Detection2D, "detection")
        self.arrays = probe.listen(Detection2DArray, "detections")
        self.bearings = probe.listen(Vector3Stamped, "bearing")
        self.stamp_ns = probe.node.get_clock().now().nanoseconds
        self.camera, self._log_start = None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._exit.close()

    def wait(self, condition, what="the condition", timeout_s=TIMEOUT_S):
        def met():
            assert self.process.alive, self.process.log
            return condition()

        return self.probe.wait(met, what, timeout_s)

    def connect(self):
        """Wait until the node is active and hears us, and we it."""
        self.wait(lambda: "ready: " in self.process.log, "the node")
        self.boxes = self.probe.publisher(Detection2D, "init_box", 1000)
        self.use_camera(10)
        return self

    def use_camera(self, qos):
        """Replace the camera by a new one, and send frames until one is answered."""
        if self.camera:
            self.probe.node.destroy_publisher(self.camera)
        self.camera = self.probe.publisher(self._kind, self._topic, qos)
        self.insist(picture(0))

    def insist(self, message):
        """Send a frame again and again, as it may be lost, and return its detections."""

        def answer():
            header, count = self.publish(message), len(self.arrays)
            with suppress(TimeoutError):
                return self.probe.wait(lambda: [a for a in self.arrays[count:] if a.header == header], timeout_s=0.5)[0]

        return self.wait(answer, "an answer to a frame")

    def wrap(self, bgr):
        return image_of(bgr, Header())

    def publish(self, message, stamp_ns=None):
        """Send a message or a BGR array, by default a thirtieth of a second after the last. Return its header."""
        message = message if hasattr(message, "header") else self.wrap(message)
        self.stamp_ns = self.stamp_ns + FRAME_NS if stamp_ns is None else stamp_ns
        message.header = Header(stamp=stamp_from_ns(self.stamp_ns), frame_id="camera_optical")
        self.camera.publish(message)
        return message.header

    def send(self, message, stamp_ns=None):
        """Publish a frame, wait for its status too, and return its detections."""
        arrays, statuses = len(self.arrays), len(self.statuses)
        header = self.publish(message, stamp_ns)
        self.wait(lambda: any(status.header == header for status in self.statuses[statuses:]), "a frame's status")
        return self.wait(lambda: next((a for a in self.arrays[arrays:] if a.header == header), None), "detections")

    def answered(self, act):
        """Do something that selects, and return the reason if it is refused."""
        before = self.status
        act()
        self.wait(lambda: any(self.status[key] != before[key] for key in ("accepted", "refused")), "a selection")
        return self.status["reason"] if self.status["refused"] != before["refused"] else None

    def select(self, box, id="", header=None):
        return self.answered(lambda: self.boxes.publish(detection_of(box, header, id)))

    def start(self, index=0):
        """Select the first vehicle in a frame of the scene, and return its id."""
        self.send(picture(index))
        assert self.select(SCENE.box(index)) is None
        return self.status["primary"]

    def follows(self, indices, id=None):
        """Play frames, and check that the only detection is the first vehicle."""
        for index in indices:
            (detection,) = self.send(picture(index)).detections
            assert overlap(detection, SCENE.box(index)) > 0.5
            assert id in (None, detection.id)

    @property
    def status(self):
        entry = self.wait(lambda: self.statuses, "a status")[-1].status[0]
        return {"state": entry.message, **values_of(entry)}

    @property
    def states(self):
        return {values_of(entry)["id"]: entry.message for entry in self.statuses[-1].status[1:]}

    def diagnostics(self):
        """Return the next diagnostics of the node, as {part: values with `message` and `level`}."""
        messages, name = self.listen(DiagnosticArray, "/diagnostics"), f"{self._namespace}/tracker_node: "
        ours = self.wait(lambda: [m for m in messages if m.status[0].name.startswith(name)], "diagnostics")[0]
        return {
            e.name.removeprefix(name): {"message": e.message, "level": e.level, **values_of(e)} for e in ours.status
        }

    @property
    def new_log(self):
        return self.process.log[self._log_start :]

    def logs(self, text):
        return self.wait(lambda: text in self.process.log, f"{text!r} in the log")

    def set(self, **values):
        """Change parameters until `reset`."""
        result = self.probe.set_parameters("tracker_node", **values)
        if result.successful:
            self._changed.update(values)
        return result

    def listen(self, kind, topic, qos=100):
        """Listen until `reset`."""
        messages = []
        self._added.append(self.probe.node.create_subscription(kind, topic, messages.append, qos))
        return messages

    def publisher(self, kind, topic, qos=10):
        """Publish until `reset`."""
        self._added.append(self.probe.publisher(kind, topic, qos))
        return self._added[-1]

    def stop(self):
        assert self.probe.call(Trigger, "stop").success
        self.wait(lambda: self.status["state"] == "idle" and not self.states, "idle")

    def reset(self):
        for entity in self._added:
            self.probe.node.destroy_subscription(entity) or self.probe.node.destroy_publisher(entity)
        usual = {**DEFAULTS, **self.parameters}
        if restored := {name: usual[name] for name, value in self._changed.items() if value != usual[name]}:
            assert self.set(**restored).successful
        self._changed, self._added = {}, []
        self.stop()
        self.send(picture(0), max(self.stamp_ns + FRAME_NS, self.probe.node.get_clock().now().nanoseconds))
        for messages in (self.statuses, self.primaries, self.arrays, self.bearings):
            del messages[: -1 if messages is self.statuses else None]
        self._log_start = len(self.process.log)
        return self
