import threading
from itertools import count

import pytest

from tracker_ros.data.sources import AHEAD, read_ahead


def test_items_come_in_order_and_then_the_readers_error():
    def failing():
        yield from range(20)
        raise OSError("unplugged")

    items = read_ahead(failing())
    assert [next(items) for _ in range(20)] == list(range(20))
    with pytest.raises(OSError, match="unplugged"):
        next(items)


def test_reading_stays_a_bounded_way_ahead_and_stops_on_close():
    endless, threads = count(), threading.active_count()
    items = read_ahead(endless)
    next(items)
    items.close()
    assert next(endless) <= AHEAD + 2
    assert threading.active_count() == threads


def test_a_camera_gives_its_newest_frame():
    busy, done = threading.Event(), threading.Event()

    def camera():
        yield 0
        busy.wait(5)
        yield from range(1, 50)
        done.set()

    items = read_ahead(camera(), newest_only=True)
    assert next(items) == 0
    busy.set()
    done.wait(5)
    assert list(items) == [49]
