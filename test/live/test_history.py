import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.errors import InputError
from tracker_ros.ros.live.history import History

MS = 10**6
START = 1_700_000_000 * 10**9


def filled(stamps, keep_s=3.5, max_bytes=10**9, history=None):
    history = history or History()
    for stamp in stamps:
        history.add(None, stamp, 100)
        history.trim(keep_s, max_bytes)
    return history


def stamps(frames, step_ms=40):
    return [START + index * step_ms * MS for index in frames]


def test_finds_a_frame_three_seconds_old_and_says_when_one_is_gone():
    history = filled(stamps(range(201)))
    assert history.find(START + 5000 * MS, history.newest).number == 126
    with pytest.raises(InputError, match=r"is gone.*4\.00 s old.*history_s"):
        history.find(START + 4000 * MS, history.newest)


def test_memory_is_bounded_but_the_newest_frame_stays():
    assert filled(stamps(range(50)), max_bytes=1000).size_bytes == 1000
    history = filled(stamps(range(50)), max_bytes=0)
    assert [shot.number for shot in history.until(history.newest)] == [50]


def test_a_stamp_between_frames_means_the_nearer_unless_both_are_far():
    history = filled(stamps([0, 1, 2, 20]))
    assert history.find(START + 50 * MS, history.newest).number == 2
    assert history.find(START + 900 * MS, history.newest) is None
    with pytest.raises(InputError, match="never came"):
        history.find(START + 400 * MS, history.newest)


def test_a_looping_bag_finds_the_latest_pass():
    history = filled(stamps([*range(10), *range(5)]))
    assert history.jumps == 1
    assert history.find(START + 80 * MS, history.newest).number == 13
    assert history.find(START + 320 * MS, history.newest).number == 9


def test_time_follows_the_stamps_but_not_a_clock_that_is_set():
    history = filled([5 * MS, 205 * MS, START, START + 100 * MS])
    steps = [b.time - a.time for a, b in pairwise(history.until(history.newest))]
    assert steps[::2] == pytest.approx([0.2, 0.1])
    assert steps[1] < 3


@given(st.lists(st.one_of(st.just(0), st.integers(-(2**60), 2**60), st.integers(0, 10**9)), min_size=2))
def test_time_always_goes_forward(any_stamps):
    history = History()
    times = [history.add(None, stamp, 1).time for stamp in any_stamps]
    assert all(a < b for a, b in pairwise(times))


def test_pinned_frames_are_thinned_evenly_until_the_pin_ends():
    history = filled(stamps([0]))
    first = history.newest
    history.pin(first, 600)
    filled(stamps(range(1, 250)), max_bytes=5000, history=history)
    shots = history.until(history.newest)
    assert (shots[0], len(shots)) == (first, 50)
    assert max(b.time - a.time for a, b in pairwise(shots)) < 0.4
    history.pin(first, 0)
    time.sleep(0.001)
    history.trim(3.5, 5000)
    assert history.until(history.newest)[0].time > 6
