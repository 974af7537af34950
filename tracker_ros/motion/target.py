"""A target with motion on: measured while seen, predicted while hidden, searched for when lost."""

from __future__ import annotations

import math
from typing import Any

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion import lookalikes, review
from tracker_ros.motion.base import Looking, Target
from tracker_ros.motion.belief import TRUSTED_S, Belief
from tracker_ros.motion.camera import Shot
from tracker_ros.motion.choice import Option, completed, options
from tracker_ros.motion.filter import BoxFilter
from tracker_ros.motion.recovery import ANYWHERE_S, LEAP, Recovery
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State
from tracker_ros.trackers.contract import Model, Query, Sighting
from tracker_ros.weights.calibration import Calibration, chance, log_odds

BLINK_S = 0.09  # a target unseen for longer is searched for
GAP_S = 0.15  # and after this long, it has to prove itself as a find does
JUMP_COST, FURTHEST_COST = 4.0, 8.0  # a place that costs more is a jump; beyond the second, all places are alike
SECOND_LOOK = 1.4  # times as wide as the first
OFF_CENTRE = 0.6  # sides
NUDGE = 0.7  # sides from the prediction within which even a faint candidate steers it
COVERING_S = 1.0  # that a target may take to slide behind something
STEADYING = 0.25  # the settled size's share in a reported size
REVIEW_S, HASTY_REVIEW_S, CHANGING = 0.19, 0.06, 1.3  # reviews come sooner while looks are this far under the usual
RELIABLE = 1.5  # log odds by looks from which a sighting is learnt
SLID = 2.5  # log odds for a look-alike at which a review stops the learning
MOST_DISTORTION = 0.45  # of a box that is learnt unvouched: see BoxFilter.distortion
LEAST_VISIBLE = 0.85  # of the area of a box that is learnt


class MotionTarget(Target):
    def __init__(self, id: str, model: Model[Any], calibration: Calibration, shot: Shot, box: Box) -> None:
        super().__init__(id, model, calibration, shot, box)
        self.belief = Belief(self, shot, box)
        self._recovery = Recovery(self.belief)
        self._seen: Option | None = None  # in this frame, until it is learnt from
        self._learnt_at = self._reviewed_at = 0.0

    def follow(self, shot: Shot, settings: MotionSettings, regions: int) -> Looking[None]:
        belief = self.belief
        to_track = log_odds(settings.tracking_score)
        to_regain = max(log_odds(settings.regain_score), to_track)
        move = belief.camera.advance(shot, self.frame_s, belief.filter.side)
        belief.filter.predict(self.frame_s, *move)
        found = yield from self._look(shot.frame, regions, to_track)
        best = max(found, key=lambda option: option.looks - min(option.cost, FURTHEST_COST), default=None)
        if best and self._goes_on(best, to_track, to_regain):
            self._accept(shot.frame, best, max(best.log_odds, to_track), settings)
        elif regained := (yield from self._recovery.confirm(shot.frame, move, found, to_regain)):
            self._accept(shot.frame, regained, regained.looks, settings)
        else:
            self._coast(found, best, to_track, settings)

    def _look(self, frame: Frame, regions: int, to_track: float) -> Looking[list[Option]]:
        belief, unseen_s = self.belief, self.track.unseen_s
        around = belief.expected(1.0 if unseen_s else 0.8)
        queries = [self.query(belief.history.memory, around)]
        if regions and unseen_s > BLINK_S:
            queries += self._recovery.queries(frame, unseen_s, regions)
        found = yield from options(belief, frame, queries, unseen_s)
        if unseen_s < TRUSTED_S and math.isfinite(self.model.context) and all(o.log_odds < to_track for o in found):
            found += yield from options(belief, frame, [self._second_look(found, around)], unseen_s)
        return found

    def _second_look(self, found: list[Option], around: Box) -> Query[Any]:
        belief = self.belief
        aside = [o for o in found if o.looks > -1 and OFF_CENTRE < belief.filter.distance(o.box) < LEAP]
        if aside:  # a network scores what is off its centre lower, so this gets a fair hearing
            centre = max(aside, key=lambda option: option.looks).box.centre
            return self.query(belief.history.memory, Box.from_centre(*centre, around.w, around.h))
        # The prediction, the camera's shift or the memory may be at fault, so this look uses none of them.
        wide = Box.from_centre(*belief.seen_box.centre, around.w, around.h).scaled(SECOND_LOOK)
        return self.query(belief.trusted.memory, wide)

    def _goes_on(self, option: Option, to_track: float, to_regain: float) -> bool:
        """Whether an option continues the track without having to be confirmed."""
        unseen_s = self.track.unseen_s
        if not unseen_s and self._recovery.conviction(option) > to_regain:
            return True  # in view a moment ago, clear now, and nothing better is nearer
        return (
            option.log_odds >= to_track and unseen_s <= ANYWHERE_S and (unseen_s <= GAP_S or option.looks >= to_regain)
        )

    def _accept(self, frame: Frame, seen: Option, odds: float, settings: MotionSettings) -> None:
        belief, box = self.belief, seen.box
        refined = self.model.refine(frame, seen.query, seen.candidates, seen.peak.candidate)
        if refined != seen.candidates.box(seen.peak.candidate):  # else the mean of agreeing candidates is better
            box = completed(belief, refined)
        trust = min(max(0.35 + 0.13 * seen.looks, 0.2), 1.0)
        belief.filter.correct(box, trust, self.frame_s)
        belief.filter.resize(box, trust**2, self.frame_s)
        if self.track.unseen_s or seen.cost > JUMP_COST:
            self._recovery.seen_again(seen, doubtful=self.track.unseen_s > ANYWHERE_S or seen.cost > JUMP_COST)
        belief.seen_at, belief.seen_box, self._seen = self.time, box, seen._replace(box=box)
        size = (now * (settled / now) ** STEADYING for now, settled in zip(box[2:], belief.filter.settled, strict=True))
        inside = belief.whole(Box.from_centre(*box.centre, *size)).clipped(*self.size)
        score = max(chance(odds), settings.tracking_score)
        self.report(inside, score if inside else 0.0, State.TRACKING if inside else State.LOST, seen.peak.raw_score)

    def _coast(self, found: list[Option], best: Option | None, to_track: float, settings: MotionSettings) -> None:
        belief, unseen_s = self.belief, self.track.unseen_s + self.frame_s
        coasting = unseen_s <= settings.coast_s
        before = belief.history.before(self.time - COVERING_S)
        if not self.track.unseen_s and self.time - before.time < 2 * COVERING_S:
            belief.filter.uncover(before.filter, belief.camera.offset - before.camera_offset, self.time - before.time)
        near = [option for option in found if belief.filter.distance(option.box) < NUDGE and not option.lookalike]
        if near and coasting:
            belief.filter.nudge(max(near, key=lambda option: option.peak.raw_score).box, self.frame_s)
        if self.track.unseen_s < TRUSTED_S <= unseen_s:
            trusted = belief.trusted
            belief.history.roll_back(trusted)
            belief.filter.w, belief.filter.h = belief.filter.settled = trusted.filter.settled
        box = belief.whole(belief.filter.box).clipped(*self.size) if coasting else None
        score, raw_score = (chance(min(best.log_odds, to_track - 0.01)), best.peak.raw_score) if best else (0.0, 0.0)
        self.report(box, score, State.COASTING if box else State.LOST, raw_score)

    def learn(self, shot: Shot) -> Looking[None]:
        belief, seen, self._seen = self.belief, self._seen, None
        if seen is None:
            return
        changing = seen.peak.log_odds < belief.usual_looks - CHANGING
        if self.time - self._reviewed_at >= (HASTY_REVIEW_S if changing else REVIEW_S):
            self._reviewed_at = self.time
            yield from self._review(shot, seen)
        elif self.model.learn_every_s < HASTY_REVIEW_S and not belief.suspect and self._reliable(seen, vouched=False):
            self._teach(shot.frame, seen)  # a tracker that learns online does so between reviews too

    def _review(self, shot: Shot, seen: Option) -> Looking[None]:
        """Check the track against what was known before. If it holds, learn from it and keep a checkpoint."""
        belief = self.belief
        if (yield from self._recovery.challenge(shot.frame)) or (yield from review.undo_swap(belief, seen)):
            return
        vouched, moved = yield from review.ask_first_view(belief, shot.frame, seen.box)
        if moved:
            return
        if vouched and vouched.side > seen.box.side:
            # A memory that has shrunk onto a part of the target would keep the box there.
            seen = seen._replace(box=Box(*((own + first) / 2 for own, first in zip(seen.box, vouched, strict=True))))
        belief.suspect = lookalikes.objections(belief, shot.frame, seen.box, after_gap=False)[0] > SLID
        if not belief.suspect and self._reliable(seen, vouched is not None):
            self._teach(shot.frame, seen)
            belief.usual_looks += 0.3 * (seen.peak.log_odds - belief.usual_looks)
            belief.history.add(belief.checkpoint(shot, belief.history.memory, seen.box), vouched is not None)

    def _reliable(self, seen: Option, vouched: bool) -> bool:
        inside = seen.box.clipped(*self.size)
        whole = inside is not None and inside.w * inside.h > LEAST_VISIBLE * seen.box.w * seen.box.h
        return (
            whole
            and seen.looks >= RELIABLE
            and (vouched or self._yardstick().distortion(seen.peak.box) < MOST_DISTORTION)
        )

    def _yardstick(self) -> BoxFilter:
        """The size that the first view last vouched for, while that is recent: the settled one creeps."""
        vouched = self.belief.history.vouched
        return vouched.filter if self.time - vouched.time < 1 else self.belief.filter

    def _teach(self, frame: Frame, seen: Option) -> None:
        if self.time - self._learnt_at >= self.model.learn_every_s:
            sighting = Sighting(seen.query, seen.candidates, seen.box, seen.peak.raw_score)
            self.belief.history.memory, self._learnt_at = self.model.learn(frame, sighting), self.time

    def predict(self, ahead_s: float) -> Box:
        shift = self.belief.camera.velocity * ahead_s
        return self.belief.whole(self.belief.filter.ahead(ahead_s)).moved(shift.real, shift.imag)

    def last_view(self) -> tuple[Frame, Box]:
        kept = self.belief.history.newest
        return kept.snapshot, kept.in_snapshot(kept.filter.box, self.size[0])

    def resume(self, old: Target, shot: Shot) -> None:
        super().resume(old, shot)
        belief = self.belief
        belief.seen_box = old.predict(0.0).stretched(self.size[0] / old.size[0], self.size[1] / old.size[1])
        belief.seen_at = self.time - self.track.unseen_s
        belief.filter = BoxFilter(belief.seen_box)
        belief.filter.predict(self.track.unseen_s, 0j)  # as unsure as the old one
        belief.camera.advance(shot, 60.0, 0.0)  # from the old view to the present, which implies no speed
