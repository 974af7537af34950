"""Getting a target back: search, confirm, and stay ready to admit a mistake."""

from __future__ import annotations

import math
from typing import Any

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion.base import Looking
from tracker_ros.motion.belief import Belief
from tracker_ros.motion.camera import Move
from tracker_ros.motion.choice import Option, options
from tracker_ros.motion.filter import BoxFilter
from tracker_ros.motion.search import Search
from tracker_ros.trackers.contract import Query

ANYWHERE_S = 1.0  # unseen for this long, the target may be anywhere, and its last place counts for little
FAR_COST = 0.35  # until then, this share of a place's surprise counts against a find
LEAP, AS_USUAL = 2.5, 0.8  # but not within so many sides, if it looks within so many log odds of the usual
CERTAIN = 4.7  # log odds at which a recovery needs no probation
PROBATION_S, PROBATION_REGIONS = 3.0, 3
CHALLENGER, BETTER = 3.8, 0.5  # log odds that a find needs to replace a recovery: in all, and more than it


class Recovery:
    def __init__(self, belief: Belief) -> None:
        self._belief = belief
        self._search = Search(belief.target.model.context)
        self._find: BoxFilter | None = None  # what was seen in the last frame, not yet confirmed
        self._looks, self._regained_at = -math.inf, 0.0  # of the recovery on probation

    def queries(self, frame: Frame, unseen_s: float, count: int) -> list[Query[Any]]:
        """Return the regions to search next; none for a tracker that sees the whole frame anyway."""
        belief, target = self._belief, self._belief.target
        if not math.isfinite(target.model.context):
            return []
        views = belief.trusted, belief.history.first
        expected = Box.from_centre(*belief.expected().centre, *views[0].filter.settled)
        portraits = [view.portrait for view in views]
        places = self._search.places(frame, portraits, expected, belief.camera.offset, unseen_s, count)
        # Every third look goes by the first view, in case the last one before the loss was a poor one.
        return [target.query(views[turn % 3 == 0].memory, place) for turn, place in places]

    def conviction(self, option: Option) -> float:
        """Return the log odds that something away from the prediction is the target."""
        belief = self._belief
        leapt = option.peak.log_odds > belief.usual_looks - AS_USUAL and belief.filter.distance(option.box) < LEAP
        if leapt or belief.target.track.unseen_s > ANYWHERE_S:
            return option.looks
        return option.looks - FAR_COST * belief.filter.surprise(option.box)

    def confirm(self, frame: Frame, move: Move, found: list[Option], needed: float) -> Looking[Option | None]:
        """Move to the last frame's find, and return it, if a centred look agrees. Else pick a new one in `found`."""
        belief, target = self._belief, self._belief.target
        unseen_s = target.track.unseen_s
        find, self._find = self._find, None
        if find:
            find.predict(target.frame_s, *move)
            gate = 1 + find.spread  # sides
            memories = {id(view.memory): view.memory for view in (belief.trusted, belief.history.first)}.values()
            again = yield from options(belief, frame, [target.query(each, find.box) for each in memories], unseen_s)
            best = _best([option for option in again if find.distance(option.box) < gate])
            if best and self.conviction(best) >= needed:
                find.correct(best.box, 1.0, target.frame_s)
                belief.filter = belief.filter.moved_to(best.box, find.velocity)
                return best
            found = [option for option in found if find.distance(option.box) >= gate]
        reach = math.inf if unseen_s > ANYWHERE_S else 2 + 3 * belief.filter.spread + 4 * unseen_s  # sides
        reachable = [option for option in found if option.looks > 0 and belief.filter.distance(option.box) < reach]
        if reachable:
            self._find = BoxFilter(max(reachable, key=lambda option: option.looks - 0.2 * option.cost).box)
        return None

    def seen_again(self, seen: Option, doubtful: bool) -> None:
        """End the search, or if the target came back in a doubtful way, go on with it at each review for a while."""
        belief, self._find = self._belief, None
        if doubtful and seen.looks < CERTAIN:
            belief.pinned = belief.trusted
            self._looks, self._regained_at = max(self._looks, seen.looks), belief.target.time
        elif not belief.pinned or seen.looks >= CERTAIN:
            self._end()

    def challenge(self, frame: Frame) -> Looking[bool]:
        """On probation, move the track if the memory from before the loss finds something clearly better."""
        belief, target, before = self._belief, self._belief.target, self._belief.pinned
        if before is None:
            return False
        if target.time - self._regained_at > PROBATION_S:
            self._end()
            return False
        unseen_s = target.time - before.time
        found = yield from options(belief, frame, self.queries(frame, unseen_s, PROBATION_REGIONS), unseen_s)
        rival = _best([option for option in found if belief.filter.distance(option.box) > 1])
        if rival is None or rival.looks < max(self._looks, CHALLENGER) - 1:
            return False
        both = [target.query(before.memory, box) for box in (rival.box, belief.filter.box)]
        found = yield from options(belief, frame, both, unseen_s)
        self._looks = max([self._looks, *(each.looks for each in found if belief.filter.distance(each.box) < 0.5)])
        rival = _best([option for option in found if belief.filter.distance(option.box) > 1])
        if rival is None or rival.looks < max(self._looks + BETTER, CHALLENGER):
            return False
        belief.filter, self._looks = before.filter.moved_to(rival.box), rival.looks
        belief.history.roll_back(before)
        return True

    def _end(self) -> None:
        self._belief.pinned, self._looks = None, -math.inf
        self._search = Search(self._belief.target.model.context)


def _best(found: list[Option]) -> Option | None:
    return max(found, key=lambda option: option.looks, default=None)
