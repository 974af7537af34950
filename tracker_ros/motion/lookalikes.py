"""Things that resemble the target and are known not to be it."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from tracker_ros.box import Box, iou
from tracker_ros.motion.history import Checkpoint
from tracker_ros.motion.peaks import peaks

if TYPE_CHECKING:
    from tracker_ros.motion.target import MotionTarget

APART = 0.8  # sides between two boxes that are different objects
ALIKE = 1.0  # log odds from which a thing counts as a look-alike
KEPT_S = 1.5  # look-alikes move too


class Lookalikes:
    """Nothing is in two places at once: what stood beside the target while it was in view is something else.

    A network that sees the target ignores its twins, so they cannot be listed while tracking, and that would cost
    time in every frame. Instead a doubtful candidate's place is looked up in a snapshot from before the doubt.
    """

    def __init__(self) -> None:
        self._known: deque[tuple[float, complex]] = deque(maxlen=16)  # time, and centre less the camera's offset

    def known(self, target: MotionTarget, box: Box) -> bool:
        place = complex(*box.centre) - target.camera.offset
        return any(target.time - time < KEPT_S and abs(place - at) < APART * box.side for time, at in self._known)

    def unmask(self, target: MotionTarget, box: Box, then: Checkpoint) -> bool:
        """Return whether a candidate was already there at a checkpoint, and if so remember it."""
        shift = then.camera_offset - target.camera.offset
        place = box.moved(shift.real, shift.imag)
        if then.filter.distance(place) < APART:
            return False
        scale = then.snapshot.width / target.size[0]
        (found,) = target.model.look(then.snapshot, [target.query(then.memory, place.stretched(scale, scale))])
        own = then.filter.box.stretched(scale, scale)
        others = (peak for peak in peaks(found, target.calibration) if iou(peak.box, own) < 0.1)
        if any(peak.log_odds > ALIKE for peak in others):
            self._known.append((target.time, complex(*box.centre) - target.camera.offset))
            return True
        return False
