"""Second opinions on a track, taken a few times a second after the result has gone out.

A tracker that has slid onto something else learns it, and is then sure of it. Only what it knew before can tell.
"""

from __future__ import annotations

import math
from copy import copy
from typing import NamedTuple

from tracker_ros.box import Box, iou
from tracker_ros.frame import Frame
from tracker_ros.motion import lookalikes
from tracker_ros.motion.base import Looking
from tracker_ros.motion.belief import Belief
from tracker_ros.motion.choice import Option, discoloured
from tracker_ros.motion.peaks import peaks

CROSSINGS_S = (0.35, 0.8)  # how long ago a quick crossing and a slow one would have begun
SWERVE, WIDEST_SWERVE = 0.6, 4.0  # sides off the old course
SURE, SURE_OF_SWAP = 1.8, 2.5  # log odds at which a second opinion counts
CLEARLY = 0.5  # log odds by which the track must be the better one to stay off its old course
DISCOLOURED = 1.5  # log odds by colour at which the first view's box has taken in an occluder


class Verdict(NamedTuple):
    vouched: Box | None = None  # where the first view sees the target, if that is on the track
    moved: bool = False  # it saw the target elsewhere instead, and the track has gone there


def undo_swap(belief: Belief, seen: Option) -> Looking[bool]:
    """If the track has swerved while the target is still on its old course, a look-alike crossed: go back."""
    target, history = belief.target, belief.history
    if not math.isfinite(target.model.context):
        return False
    memory = history.before(target.time - CROSSINGS_S[-1]).memory
    for ago_s in CROSSINGS_S:
        then = history.before(target.time - ago_s)
        course = copy(then.filter)
        course.predict(target.time - then.time, belief.camera.offset - then.camera_offset)
        swerve = course.distance(seen.box)
        # The first checkpoint has no course yet, that of an old one has run out, and a corrected one was wrong.
        if (
            then.time <= belief.corrected_at
            or target.time - then.time > ago_s + 0.6
            or not SWERVE < swerve < WIDEST_SWERVE
        ):
            continue
        (found,) = yield [target.query(memory, course.box)]
        for peak in peaks(found, target.calibration):
            on_course = course.distance(peak.box) < 0.75 * min(swerve, 1.0)
            sure = peak.log_odds > max(SURE_OF_SWAP, seen.peak.log_odds - SURE_OF_SWAP)
            if on_course and sure and iou(peak.box, seen.box) < 0.15:
                # The track may as well have come back from a look-alike, which is then the one on the old course.
                (here,) = yield [target.query(memory, Box.from_centre(*seen.box.centre, course.w, course.h))]
                held = [each.log_odds for each in peaks(here, target.calibration) if iou(each.box, seen.box) > 0.3]
                if held and held[0] > peak.log_odds + CLEARLY:
                    return False
                course.correct(peak.box, 1.0, target.frame_s)
                belief.filter = course
                history.roll_back(then)
                return True
    return False


def ask_first_view(belief: Belief, frame: Frame, box: Box) -> Looking[Verdict]:
    """Look with nothing but what the user selected. It cannot have drifted, though it may be out of date."""
    target, history = belief.target, belief.history
    (found,) = yield [target.query(history.first.memory, belief.expected())]
    seen = peaks(found, target.calibration)
    if not seen or seen[0].log_odds < SURE or discoloured(belief, frame, seen[0].box) > DISCOLOURED:
        return Verdict()
    if iou(seen[0].box, box) > 0.2:
        return Verdict(vouched=seen[0].box)
    also_here = any(peak.log_odds > -SURE and iou(peak.box, box) > 0.3 for peak in seen)
    if also_here or lookalikes.objections(belief, frame, seen[0].box, after_gap=False)[0] > lookalikes.DECISIVE:
        return Verdict()
    belief.filter = belief.filter.moved_to(seen[0].box)
    history.roll_back(history.vouched)
    belief.corrected_at = target.time
    return Verdict(moved=True)
