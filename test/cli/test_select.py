from collections import Counter
from itertools import count

import cv2
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st

from test.data.bags import record
from test.data.numbered import number, picture, write_video
from tracker_ros.data.clip_list import read_list
from tracker_ros.training.selection import METHODS
from tracker_ros.training.selection.features import cut


@pytest.fixture(autouse=True)
def seen(monkeypatch):
    """Puts timm's smallest ResNet, untrained, in place of the download, and gives the size of each batch it sees."""
    create, batches = timm.create_model, []

    def untrained(name, pretrained, **options):
        torch.manual_seed(0)
        network = create("test_resnet" if name.startswith("resnet50") else name, **options)
        network.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
        return network

    monkeypatch.setattr(timm, "create_model", untrained)
    return batches


@pytest.fixture
def flights(tmp_path):
    """Seven clips of two seconds."""
    write_video(tmp_path / "flights/day 1/DJI_0001.mp4", range(65))
    write_video(tmp_path / "flights/day 2/DJI_0001.mp4", range(100, 140))
    record(tmp_path / "flights/=bag", [*map(picture, range(150, 250))], {"/eye": "jpeg"})
    return tmp_path / "flights"


@pytest.fixture
def select(cli, flights):
    rounds = count()

    def run(budget, *words):
        out = flights.parent / f"round-{next(rounds)}"
        status, _, error = cli("select", flights, "--budget", budget, "--out", out, "--clip-s", 2, *words)
        assert status == 0, error
        return read_list(out / "clips.csv"), out, error

    return run


def test_long_recordings_are_cut_and_each_clip_gets_its_picture(select):
    clips, out, error = select(99)
    firsts = {number(cv2.imread(str(out / f"pictures/{clip.name}.jpg"))): clip for clip in clips}
    assert {first: (clip.start, clip.frames, clip.topic) for first, clip in firsts.items()} == {
        0: (0, 20, None),
        20: (20, 20, None),
        40: (40, 25, None),
        100: (0, 20, None),
        120: (20, 20, None),
        150: (0, 50, "/eye"),
        200: (50, 50, "/eye"),
    }
    assert sorted(path.name for path in out.iterdir()) == ["clips.csv", "pictures", "sheet-1.jpg", "sheet-2.jpg"]
    assert (cv2.imread(str(out / "sheet-1.jpg")).shape[1], error) == (1920, "")


def test_only_new_or_changed_footage_is_described_again(select, flights, seen):
    small = select(2)[0]
    assert Counter(seen) == {1: 1, 2: 4, 3: 1, 5: 2}  # warming up; then every tenth frame, up to five
    seen.clear()
    assert select(5)[0][:2] == small
    assert len({tuple(select(5, "--method", method)[0]) for method in METHODS}) > 2
    assert not seen
    write_video(flights / "day 2/DJI_0001.mp4", range(20))
    assert (len(select(99)[0]), seen) == (6, [1, 2])


def test_a_second_round_takes_other_clips_under_other_names(select):
    earlier, out, _ = select(4)
    clips = [*earlier, *select(99, "--after", out / "clips.csv")[0]]
    assert len(clips) == len({clip.name for clip in clips}) == len({(clip.source, clip.start) for clip in clips}) == 7


def test_damaged_files_are_named_and_cost_nothing_else(select, flights):
    (flights / "empty.mp4").touch()
    (flights / "crashed.mcap").write_bytes(b"\x89MCAP0\r\n")
    short = write_video(flights / "short.mkv", range(200))
    short.write_bytes(short.read_bytes()[: short.stat().st_size // 2])
    for _ in ("decoded", "recalled"):
        clips, _, error = select(99)
        for line, name in zip(error.splitlines(), ("crashed.mcap", "empty.mp4", "short.mkv"), strict=True):
            assert name in line
        assert 7 + 2 < len(clips) < 7 + 10


def test_a_link_to_a_disk_that_is_not_mounted_is_refused_before_the_work(refusal, flights, tmp_path, seen):
    (tmp_path / "disk").symlink_to(tmp_path / "media/disk")
    assert "which is not there" in refusal("select", flights, "--budget", 2, "--out", tmp_path / "disk/chosen")
    assert not seen


def test_a_list_is_never_replaced(select, refusal, flights):
    _, out, _ = select(1)
    assert "is not empty" in refusal("select", flights, "--budget", 2, "--out", out)
    assert len(read_list(out / "clips.csv")) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing"], "missing does not exist"),
        (["--network", "nonesuch"], "cannot use the timm model 'nonesuch'"),
        (["--samples", 0], "samples must be between"),
    ],
)
def test_refusals(refusal, flights, words, message):
    assert message in refusal("select", flights, *words, "--budget", 2, "--out", flights.parent / "out")
    assert not (flights.parent / "out").exists()


@given(length=st.integers(2, 500), frames=st.integers(0, 100))
def test_cutting_keeps_every_frame_once(length, frames):
    clips = cut(length, frames)
    assert [index for clip in clips for index in clip] == list(range(length))
    assert all(2 <= len(clip) <= 1.5 * max(frames, 2) for clip in clips)
