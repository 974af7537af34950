"""Tells the target from its look-alikes by tracing a candidate back in time.

Nothing is in two places at once: what stood beside the target while it was in view is something else. A network that
sees the target ignores its twins, so they cannot be listed while tracking. A snapshot remembers them all instead.
"""

from __future__ import annotations

import math

import cv2

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.motion.belief import Belief
from tracker_ros.motion.history import Checkpoint
from tracker_ros.motion.likeness import PATCH_PX, shrunk

# Matches are correlations as Fisher's z, in which 0.97 is as far above 0.92 as 0.8 is above 0.55.
CHANCE = 0.75  # the best match in a neighbourhood of unrelated things
FAMILIAR = 0.87  # the target against itself a few seconds earlier
SAME = 1.3  # one rigid thing against itself
OTHER_COST, UNFAMILIAR_COST = 8.0, 3.5  # log odds per unit of z
DECISIVE = 2.0  # log odds from which a thing counts as a look-alike
REACH, REACH_PER_S, FURTHEST = 1.5, 0.5, 2.5  # box sizes that a look-alike may have moved
LONG_S, LONG_REACH = 0.7, 6.0  # after a gap, a snapshot this old is searched this far
MOST_NOVELTY = 1.5  # log odds for a thing like the target, where nothing like it was then
AS_PREDICTED = 0.6  # sides
STALE_S = 1.5  # an older snapshot says nothing against a track that never broke: the view has changed too much


def objections(belief: Belief, frame: Frame, box: Box, after_gap: bool) -> tuple[float, float]:
    """Return the log odds against a box for resembling something else, and for not resembling the target."""
    then = belief.trusted
    age_s = belief.target.time - then.time
    if age_s > STALE_S and not after_gap:
        return 0.0, 0.0
    box = box.clipped(frame.width, frame.height) or box
    patch = shrunk(frame, box, (PATCH_PX, PATCH_PX))
    own = max(_best(cv2.matchTemplate(view.portrait, patch, cv2.TM_CCOEFF_NORMED)) for view in belief.views)
    shift = then.camera_offset - belief.camera.offset
    reach = LONG_REACH if after_gap and age_s > LONG_S else min(REACH + REACH_PER_S * age_s, FURTHEST)
    other = _best(_matches_beside_target(then, frame.width, patch, box.moved(shift.real, shift.imag), reach))
    if not after_gap:
        return OTHER_COST * max(other - max(own, CHANCE), 0), 0.0
    # A twin resembles the target as much as itself, so off the prediction a near-perfect match counts regardless.
    if own > SAME and belief.filter.distance(box) < AS_PREDICTED:
        return 0.0, 0.0
    novelty = MOST_NOVELTY if STALE_S < age_s < belief.camera.unbroken_s else 0.0  # after a cut, everything is new
    return max(OTHER_COST * (other - max(min(own, SAME), CHANCE)), -novelty), UNFAMILIAR_COST * max(FAMILIAR - own, 0)


def _matches_beside_target(then: Checkpoint, width: int, patch: Pixels, place: Box, reach: float) -> Pixels:
    """Correlate a patch with the old scene around a place, leaving out each box whose centre lay on the target."""
    steps = round(reach * PATCH_PX)
    size = PATCH_PX + 2 * steps
    scene = shrunk(then.snapshot, then.in_snapshot(place.scaled(size / PATCH_PX), width), (size, size))
    matches = cv2.matchTemplate(scene, patch, cv2.TM_CCOEFF_NORMED)
    target = then.filter.box.scaled(1.2).moved(-place.centre[0], -place.centre[1])
    corners = target.stretched(PATCH_PX / place.w, PATCH_PX / place.h).corners
    left, top, right, bottom = (max(round(at) + steps, 0) for at in corners)
    matches[top:bottom, left:right] = 0
    return matches


def _best(correlations: Pixels) -> float:
    return math.atanh(min(max(float(correlations.max()), 0.0), 0.98))
