"""Frames and boxes in, detections out, between real processes."""

import math
import re
import threading

import numpy as np
import pytest
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, ObjectHypothesisWithPose

from test.ros.rig import FRAME_NS, SCENE, Rig, overlap, picture
from tracker_ros.box import Box
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.ros.common.messages import box_of, detection_of, stamp_from_ns, stamp_ns

BLACK = np.zeros_like(picture(0))


def test_follows_a_real_clip_and_carries_its_headers(rig, clips):
    clip = find_clips(clips, ["uav123-car9"])[0][:60]
    first, *images = clip.images()
    assert rig.select(Box(*clip.truth[0]), header=rig.send(first).header) is None
    arrays = [rig.send(image) for image in images]
    rig.wait(lambda: len(rig.primaries) == len(arrays))
    assert [array.detections for array in arrays] == [[detection] for detection in rig.primaries]
    assert [detection.header for detection in rig.primaries] == [array.header for array in arrays]
    assert np.mean([overlap(*pair) for pair in zip(rig.primaries, clip.truth[1:], strict=True)]) > 0.7


def test_a_detection_reads_back_as_the_box_that_was_given(rig):
    selection, result = detection_of(SCENE.box(0)), ObjectHypothesisWithPose()
    result.hypothesis.class_id = "car"
    selection.results.append(result)
    rig.answered(lambda: rig.boxes.publish(selection))
    (detection,) = rig.send(picture(0)).detections
    centre, (result,) = detection.bbox.center.position, detection.results
    half_x, half_y = detection.bbox.size_x / 2, detection.bbox.size_y / 2
    corners = centre.x - half_x, centre.y - half_y, centre.x + half_x, centre.y + half_y
    assert corners == pytest.approx(SCENE.box(0).corners, abs=4)
    assert (result.hypothesis.class_id, detection.id) == ("car", rig.status["primary"])
    assert 0.5 < result.hypothesis.score <= 1
    assert result.pose == ObjectHypothesisWithPose().pose, "no position may be invented"
    assert not rig.bearings


def test_a_turned_box_selects_the_upright_one_around_it():
    detection = detection_of(Box.from_centre(50, 50, 40, 20))
    detection.bbox.center.theta = math.pi / 2
    assert box_of(detection) == pytest.approx((40, 30, 20, 40))


def test_a_box_three_seconds_late_catches_up_and_an_older_one_is_refused(rig):
    headers = [rig.send(picture(index), rig.stamp_ns + 3 * FRAME_NS).header for index in range(0, 121, 3)]
    assert rig.select(SCENE.box(30), header=headers[10]) is None
    rig.wait(lambda: rig.status["state"] == "tracking" and not rig.status["note"])
    id = rig.status["primary"]
    assert "is gone" in rig.select(SCENE.box(0, 1), header=headers[0])
    rig.follows(range(121, 124), id)


def test_several_targets_and_the_primary(rig):
    primary = rig.start()
    assert rig.select(SCENE.box(0, 1), "b") is rig.select(SCENE.box(0, 2), "c") is None
    assert "max_targets" in rig.select(SCENE.box(0), "d")
    found = {detection.id: detection for detection in rig.send(picture(1)).detections}
    assert all(overlap(found[id], SCENE.box(1, vehicle)) > 0.5 for vehicle, id in enumerate([primary, "b", "c"]))
    assert rig.states == dict.fromkeys(found, "tracking")
    assert rig.select(Box(0, 0, 0, 0), primary) is None
    assert [detection.id for detection in rig.send(picture(2)).detections] == ["b", "c"]
    assert [detection.id for detection in rig.primaries] == [primary]
    rig.stop()
    assert not rig.send(picture(3)).detections


@pytest.mark.parametrize(
    ("box", "reason"),
    [(Box(9, 9, 0, 0), "is empty"), (Box(math.nan, 9, 20, 20), "not finite"), (Box(900, 9, 20, 20), "outside")],
)
def test_a_bad_box_is_refused_and_the_target_kept(rig, box, reason):
    id = rig.start()
    assert reason in rig.select(box)
    rig.logs(reason)
    rig.follows([1], id)


def test_a_target_that_is_gone_coasts_on_predictions_and_is_found_again(rig):
    predictions = rig.listen(Detection2DArray, "predictions")
    id = rig.start()
    rig.wait(lambda: rig.follows([0]) or predictions)
    rig.follows(range(1, 10))
    rig.send(BLACK)
    rig.send(BLACK)
    hidden = rig.send(BLACK)
    assert (hidden.detections, rig.status["state"]) == ([], "coasting")
    rig.wait(lambda: stamp_ns(predictions[-1].header.stamp) > stamp_ns(hidden.header.stamp))
    (predicted,) = predictions[-1].detections
    assert (predicted.id, predicted.header.frame_id) == (id, "camera_optical")
    assert overlap(predicted, SCENE.box(12)) > 0.3
    assert rig.set(coast_s=0.1).successful
    for _ in range(4):
        assert not rig.send(BLACK).detections
    assert (rig.status["state"], rig.status["primary"]) == ("lost", id)
    rig.wait(lambda: not predictions[-1].detections)
    assert any(rig.send(picture(index)).detections for index in range(17, 47))
    assert (rig.status["state"], rig.status["primary"]) == ("tracking", id)


def test_thresholds_change_at_run_time_and_bad_values_are_refused(rig):
    rig.start()
    for bad in (1.5, math.nan, "high"):
        assert "tracking_score" in rig.set(tracking_score=bad).reason
    assert "read-only" in rig.set(device="cuda").reason
    rig.follows([1])
    assert rig.set(tracking_score=1).successful
    assert not rig.send(picture(2)).detections


def test_a_late_result_is_no_detection(rig):
    rig.start()
    rig.select(SCENE.box(0, 1), "b")
    rig.set(max_age_s=0.001)
    assert not rig.send(picture(1)).detections
    assert rig.status["state"] == "coasting"
    rig.logs("raise max_age_s")


@pytest.mark.parametrize("stamps", ["zero", "looping", "constant"])
def test_odd_stamps_are_tracked_and_passed_on(rig, stamps):
    id, first = rig.start(), rig.stamp_ns
    for index in range(1, 10):
        stamp = {"zero": 0, "looping": first + index % 4 * FRAME_NS, "constant": first}[stamps]
        (detection,) = rig.send(picture(index), stamp).detections
        assert (detection.id, detection.header.stamp) == (id, stamp_from_ns(stamp))
        assert overlap(detection, SCENE.box(index)) > 0.5
    if stamps == "zero":
        assert "stamp of zero" in rig.select(SCENE.box(9), header=Header(stamp=stamp_from_ns(first)))


def test_a_flood_of_boxes_does_not_starve_frames(rig):
    rig.start()
    done, message = threading.Event(), detection_of(SCENE.box(0))

    def flood():
        while not done.wait(0.0005):
            rig.boxes.publish(message)

    before, thread = int(rig.status["accepted"]), threading.Thread(target=flood)
    thread.start()
    try:
        while int(rig.status["accepted"]) < before + 500:
            rig.follows([0] * 10)
    finally:
        done.set()
        thread.join()
    rig.boxes.publish(detection_of(SCENE.box(0), id="last"))
    rig.wait(lambda: "last" in rig.states)


def test_changing_the_tracker_hands_the_targets_over_with_no_gap(rig, tmp_path):
    id = rig.start()

    def track_until(key, text):
        def done():
            rig.follows([1, 2], id)
            rig.probe.spin(0.3)  # leaves the processor to the loading
            return re.fullmatch(text, rig.status[key])

        rig.wait(done, f"{text} as {key}", timeout_s=300)

    (tmp_path / "bad.safetensors").write_text("no weights")
    assert rig.set(weights=str(tmp_path / "bad.safetensors")).successful
    track_until("error", ".*so kestrel-tiny goes on.*bad.safetensors.*")
    assert "must be one of" in rig.set(tracker="kestrel-huge").reason
    assert rig.set(tracker="kestrel", weights="").successful
    track_until("tracker", "kestrel")
    rig.wait(lambda: rig.status["error"] == rig.status["loading"] == "")
    rig.set(tracker="auto")
    track_until("tracker", "kestrel-tiny")
    rig.follows([1, 2], id)


def test_two_nodes_give_the_same_boxes_together_as_alone(rig):
    def run(rigs):
        found = [[] for _ in rigs]
        for vehicle, each in rigs:
            each.reset().select(SCENE.box(0, vehicle))
        for index in range(1, 15):
            headers = [each.publish(picture(index)) for _, each in rigs]
            for (_, each), header, boxes in zip(rigs, headers, found, strict=True):
                each.wait(lambda each=each, header=header: each.primaries and each.primaries[-1].header == header)
                boxes.append(box_of(each.primaries[-1]))
        return found

    with Rig("two") as other:
        rigs = [(0, rig), (1, other.connect())]
        assert np.array(run(rigs)) == pytest.approx(np.array([*run(rigs[:1]), *run(rigs[1:])]), abs=0.01)
