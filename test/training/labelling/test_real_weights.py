import numpy as np

from test.trackers.online.checks import hub_weights
from test.trackers.sam2_extra import require_transformers
from tracker_ros.box import Box, iou
from tracker_ros.data.rendered import Scene
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.sam2.model import Sam2
from tracker_ros.training.labelling.checking import Checker
from tracker_ros.weights.files import Weights

require_transformers()

TARGET, FRAMES, COVERED = Box(120, 110, 70, 36), 11, 6


def test_a_track_that_leaves_with_a_twin_is_doubtful(tmp_path):
    """A copy of the car drives over it, and only the copy comes out."""
    scene = Scene(320, 240, target_px=70)
    x, y, *_ = map(round, scene.box(0))
    car = scene.image(0)[y : y + TARGET.h, x : x + TARGET.w]
    twins = [TARGET.moved(0, 12 * (index - COVERED)) for index in range(FRAMES)]

    def encode(index):
        image = np.random.default_rng(0).integers(85, 95, (240, 320, 3), np.uint8)
        for box in [TARGET] * (index < COVERED) + [twins[index]]:
            image[box.y : box.y + box.h, box.x : box.x + box.w] = car
        return model.encode(Frame.from_array(image))

    model = Sam2(Weights("sam2", hub_weights("facebook/sam2.1-hiera-tiny"), tmp_path, ""), Runtime("cpu", "exact"), 256)
    checker = Checker(model, encode, 0.7)
    progress = checker.begin(TARGET)
    checker.extend(progress, FRAMES, lambda: None)
    assert iou(progress.labels[-1].box, twins[-1]) > 0.5  # the forward pass did jump
    assert {label.state for label in progress.labels[COVERED + 1 :]} == {"doubtful"}
