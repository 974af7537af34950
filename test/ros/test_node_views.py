"""The pictures for people, and selecting by clicks on them."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from test.ros.harness import Probe
from test.ros.rig import FRAME_NS, SCENE, picture
from tracker_ros.drawing import COLOURS
from tracker_ros.frame import Frame
from tracker_ros.ros.live.history import History
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.worker import Report
from tracker_ros.ros.outputs.views import DebugView, PickerView
from tracker_ros.track import State


def shown(rig, pictures, header):
    return rig.wait(lambda: next((p for p in pictures if p.header.stamp == header.stamp), None), "a picture")


def has_box(bgr, box, scale):
    x, y = round((box.x + box.w / 2) * scale), round((box.y + box.h) * scale)
    return (np.abs(bgr[y - 3 : y + 4, x].astype(int) - COLOURS[State.TRACKING]).max(1) < 10).any()


def first_corner(rig, publisher, message):
    count = rig.new_log.count("first corner")
    publisher.publish(message)
    rig.wait(lambda: rig.new_log.count("first corner") > count)


@pytest.mark.parametrize("kind", [DebugView, PickerView])
def test_nothing_is_drawn_without_a_subscriber(kind):
    report = Report(History().add(None, 0, 1, Header()), Frame.from_array(picture(0)))
    with Probe("unwatched") as probe:
        view = kind(probe.node)
        view.refresh(report, None, NodeSettings())
        assert view.shown is None
        pictures = probe.listen(*((Image, "debug_image") if kind is DebugView else (PointCloud2, "picker")))
        probe.wait(lambda: view.refresh(report, None, NodeSettings()) and view.shown)
        probe.wait(lambda: pictures)


def test_the_debug_image_is_scaled_down_and_shows_the_box(rig):
    rig.set(debug_side_px=240)
    images, jpegs = rig.listen(Image, "debug_image"), rig.listen(CompressedImage, "debug_image/compressed")
    rig.start()
    header = rig.send(picture(1)).header
    image, jpeg = shown(rig, images, header), shown(rig, jpegs, header)
    assert (image.header, image.width, image.height, image.encoding) == (header, 240, 180, "bgr8")
    bgr = np.array(image.data).reshape(180, 240, 3)
    assert has_box(bgr, SCENE.box(1), 0.5)
    assert cv2.PSNR(cv2.imdecode(np.array(jpeg.data), cv2.IMREAD_COLOR), bgr) > 22


def test_the_node_has_shared_memory_enough_for_pictures_and_detections(rig):
    maps = Path(f"/proc/{rig.process.popen.pid}/maps").read_text()
    segments = [Path(name) for name in re.findall(r"/dev/shm/fast\w+$", maps, re.MULTILINE)]
    assert max(segment.stat().st_size for segment in segments) > 100 << 20


def test_two_clicks_in_rviz_select_on_the_frame_that_was_held(rig):
    rig.set(picker_rate_hz=100)
    clouds, markers = rig.listen(PointCloud2, "picker"), rig.listen(MarkerArray, "picker_markers")
    clicks, held = rig.publisher(PointStamped, "clicked_point"), rig.send(picture(0)).header
    cloud = shown(rig, clouds, held)
    assert [(field.name, field.offset) for field in cloud.fields] == [("x", 0), ("y", 4), ("z", 8), ("rgb", 12)]
    places = np.array(cloud.data).view("<f4").reshape(cloud.height, cloud.width, 4)

    def click(x, y):
        """On the point of the cloud that shows this pixel."""
        east, north = places[int(y * 320 / 480), int(x * 320 / 480), :2].tolist()
        return PointStamped(header=Header(frame_id=cloud.header.frame_id), point=Point(x=east, y=north))

    left, top, right, bottom = SCENE.box(0).corners
    first_corner(rig, clicks, click(right, top))
    for index in range(3, 136, 3):  # longer than history_s
        rig.send(picture(index), rig.stamp_ns + 3 * FRAME_NS)
    assert clouds[-1].header.stamp == held.stamp
    assert rig.answered(lambda: clicks.publish(click(left, bottom))) is None
    rig.wait(lambda: rig.status["state"] == "tracking" and not rig.status["note"])
    rig.follows([136])
    colours = np.array(shown(rig, clouds, rig.arrays[-1].header).data).reshape(240, 320, 16)[..., 12:15]
    assert has_box(colours, SCENE.box(136), 320 / 480)
    assert rig.wait(lambda: markers)[0].markers[0].header.frame_id == cloud.header.frame_id


def test_a_click_on_another_rviz_view_is_refused(rig):
    clicks = rig.publisher(PointStamped, "clicked_point")
    assert "Fixed Frame" in rig.answered(lambda: clicks.publish(PointStamped(header=Header(frame_id="map"))))


@pytest.mark.parametrize(
    ("topic", "watched", "scale"),
    [
        ("debug_image_mouse_left", (Image, "debug_image"), 0.5),
        ("debug_image/compressed_mouse_left", (CompressedImage, "debug_image/compressed"), 0.5),
        ("image_mouse_left", (Image, "debug_image"), 1),
        ("foxglove/cursor/click", (Image, "debug_image"), 0.5),
        ("foxglove/cursor/click", None, 1),
    ],
)
def test_two_clicks_in_rqt_or_foxglove_select(rig, topic, watched, scale):
    rig.set(debug_side_px=240)
    if watched:
        shown(rig, rig.listen(*watched), rig.send(picture(0)).header)
    else:
        rig.probe.spin(1)  # until the node has seen the last test's subscriber go
    left, top, right, bottom = (edge * scale for edge in SCENE.box(0).corners)
    corners = [Point(x=left, y=top), Point(x=right, y=bottom)]
    first, second = [PointStamped(point=corner) for corner in corners] if "foxglove" in topic else corners
    clicks = rig.publisher(type(first), topic)
    first_corner(rig, clicks, first)
    assert rig.answered(lambda: clicks.publish(second)) is None
    rig.follows([1, 2])


def test_a_single_point_selects(rig):
    (x, y), points = SCENE.box(0).centre, rig.publisher(PointStamped, "init_point")
    assert "outside" in rig.answered(lambda: points.publish(PointStamped(point=Point(x=-5.0, y=y))))
    assert rig.answered(lambda: points.publish(PointStamped(point=Point(x=x, y=y, z=18.0)))) is None
    rig.set(click_mode="point", point_radius_px=18)
    for id in (rig.status["primary"], None):
        (detection,) = rig.send(picture(0)).detections
        assert (detection.bbox.center.position.x, detection.bbox.center.position.y) == pytest.approx((x, y), abs=6)
        if id:
            assert rig.answered(lambda: rig.publisher(Point, "image_mouse_left").publish(Point(x=x, y=y))) is None
            assert rig.status["primary"] != id
