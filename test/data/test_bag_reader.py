import numpy as np
import pytest

from test.data.bags import EPOCH_NS, STEP_NS, record
from tracker_ros.data.bag_reader import Bag, is_bag
from tracker_ros.errors import InputError

IMAGES = [np.full((32, 48, 3), (10, 50 * index, 200), np.uint8) for index in range(4)]


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", ".mcap"), ("SQLITE3", ".db3")])
@pytest.mark.parametrize("encoding", ["rgb8", "nv12", "jpeg"])
def test_frames_come_with_their_headers(tmp_path, storage, suffix, encoding):
    folder = record(tmp_path / "bag", IMAGES, {"/image": encoding}, storage)
    for path in (folder, folder / f"bag{suffix}", folder / "metadata.yaml"):
        assert is_bag(path)
        bag = Bag(path)
        shots = list(bag)
        assert (bag.length, bag.fps) == (4, 25)
        assert [shot.time for shot in shots] == pytest.approx([0, 0.05, 0.1, 0.15])
        assert (shots[2].stamp_ns, shots[2].frame_id) == (EPOCH_NS + 2 * STEP_NS, "eye")
        np.testing.assert_allclose([shot.frame.pixels() for shot in shots], IMAGES, atol=3)


def test_the_topic_must_be_chosen_among_several(tmp_path):
    path = record(tmp_path / "bag", IMAGES, {"/left": "mono8", "/right/compressed": "png"})
    for topic in (None, "/front"):
        with pytest.raises(InputError, match=r"--topic: /left \(4 frames\), /right/compressed"):
            Bag(path, topic)
    assert np.array_equal([shot.frame.pixels() for shot in Bag(path, "right/compressed")], IMAGES)


@pytest.mark.parametrize(
    ("stamps", "times"),
    [([0, 0, 0, 0], [0, 0.04, 0.08, 0.12]), ([5e9, 5.1e9, 1e9, 1.1e9], [0, 0.1, 0.14, 0.24])],
)
def test_time_rises_when_stamps_do_not(tmp_path, stamps, times):
    path = record(tmp_path / "bag", IMAGES, {"/image": "bgr8"}, stamps=[int(stamp) for stamp in stamps])
    assert [shot.time for shot in Bag(path)] == pytest.approx(times)


@pytest.mark.parametrize("encoding", ["bgr8", "jpeg"])
def test_a_damaged_frame_is_skipped_unless_it_is_the_first(tmp_path, encoding):
    bag = Bag(record(tmp_path / "later", IMAGES, {"/image": encoding}, damaged=[1]))
    assert [shot.number for shot in bag] == [0, 2, 3]
    assert "truncated" in bag.skipped[0]
    with pytest.raises(InputError, match=r"first frame.*truncated"):
        list(Bag(record(tmp_path / "first", IMAGES, {"/image": encoding}, damaged=[0])))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_bad_bag_names_its_cause(tmp_path, storage):
    with pytest.raises(InputError, match="holds no Image"):
        Bag(record(tmp_path / "empty", [], {"/image": "bgr8"}, storage))
    folder = record(tmp_path / "bag", IMAGES, {"/image": "bgr8"}, storage)
    (file,) = folder.glob("bag.*")
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(InputError, match="cannot read the bag"):
        list(Bag(folder))
    (folder / "metadata.yaml").unlink()
    with pytest.raises(InputError, match=r"no metadata\.yaml"):
        Bag(folder)
