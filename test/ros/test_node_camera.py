"""Whatever a camera sends, and however it sends it."""

import os
import time
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from hypothesis import given
from hypothesis import strategies as st
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from test.ros.encode import compressed, encoded, raw, rows_of
from test.ros.rig import SCENE, Rig, overlap, picture
from tracker_ros.box import Box
from tracker_ros.data.rendered import Scene
from tracker_ros.encodings import ENCODINGS
from tracker_ros.errors import InputError
from tracker_ros.ros.common.images import frame_of_pixels, read_image
from tracker_ros.ros.common.messages import box_of, detection_of


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_tracks_the_same_scene_with_padded_rows(rig, encoding):
    rig.send(encoded(picture(0), encoding))
    rig.select(SCENE.box(0))
    for index, padding in enumerate([0, 1, 2, 64], 1):
        (detection,) = rig.send(encoded(picture(index), encoding, padding)).detections
        assert overlap(detection, SCENE.box(index)) > 0.6


def test_the_encoding_and_the_resolution_may_change_in_mid_track(rig):
    id = rig.start()
    assert rig.send(encoded(picture(1), "nv12")).detections
    rig.logs("encoding changed from 'bgr8' to 'nv12'")
    for index in (2, 3):
        (detection,) = rig.send(cv2.resize(picture(index), None, fx=1.5, fy=1.5)).detections
        assert overlap(detection, np.array(SCENE.box(index)) * 1.5) > 0.5
    rig.logs("from 480x360 to 720x540")
    rig.follows([4, 5], id)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"encoding": "h264"}, "the encoding 'h264' is not one of bgr8"),
        ({"height": 361}, "is truncated"),
        ({"step": 100}, "does not fit in a step"),
        ({"width": 0, "height": 0}, "each side must be"),
        ({"width": 16000, "height": 16000}, "over max_megapixels"),
    ],
)
def test_a_bad_image_gives_one_message_and_the_target_is_kept(rig, changes, reason):
    id, message = rig.start(), encoded(picture(1), "bgr8")
    for name, value in changes.items():
        setattr(message, name, value)
    for index in (1, 2, 3):
        rig.publish(message)
        rig.logs(reason)
        rig.follows([index], id)
    assert rig.process.log.count(reason) == 1
    assert "Traceback" not in rig.process.log


def test_a_best_effort_camera_works_and_so_does_a_restarted_one(rig):
    id = rig.start()
    try:
        rig.use_camera(qos_profile_sensor_data)
        assert rig.diagnostics()["camera"]["reliability"] == "best_effort"
        for index in range(1, 6):
            (detection,) = rig.insist(encoded(picture(index), "nv12")).detections
            assert overlap(detection, SCENE.box(index)) > 0.5
    finally:
        rig.use_camera(10)
    rig.follows([1, 2], id)
    rig.wait(lambda: rig.diagnostics()["camera"]["reliability"] == "reliable")


@pytest.mark.skipif("FASTRTPS_DEFAULT_PROFILES_FILE" in os.environ, reason="needs default Fast DDS")
def test_1080p_with_no_dds_profile_is_reliable_or_says_what_to_do(rig):
    scene = Scene(1920, 1080)
    rig.send(scene.image(0))
    rig.select(scene.box(0))
    for index in range(1, 11):
        (detection,) = rig.send(scene.image(index)).detections
        assert overlap(detection, scene.box(index)) > 0.6
    rig.stop()
    try:
        rig.use_camera(qos_profile_sensor_data)
        large, small = encoded(np.zeros((2160, 3840, 3), np.uint8), "bgr8"), encoded(picture(0), "mono8")
        rig.wait(lambda: rig.publish(large) and rig.insist(small) and "were lost on the way" in rig.process.log)
        assert "config/fastdds.xml" in rig.process.log
    finally:
        rig.use_camera(10)


def test_old_frames_are_reported_as_that_old(rig):
    rig.set(max_age_s=0.25)
    rig.send(picture(0), time.time_ns() - 300_000_000)
    rig.logs("ms old when they arrive")
    camera = rig.diagnostics()["camera"]
    assert 300 <= float(camera["frame_age_ms"]) < 60_000
    assert camera["level"] != DiagnosticStatus.OK


def test_a_compressed_camera_under_its_own_name():
    remap, topic = {"image": "cam/image_raw"}, "cam/image_raw/compressed"
    with Rig("jpeg", {"compressed": True}, kind=CompressedImage, topic=topic, remap=remap) as rig:
        rig.wrap = compressed
        wrong_topic = rig.probe.node.create_publisher(Image, "cam/image_raw", 1)
        rig.logs("no frames on /jpeg/cam/image_raw/compressed")
        assert "0 publishers, but /jpeg/cam/image_raw has one: use compressed:=false" in rig.new_log
        rig.probe.node.destroy_publisher(wrong_topic)
        rig.connect().publisher(CameraInfo, "cam/camera_info")
        id = rig.start()
        rig.follows(range(1, 6), id)
        cut = compressed(picture(6))
        cut.data = cut.data[: len(cut.data) // 2]
        header = rig.publish(cut)
        rig.logs("is truncated")
        (detection,) = rig.send(compressed(picture(7), "png")).detections
        assert overlap(detection, SCENE.box(7)) > 0.5
        assert header not in [array.header for array in rig.arrays]


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_compressed_images_are_checked_before_they_are_unpacked(kind):
    message = compressed(picture(0), kind)
    with pytest.raises(InputError, match="over max_megapixels"):
        read_image(message, 0.1)
    whole = message.data
    for length in (0, 5, 30, 700, len(whole) - 100):
        message.data = whole[:length]
        with pytest.raises(InputError, match="truncated"):
            read_image(message, 1)


@pytest.mark.parametrize("encoding", ["rgb16", "bgra16", "32FC1", "8UC3", "bayer_grbg16"])
def test_other_encodings_become_frames(encoding):
    bgr = picture(0)
    pixels = {
        "rgb16": bgr[..., ::-1].astype(np.uint16) * 16,
        "bgra16": rows_of(bgr, "bgra8").astype(np.uint16) * 257,
        "32FC1": rows_of(bgr, "mono8").astype(np.float32) / 9,
        "8UC3": bgr,
        "bayer_grbg16": rows_of(bgr, "bayer_grbg8").astype(np.uint16) * 4,
    }[encoding]
    message = raw(np.ascontiguousarray(pixels), encoding)
    if find_spec("cv_bridge"):
        frame = read_image(message, 1)
    else:
        with pytest.raises(InputError, match=r"cv_bridge.*cannot be loaded"):
            read_image(message, 1)
        frame = frame_of_pixels(pixels, encoding)
    expected = rows_of(bgr, "mono8")[..., None].repeat(3, 2) if encoding == "32FC1" else bgr
    assert np.corrcoef(frame.pixels().ravel(), expected.ravel())[0, 1] > 0.9


@st.composite
def images(draw):
    """Mostly sound messages, with any one field wrong."""
    width, height = draw(st.integers(4, 60)) * 2, draw(st.integers(4, 60)) * 2
    bgr = np.ascontiguousarray(picture(0)[150 : 150 + height, 200 : 200 + width])
    message = encoded(bgr, draw(st.sampled_from(list(ENCODINGS))), draw(st.integers(0, 5)))
    message.is_bigendian = draw(st.integers(0, 1))
    field = draw(st.sampled_from([None, None, None, "width", "height", "step", "encoding", "data"]))
    if field:
        wrong = {"encoding": st.sampled_from(["", "16UC1", "größe", *ENCODINGS]), "data": st.just(message.data[:-9])}
        setattr(message, field, draw(wrong.get(field, st.integers(0, 130) | st.integers(0, 2**32 - 1))))
    return message


coordinates = st.floats(-20, 130) | st.floats(2, 60) | st.floats()


def test_no_image_or_box_puts_a_nan_or_a_box_outside_the_image_on_any_topic(rig):
    predictions, seen = rig.listen(Detection2DArray, "predictions"), []
    rig.set(horizontal_fov_deg=80, target_height_m=1.5)
    sound = encoded(np.ascontiguousarray(picture(0)[150:270, 200:320]), "bgr8")

    @given(images(), st.builds(Box, *[coordinates] * 4), st.sampled_from(["", "", "a", "ß;$"]))
    def check(image, box, id):
        rig.answered(lambda: rig.boxes.publish(detection_of(box, id=id)))
        for message in (image, sound):
            try:
                frame = read_image(message, 36)
            except InputError:
                rig.publish(message)
                continue
            count = len(predictions)
            detections = rig.send(message).detections
            rig.wait(lambda count=count: len(predictions) > count)
            for detection in (*detections, *predictions[-1].detections):
                seen.append(detection)
                left, top, right, bottom = box_of(detection).corners
                assert 0 <= left < right <= frame.width
                assert 0 <= top < bottom <= frame.height

    rig.wait(lambda: rig.send(sound) and predictions)
    rig.probe.spin(0.3)
    check()
    assert len(seen) > 10
    assert rig.bearings
    for message in (*seen, *rig.bearings):
        assert not {"nan", "inf"} & set(str(message).translate(str.maketrans("=-,()[]", "       ")).split())
    assert "Traceback" not in rig.new_log
