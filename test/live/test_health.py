import logging

from tracker_ros.errors import InputError
from tracker_ros.ros.live.health import MAX_PROBLEMS, Problems


def test_a_recurring_problem_is_logged_once_and_stays_current(caplog):
    problems = Problems(logging.getLogger())
    for size in range(100):
        problems.failed("camera", "frame refused", InputError(f"it has {size} bytes"))
    assert caplog.messages == ["frame refused: it has 0 bytes"]
    assert [problem.message for problem in problems.current("camera")] == ["frame refused: it has 99 bytes"]
    assert not problems.current("tracker")


def test_a_flood_of_different_problems_is_bounded(caplog):
    problems = Problems(logging.getLogger())
    for length in range(1000):
        problems.report("selection", "x" * length)
    problems.report("selection", "an error still gets through", serious=True)
    assert len(caplog.messages) == MAX_PROBLEMS + 1
