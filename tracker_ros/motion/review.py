"""Second opinions on a track, taken a few times a second after the result has gone out.

A tracker that has slid onto something else learns it and is then sure of it. Only what it knew before can tell.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from tracker_ros.box import Box, iou
from tracker_ros.motion.base import Looking
from tracker_ros.motion.choice import Option
from tracker_ros.motion.peaks import Peak, peaks

if TYPE_CHECKING:
    from tracker_ros.motion.target import MotionTarget

SWERVE_S = 0.35  # how far back a crossing is assumed to have begun
SURE = 1.8  # log odds at which a second opinion counts
AUDIT = 1
GHOST = 1


def undo_swap(target: MotionTarget, seen: Option) -> Looking[bool]:
    """If the track has swerved, and the target is still on its old course, go back to it: a look-alike crossed."""
    then = target.history.before(target.time - SWERVE_S)
    course = copy(then.filter)
    course.predict(target.time - then.time, target.camera.offset - then.camera_offset)
    swerve = course.distance(seen.box)
    if not GHOST or then is target.history.first or target.time - then.time > 1 or not 0.6 < swerve < 3:
        return False
    (found,) = yield [target.query(then.memory, course.box)]
    for peak in peaks(found, target.calibration)[:1]:
        on_course = course.distance(peak.box) < min(0.6, swerve / 2)
        if on_course and iou(peak.box, seen.box) < 0.15 and peak.log_odds > max(SURE, seen.peak.log_odds - SURE):
            course.correct(peak.box, 1.0, target.frame_s)
            target.filter = course
            target.history.roll_back(then)
            return True
    return False


def ask_first_view(target: MotionTarget, box: Box) -> Looking[tuple[Peak | None, Peak | None]]:
    """Return what the memory of the first view alone sees for sure: at the box, and elsewhere instead of it."""
    (found,) = yield [target.query(target.history.first.memory, target.expected(0.0))]
    seen = peaks(found, target.calibration)
    if not seen or seen[0].log_odds < SURE:
        return None, None
    if iou(seen[0].box, box) > 0.2:
        return seen[0], None
    also_here = any(peak.log_odds > -SURE and iou(peak.box, box) > 0.3 for peak in seen)
    return None, None if also_here else seen[0]
