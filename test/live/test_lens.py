import math
from dataclasses import replace

import numpy as np
import pytest

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.ros.live.lens import Intrinsics, Lens
from tracker_ros.ros.live.position import DepthImage, Range, locate, range_from_height

FX, FY, CX, CY = 700.0, 710.0, 650.0, 470.0
INFO = Intrinsics((1280, 960), (FX, 0, CX, 0, FY, CY, 0, 0, 1))
RAYS = [(0.0, 0.0), (0.3, -0.2), (-0.85, 0.6), (0.9, -0.65)]


def project(x, y, model, d):
    """The models as camera_info defines them. Pixel i's middle comes out as i + 0.5."""
    r2 = x * x + y * y
    if model == "equidistant":
        angle = math.atan(math.sqrt(r2))
        gain = angle * (1 + sum(k * angle ** (2 * i + 2) for i, k in enumerate(d))) / math.sqrt(r2) if r2 else 1
        x, y = x * gain, y * gain
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = (*d, *[0] * (8 - len(d)))
        gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
        x, y = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return np.array([FX * x + CX + 0.5, FY * y + CY + 0.5])


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("", ()),
        ("plumb_bob", (-0.3, 0.09, 0.001, -0.002, 0.0)),
        ("rational_polynomial", (0.4, -0.05, 0.001, 0.001, 0.0, 0.7, 0.02, 0.0)),
        ("equidistant", (-0.02, 0.01, -0.003, 0.001)),
        ("equidistant", (0.0, 0.0, 0.0, 0.0)),
    ],
)
@pytest.mark.parametrize(
    ("changes", "size", "corner", "factor"),
    [
        ({}, (1280, 960), (0, 0), 1),
        ({"binning": (2, 2)}, (640, 480), (0, 0), 2),
        ({"binning": (2, 2), "roi": (100, 60, 800, 400)}, (400, 200), (100, 60), 2),
        ({}, (320, 240), (0, 0), 4),
    ],
    ids=["whole", "binned", "roi", "resized"],
)
def test_a_projected_ray_comes_back(model, d, changes, size, corner, factor):
    lens = Lens.from_intrinsics(replace(INFO, model=model, d=d, **changes), *size)
    for x, y in RAYS:
        bearing = lens.bearing(*(project(x, y, model, d) - corner) / factor)
        assert bearing == pytest.approx(np.array([x, y, 1]) / math.hypot(x, y, 1), abs=1e-4)


def test_a_rectified_image_uses_the_projection_matrix_and_no_distortion():
    info = replace(INFO, model="plumb_bob", d=(-0.3, 0, 0, 0, 0), p=(500, 0, 639.5, 0, 0, 500, 479.5, 0, 0, 0, 1, 0))
    assert Lens.from_intrinsics(info, 1280, 960, rectified=True).rays([(1140, 230)])[0] == pytest.approx((1, -0.5))


def test_the_field_of_view_spans_the_width():
    x, y, z = Lens.from_fov(70, 640, 480).bearing(640, 240)
    assert (math.degrees(math.atan2(x, z)), y) == pytest.approx((35, 0))


def test_no_bearing_where_the_model_has_none():
    lens = Lens(200, 200, 640, 480, (0, 0, 0, 0), fisheye=True)
    assert lens.bearing(640 + 200 * math.radians(100), 480) is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": (math.nan, *INFO.k[1:])}, "not finite"),
        ({"model": "double_sphere", "d": (0.1, 0.5)}, "double_sphere"),
        ({"size": (1920, 1080)}, "is for 1920x1080"),
    ],
)
def test_a_calibration_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Lens.from_intrinsics(replace(INFO, **changes), 1280, 960)


@pytest.mark.parametrize(("encoding", "dtype", "unit"), [("16UC1", "<u2", 1000), ("32FC1", ">f4", 1)])
def test_depth_is_that_of_the_middle_of_the_box(encoding, dtype, unit):
    depth = np.full((240, 323), 40 * unit, dtype)  # half the image's resolution, with padded rows
    depth[105:135, 155:185] = 12 * unit
    depth[110:120, 160:170] = 0 if unit == 1000 else np.nan
    image = DepthImage(depth.tobytes(), 320, 240, depth.strides[0], encoding, dtype[0] == ">")
    assert image.range_of(Box(300, 200, 80, 80), 640, 480) == pytest.approx((12, 0.24))
    assert image.range_of(Box(320, 220, 20, 20), 640, 480) is None
    with pytest.raises(InputError, match="not aligned"):
        image.range_of(Box(300, 200, 80, 80), 640, 360)


def test_unusable_depth_images_are_refused():
    with pytest.raises(InputError, match="16UC1"):
        DepthImage(bytes(64), 8, 8, 8, "mono8")
    with pytest.raises(InputError, match="truncated"):
        DepthImage(bytes(64), 8, 8, 16, "16UC1")


def test_a_known_height_gives_the_range_unless_the_edge_cuts_the_target():
    lens = Lens(500, 500, 320, 240)
    assert range_from_height(lens, Box(400, 100, 20, 45), 480, 1.8).z_m == pytest.approx(20)
    assert range_from_height(lens, Box(400, 435, 20, 45), 480, 1.8) is None


def test_a_position_is_least_certain_along_its_ray():
    position = locate(Lens(500, 500, 320, 240), Box.from_centre(570, 140, 20, 20), Range(20, 3))
    assert position.xyz_m == pytest.approx((10, -4, 20))
    variances, axes = np.linalg.eigh(position.covariance)
    assert variances[0] > 0
    assert abs(axes[:, 2] @ position.xyz_m) == pytest.approx(np.linalg.norm(position.xyz_m), rel=1e-4)
