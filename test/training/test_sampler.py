from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from test.training import footage
from tracker_ros.data.clip import Clip
from tracker_ros.data.reels import Reel, Subject
from tracker_ros.errors import InputError
from tracker_ros.training.recipes.kestrel import SAMPLING
from tracker_ros.training.samples import Crop, Sampling
from tracker_ros.training.synthesis.effects import bounds
from tracker_ros.training.synthesis.past import wander
from tracker_ros.training.synthesis.pictures import OUTSIDE, DevicePictures, HostPictures
from tracker_ros.training.synthesis.sampler import Sampler, TrainingSets
from tracker_ros.training.synthesis.stock import take_stock
from tracker_ros.training.synthesis.subjects import Subjects

CPU = torch.device("cpu")
CROP = Crop(96, 4.0, scale=0.1, shift=0.2, warp=0)
PLAIN = Sampling((CROP,), (CROP,), grey=0, lighting=0)


def random():
    return np.random.default_rng(0)


def sampler(*paths, limit_bytes=1e9, shares=(), **more):
    return Sampler(TrainingSets(paths, shares), CPU, limit_bytes, **more)


def redness(view):
    return (view.images[:, :1] - view.images[:, 1:2] > 0.5).float()


def red_inside(view):
    """The share of red in the middle half of each true box."""
    middles = (torch.lerp(view.boxes, view.boxes.roll(2, 1), 0.25) * view.images.shape[-1]).round().long().clamp(min=0)
    return torch.stack([red[0, b[1] : b[3], b[0] : b[2]].mean() for red, b in zip(redness(view), middles, strict=True)])


def reel(frames=1, fps=10.0, category="block", box=(30, 40, 32, 20)):
    return Reel("reel", "set", [Subject(category, np.tile(np.float32(box), (frames, 1)))], None, fps, footage.SIZE)


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return sampler(footage.write_pack(tmp_path_factory.mktemp("stills") / "a.zip", clip_frames=0))


@pytest.mark.parametrize("layout", ["pack", "coco", "got10k", "large"])
def test_boxes_lie_on_their_targets(tmp_path, layout):
    path = {
        "pack": lambda: footage.write_pack(tmp_path / "a.zip"),
        "coco": lambda: footage.write_coco(tmp_path),
        "got10k": lambda: footage.write_got10k(tmp_path),
        # Cut to a window, and scaled down.
        "large": lambda: footage.write_got10k(tmp_path, 2, 2, (1920, 1080), lambda i: [900 + 9 * i, 500, 150, 100]),
    }[layout]()
    batch = sampler(path).batch(PLAIN, 24, random())
    for view in (*batch.templates, *batch.searches):
        # Padding may show another picture's target, so only the surroundings of the box count.
        grown, axis = torch.lerp(view.boxes, view.boxes.roll(2, 1), -0.15), (torch.arange(96) + 0.5) / 96
        across, down = ((axis > grown[:, :2, None]) & (axis < grown[:, 2:, None])).unbind(1)
        found, _ = bounds(redness(view) * (across[:, None, None] & down[:, None, :, None]))
        assert view.present.all()
        assert_allclose(found, view.boxes, atol=0.8 / 96)


def test_a_crop_has_its_context_margin_and_jitter(stills):
    exact, siamese = Crop(64, 2.0, warp=0), Crop(63, 1.0, margin=0.5, warp=0)
    batch = stills.batch(Sampling((exact, siamese), (replace(exact, context=5, shift=0.3, scale=0.2),)), 100, random())
    for view, side in zip(batch.templates, (2 * (32 * 20) ** 0.5, (58 * 46) ** 0.5), strict=True):
        assert_allclose(view.boxes, np.tile(0.5 + np.array([-16, -10, 16, 10]) / side, (100, 1)), atol=1e-5)
        assert_allclose(view.given, view.boxes, atol=1e-5)
    low, high = batch.searches[0].boxes.split(2, 1)
    assert 0.28 < ((low + high) / 2 - 0.5).abs().max() <= 0.3
    assert (high - low).prod(1).sqrt().log().std() == pytest.approx(0.2 / 2**0.5, rel=0.2)


def test_warped_and_troubled_samples_keep_their_boxes_on_the_target(stills):
    batch = stills.batch(replace(SAMPLING, grey=0, lighting=0, degraded=0, occluded=0, blurred=0), 40, random())
    for view in (*batch.templates, *batch.searches):
        assert 0 <= view.images.min() <= view.images.max() <= 1
        assert red_inside(view)[view.present].min() > 0.7
    assert batch.templates[0].present.all()
    assert not batch.templates[1].present.all()
    assert 5 < sum(map(torch.equal, batch.templates[0].images, batch.templates[1].images)) < 25


def test_a_share_of_targets_is_absent_unless_there_is_no_other_footage(stills, tmp_path):
    half = replace(PLAIN, absent=0.5, distracted=1.0)
    assert 0.35 < stills.batch(half, 100, random()).searches[0].present.float().mean() < 0.65
    alone = sampler(footage.write_got10k(tmp_path, clips=1))
    assert alone.batch(replace(half, occluded=1.0), 20, random()).searches[0].present.all()


def test_a_target_behind_an_occluder_counts_as_absent(stills):
    present = stills.batch(replace(PLAIN, occluded=1.0), 300, random()).searches[0].present
    assert 0.9 < present.float().mean() < 1


def test_the_same_seed_gives_the_same_batch(stills):
    images = []
    for _ in range(2):
        torch.manual_seed(0)
        images.append(stills.batch(SAMPLING, 4, random()).searches[0].images)
    assert torch.equal(*images)


def test_a_clip_gives_its_real_past_and_keeps_its_gap(tmp_path):
    def growing(index):
        return [30 + 3 * index, 40, 20 + index, 20]

    clips = sampler(footage.write_got10k(tmp_path, frames=20, box_at=growing))
    sampling = replace(PLAIN, templates=(replace(CROP, gap_s=0.2),), mirrored=0, past_s=(0.05, 0.5, 8.0))
    batch = clips.batch(sampling, 50, random())

    def frame(boxes):
        return (20 * (boxes[..., 2] - boxes[..., 0]) / (boxes[..., 3] - boxes[..., 1]) - 20).round()

    now, boxes = frame(batch.searches[0].boxes), batch.searches[0].boxes
    assert (frame(batch.templates[0].boxes) - now).abs().max() == 2
    then = (now[:, None] - torch.tensor([1, 5, 80])).clamp(min=0)
    assert torch.equal(frame(batch.past), then)
    moved_px = (boxes[:, :1] - batch.past[..., 0]) * 20 / (boxes[:, 3:] - boxes[:, 1:2])
    assert_allclose(moved_px, 3 * (now[:, None] - then), atol=0.01)


def test_a_still_gets_a_past_that_leads_to_it():
    past = wander(np.tile([100.0, 100, 40, 40], (500, 1)), np.array([4, 0.1, 1]), random())
    distances = np.nanmedian(np.hypot(*(past[..., :2] + past[..., 2:] / 2 - 120).T), 1)
    assert distances[1] < 4 < distances[2] < distances[0]
    assert 0.05 < np.isnan(past).mean() < 0.15


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("padding", ["imagenet", "mean", "black", "edge"])
def test_the_gpus_reader_gives_what_opencv_does(stills, device, padding):
    mesh = np.stack(np.meshgrid(np.linspace(-30.3, 170, 7), np.linspace(-10, 140.3, 7))) + random().random((3, 2, 7, 7))
    gathering = DevicePictures(stills.stock, torch.device(device), compiled=device == "cuda")
    (images, ids), (expected, expected_ids) = (
        pictures.read(np.array([4, 0, 4]), mesh, 48, padding) for pictures in (gathering, HostPictures(stills.stock))
    )
    assert_allclose(images.cpu(), expected, atol=0.03)  # OpenCV 4 rounds points to 1/32 pixel
    assert torch.equal(ids.cpu(), expected_ids)
    assert ids.unique().tolist() == [0, 7, OUTSIDE]


@given(st.lists(st.integers(1, 80), min_size=1, max_size=8), st.floats(0, 5e6))
def test_frames_stay_within_the_limit_and_every_clip_gets_its_turn(lengths, limit_bytes):
    stock = take_stock([[reel(length) for length in lengths]], limit_bytes, random())
    kept = np.add.reduceat(stock.stored.all(1).astype(int), stock.starts[:-1])
    used = 4 * stock.stored.prod(1).sum()
    assert used <= limit_bytes
    assert kept.sum() == sum(lengths) or used > limit_bytes - 4 * np.prod(footage.SIZE)
    assert kept.min() > 0 or kept.max() <= 4


def test_a_large_set_leaves_a_small_one_its_memory_and_fast_clips_are_thinned():
    stock = take_stock([[reel(3000)], [reel(30, fps=30.0)]], 2e6, random())
    kept = np.flatnonzero(stock.stored.all(1))
    assert kept[kept >= 3000].tolist() == list(range(3000, 3030, 3))
    assert 4 * stock.stored.prod(1).sum() > 1.9e6


def test_sets_get_their_shares_and_rare_classes_their_turn():
    sets = [[reel(category="car") for _ in range(16)] + [reel(category="boat")], [reel(40)]]
    subjects = Subjects(take_stock(sets, 1e9, random()), np.array([0] * 17 + [1]), [3, 1])
    shares = np.bincount(subjects.draw(40_000, random())) / 40_000
    assert shares[17] == pytest.approx(0.25, abs=0.01)
    assert shares[16] / shares[:16].mean() == pytest.approx(2, rel=0.1)


def test_ranks_share_out_a_large_set(tmp_path):
    sets = TrainingSets([footage.write_pack(tmp_path / "a.zip")])
    sets.sets.append([reel() for _ in range(128)])
    sets.sets[1] = [replace(each, packed=True) for each in sets.sets[1]]
    sets.shares = [1, 1]
    first, second = (set(Sampler(sets, CPU, 1e9, rank=rank, ranks=2).stock.reels) for rank in range(2))
    assert (first & second, len(first | second)) == (set(sets.sets[0]), 7 + 128)


def test_doubtful_frames_are_left_out(tmp_path, monkeypatch):
    truth = np.array([footage.box_at(0), [np.nan] * 4, footage.box_at(2)])

    def read(indices):
        assert 1 not in indices
        return (footage.picture(footage.box_at(index)) for index in indices)

    clip = Clip("flight", truth, 10.0, read, doubtful=frozenset({1}), model_labelled=True)
    monkeypatch.setattr("tracker_ros.data.training_sets.find_clips", lambda *_, **__: [clip])
    sets = TrainingSets([tmp_path])
    assert Sampler(sets, CPU, 1e9).stock.stored.all(1).tolist() == [True, False, True]
    assert sets.record()[0]["model_labelled"] == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda clip: (clip / "00000005.png").write_bytes(b""), "00000005.png is not a readable image"),
        (lambda clip: (clip / "groundtruth.txt").write_text("0.2,0.3,0.1,0.1\n" * 12), "x, y, w, h in pixels"),
        (lambda clip: (clip / "groundtruth.txt").write_text("nan,nan,nan,nan\n" * 12), "no frame with a box"),
        (lambda clip: footage.cv2.imwrite(str(clip / "00000003.png"), np.zeros((9, 8))), "frame 2 is 8x9, but"),
    ],
)
def test_footage_that_cannot_be_used_is_named_before_any_sample(tmp_path, spoil, message):
    spoil(footage.write_got10k(tmp_path, clips=1) / "train/GOT-10k_Train_000000")
    with pytest.raises(InputError, match=message):
        sampler(tmp_path)
