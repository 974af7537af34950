import numpy as np
import pytest

from test.evaluation.scripted import NOWHERE, Echo, clip_of
from tracker_ros.errors import InputError
from tracker_ros.evaluation.runner import passes, run

TRUTH = [(index, 0, 5, 5) for index in range(10)]


def test_every_frame_is_given_with_its_time():
    tracker = Echo()
    result = run(tracker, clip_of(TRUTH)[::3])
    np.testing.assert_allclose(tracker.seen, [(0, 0), (3, 0.3), (6, 0.6), (9, 0.9)])
    assert result.boxes[:, 0].tolist() == [0, 3, 6, 9]


def test_passes_start_only_where_the_target_is_shown():
    clip = clip_of([NOWHERE, *TRUTH[1:9], NOWHERE])
    played = passes(clip, starts=2, reverse=True, every=2)
    frames = [[int(image[0, 0, 0]) for image in each.images()] for each in played]
    assert frames == [[1, 3, 5, 7, 9], [5, 7, 9], [8, 6, 4, 2, 0], [4, 2, 0]]
    with pytest.raises(InputError, match="never shows"):
        passes(clip_of([NOWHERE] * 3))


@pytest.mark.parametrize(
    ("latency_s", "given", "answered"),
    [
        (0.09, list(range(10)), list(range(10))),
        # Frame 1 is ready at 0.33 s, so it answers frame 3, which is then the newest and is ready at 0.56 s.
        (0.23, [0, 1, 3, 5, 7, 9], [0, 0, 0, 1, 1, 3, 3, 5, 5, 5]),
    ],
)
def test_in_real_time_a_busy_tracker_loses_frames_and_answers_late(latency_s, given, answered):
    tracker = Echo()
    result = run(tracker, clip_of(TRUTH), real_time=True, latency_s=latency_s)
    assert [number for number, _ in tracker.seen] == given == np.flatnonzero(~np.isnan(result.seconds)).tolist()
    assert result.boxes[:, 0].tolist() == answered
