import numpy as np
import pytest

from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.rendered import Scene


def test_the_seed_fixes_the_picture():
    first, again, other = (Scene(160, 120, seed=seed).image(3) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("size", [(640, 360), (361, 640), (1920, 1080)])
@pytest.mark.parametrize("index", [0, 40, 1_000_000])
def test_the_true_box_fits_the_vehicles_pixels(size, index):
    difference = Scene(*size).image(index) != Scene(*size, vehicles=0).image(index)
    rows, columns = np.nonzero(difference.any(2))
    box = Scene(*size).box(index)
    assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == pytest.approx(
        box.corners, abs=1 + box.w / 60
    )


def test_the_bridge_hides_the_vehicle_once(tmp_path):
    Scene(160, 120, frames=60, occluder=True).save(tmp_path / "bridge.mp4")
    (clip,) = find_clips(tmp_path)
    assert np.count_nonzero(np.diff(clip.present)) == 2
    assert clip.present[[0, 30, -1]].tolist() == [True, False, True]
    with_vehicle, without = (Scene(160, 120, frames=60, occluder=True, vehicles=count).image(30) for count in (1, 0))
    assert np.array_equal(with_vehicle, without)


def test_sixteen_vehicles_stay_in_view_at_the_size_asked_for():
    scene = Scene(1280, 720, target_px=60, vehicles=16)
    for box in (scene.box(index, vehicle) for index in range(0, 300, 10) for vehicle in range(16)):
        assert box.clipped(1280, 720) == pytest.approx(box)
        assert 60 <= box.w <= 64
