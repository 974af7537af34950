from contextlib import closing

import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from tracker_ros.box import Box
from tracker_ros.data.bag_reader import Bag
from tracker_ros.data.bag_writer import BagWriter
from tracker_ros.data.sources import Shot
from tracker_ros.frame import Frame
from tracker_ros.track import State, Track

# Of vision_msgs 4.1.1, as ROS 2 Jazzy's generator computes them. Each covers the types inside it.
HASHES = {
    "/detection": "RIHS01_0d12b69df5c593b3455b7346fac8205437a7d4bcb09b9e0e0b2dde787ded38ea",
    "/detections": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path, image = tmp_path_factory.mktemp("bag") / "out", np.full((60, 80, 3), 90, np.uint8)
    with closing(BagWriter(path)) as writer:
        for number, state in enumerate([State.TRACKING, State.COASTING]):
            shot = Shot(number, number / 10, Frame.from_array(image), 7_000_000_005 + number, 9 * 10**9 + number, "eye")
            second = Track("2", Box(70, 10, 20, 10), 0.6, State.TRACKING)
            writer.write(shot, [Track("1", Box(10, 20, 30, 10), 0.75, state), second], image)
    return path


def test_the_types_are_upstreams(bag):
    with Reader(bag) as reader:
        assert {each.topic: each.digest for each in reader.connections}.items() >= HASHES.items()


def test_the_mcap_projects_own_reader_decodes_it_from_the_file_alone(bag):
    decoder = pytest.importorskip("mcap_ros2.decoder")
    from mcap.reader import make_reader

    messages = {}
    with (bag / "out.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[decoder.DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages():
            messages.setdefault(channel.topic, []).append(message)
    (primary,) = messages["/detection"]
    assert (primary.header.stamp.sec, primary.header.stamp.nanosec, primary.header.frame_id) == (7, 5, "eye")
    box = primary.bbox
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (25, 25, 30, 10)
    assert primary.results[0].hypothesis.score == 0.75
    assert [[each.id for each in array.detections] for array in messages["/detections"]] == [["1", "2"], ["2"]]
    assert messages["/detections"][1].detections[0].bbox.size_x == 10  # cut at the image's edge


def test_the_pictures_are_there(bag):
    assert [round(shot.frame.pixels().mean()) for shot in Bag(bag)] == [90, 90]
