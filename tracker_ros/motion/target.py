"""A target with motion on: seen, predicted while hidden, searched for when lost."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion import review
from tracker_ros.motion.base import Looking, Target
from tracker_ros.motion.camera import Camera, Move, Shot
from tracker_ros.motion.choice import Option, completed, options
from tracker_ros.motion.filter import BoxFilter
from tracker_ros.motion.history import Checkpoint, History
from tracker_ros.motion.likeness import portrait
from tracker_ros.motion.lookalikes import APART, Lookalikes
from tracker_ros.motion.search import Search
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State
from tracker_ros.trackers.contract import Model, Sighting
from tracker_ros.weights.calibration import Calibration, chance, log_odds

TRUSTED_S = 0.5  # what was learnt later than this before a loss may show the occluder
REVIEW_S = 0.19
RELIABLE = 2.5  # log odds by looks from which a sighting is learnt
FAINT = 3.5  # log odds under the threshold at which a candidate near the prediction still steers it
NEAR, JUMP = 2.5, 6.0  # costs of a place
ANYWHERE_S = 1.0
ZOOM = 1.0
GROW = 1.02
MIX = 0.5
ANCHOR = 0.5
SHAPE = 0.6
DEBUG = 0


class MotionTarget(Target):
    def __init__(self, id: str, model: Model[Any], calibration: Calibration, shot: Shot, box: Box) -> None:
        super().__init__(id, model, calibration, shot, box)
        self.filter, self.camera, self.lookalikes = BoxFilter(box), Camera(shot), Lookalikes()
        self.history = History(self._checkpoint(shot, model.remember(shot.frame, box), box))
        self._search = Search(model.context)
        self._find: BoxFilter | None = None  # what the search saw in the last frame, not yet confirmed
        self._seen: Option | None = None  # in this frame, until it is learnt from
        self._seen_at = self._learnt_at = self._reviewed_at = 0.0

    @property
    def trusted(self) -> Checkpoint:
        return self.history.before(self._seen_at - TRUSTED_S)

    def predict(self, ahead_s: float) -> Box:
        return self.filter.ahead(ahead_s)

    def last_view(self) -> tuple[Frame, Box]:
        kept = self.history.newest
        scale = kept.snapshot.width / self.size[0]
        return kept.snapshot, kept.filter.box.stretched(scale, scale)

    def resume(self, old: Target, shot: Shot) -> None:
        super().resume(old, shot)
        x, y = self.size[0] / old.size[0], self.size[1] / old.size[1]
        self.filter = BoxFilter(old.predict(0.0).stretched(x, y))
        self.filter.predict(self.track.unseen_s, 0j)  # as unsure as the old one
        self.camera.advance(shot, self.frame_s)
        self._seen_at = self.time - self.track.unseen_s

    def expected(self, shrink: float) -> Box:
        """Return the box to look around: centred inside the frame, and at most `shrink` under the settled size."""
        x, y = (min(max(at, 0), limit) for at, limit in zip(self.filter.box.centre, self.size, strict=True))
        least = (1 - shrink) * math.sqrt(math.prod(self.filter.settled)) / self.filter.side
        return Box.from_centre(x, y, self.filter.w, self.filter.h).scaled(ZOOM * max(1.0, least))

    def follow(self, shot: Shot, settings: MotionSettings, regions: int) -> Looking[None]:
        unseen_s, threshold = self.track.unseen_s, log_odds(settings.tracking_score)
        move = self.camera.advance(shot, self.frame_s)
        self.filter.predict(self.frame_s, *move)
        found = yield from self._look(shot, move, regions, threshold)
        best = max(found, key=lambda option: option.looks - min(option.cost, 8.0), default=None)
        odds = self._log_odds(best, settings)
        if DEBUG: print("   ", len(self.trajectory), "spread %.2f" % self.filter.spread, tuple(round(v) for v in self.filter.box), [(tuple(round(v) for v in o.box), round(o.peak.raw_score, 2), round(o.looks, 1), round(o.cost, 1)) for o in found], self._find and self._find.centre)
        if best and odds >= threshold and unseen_s and self.filter.distance(best.box) > APART and self._unmask(best):
            best, odds = None, -math.inf
        if odds < threshold:
            regained = yield from self._confirm(shot, move, found, settings)
            if regained:
                best, odds = regained, regained.looks
                self.filter = self.filter.moved_to(regained.box)
        if best and odds >= threshold:
            self._accept(shot, best, odds)
            return
        coasting = unseen_s + self.frame_s <= settings.coast_s
        if best and coasting and odds > threshold - FAINT and best.cost < NEAR:
            self.filter.correct(best.box, 0.5, self.frame_s)
        box = self.filter.box.clipped(*self.size) if coasting else None
        state = State.COASTING if box else State.LOST
        self.report(box, chance(odds), state, best.peak.raw_score if best else 0.0)

    def _look(self, shot: Shot, move: Move, regions: int, threshold: float) -> Looking[list[Option]]:
        unseen_s, trusted = self.track.unseen_s, self.trusted
        around = self.expected(0.0 if unseen_s else 0.2)
        queries = [self.query(self.history.memory, around)]
        if not math.isfinite(self.model.context):
            return (yield from options(self, shot.frame, queries))
        if regions and unseen_s > 0.09:
            usual = Box.from_centre(*around.centre, *self.filter.settled)
            places = self._search.places(shot.frame, trusted.portrait, usual, unseen_s, regions)
            queries += [self.query(trusted.memory, place) for place in places]
        found = yield from options(self, shot.frame, queries)
        if unseen_s < TRUSTED_S and not any(option.log_odds >= threshold for option in found):
            # The prediction, the camera's shift or the memory may be at fault, so this look uses none of them.
            last = self.trajectory[-1].box
            wide = Box.from_centre(*last.centre, around.w, around.h).scaled(1.4)
            found += yield from options(self, shot.frame, [self.query(trusted.memory, wide)])
        return found

    def _log_odds(self, option: Option | None, settings: MotionSettings) -> float:
        if option is None:
            return -math.inf
        if not self.track.unseen_s and option.cost < JUMP and option.looks > log_odds(settings.regain_score):
            return max(option.log_odds, 0.01)  # in view a moment ago, clear now, and nothing better is nearer
        if self.track.unseen_s > ANYWHERE_S:
            return min(option.log_odds, log_odds(settings.tracking_score) - 0.01)
        return option.log_odds

    def _unmask(self, option: Option) -> bool:
        return self.lookalikes.unmask(self, option.box, self.history.before(self._seen_at - 0.3))

    def _confirm(self, shot: Shot, move: Move, found: list[Option], settings: MotionSettings) -> Looking[Option | None]:
        """Return the last frame's find if it holds up under a centred look; else take this frame's best as the find."""
        find, self._find = self._find, None
        if find:
            find.predict(self.frame_s, *move)
            memories = {id(kept.memory): kept.memory for kept in (self.trusted, self.history.first)}.values()
            again = yield from options(self, shot.frame, [self.query(memory, find.box) for memory in memories])
            best = max((o for o in again if find.distance(o.box) < 1), key=lambda option: option.looks, default=None)
            if DEBUG: print("      confirm", best and best[:4])
            if best and best.looks >= log_odds(max(settings.regain_score, settings.tracking_score)) and not self._unmask(best):
                return best
            found = [option for option in found if find.distance(option.box) >= 1]
        unseen_s = self.track.unseen_s
        reach = math.inf if unseen_s > ANYWHERE_S else 2 + 3 * self.filter.spread + 4 * unseen_s
        reachable = [option for option in found if option.looks > 0 and self.filter.distance(option.box) < reach]
        if reachable:
            self._find = BoxFilter(max(reachable, key=lambda option: option.looks - 0.2 * option.cost).box)
        return None

    def _accept(self, shot: Shot, seen: Option, odds: float) -> None:
        box = seen.box
        refined = self.model.refine(shot.frame, seen.query, seen.candidates, seen.peak.candidate)
        if refined != seen.candidates.box(seen.peak.candidate):
            box = completed(self, refined)
        trust = min(max(0.35 + 0.13 * seen.peak.log_odds, 0.2), 1.0)
        self.filter.correct(box, trust, self.frame_s)
        self.filter.resize(box.w, box.h, trust**2, self.frame_s)
        if self.track.unseen_s:
            self._search, self._find = Search(self.model.context), None
        self._seen, self._seen_at = seen._replace(box=box), self.time
        steadied = Box.from_centre(*box.centre, box.w**MIX * self.filter.w ** (1 - MIX), box.h**MIX * self.filter.h ** (1 - MIX)).scaled(GROW)
        inside = steadied.clipped(*self.size)
        self.report(inside, chance(odds), State.TRACKING if inside else State.LOST, seen.peak.raw_score)

    def learn(self, shot: Shot) -> Looking[None]:
        seen, self._seen = self._seen, None
        if seen is None:
            return
        box, vouching = seen.box, None
        reviewing = self.time - self._reviewed_at >= REVIEW_S
        if reviewing:
            self._reviewed_at = self.time
            if (yield from review.undo_swap(self, seen)):
                if DEBUG: print("      swap")
                return
            vouching, instead = (yield from review.ask_first_view(self, box)) if review.AUDIT else (None, None)
            if DEBUG: print("      first", vouching, instead)
            if instead and not (self.filter.distance(instead.box) > 1.5 and self.lookalikes.unmask(self, instead.box, self.history.vouched)):
                self.filter = self.filter.moved_to(instead.box)
                self.history.roll_back(self.history.vouched)
                return
            if vouching:
                box = Box(*(own + ANCHOR * (first - own) for own, first in zip(box, vouching.box, strict=True)))
        inside = box.clipped(*self.size)
        whole = inside is not None and inside.w * inside.h > 0.85 * box.w * box.h
        shape = abs(math.log(box.w / self.filter.settled[0])) + abs(math.log(box.h / self.filter.settled[1]))
        if seen.looks < RELIABLE or not whole or not (vouching or shape < SHAPE):
            return
        if self.time - self._learnt_at >= self.model.learn_every_s and (reviewing or self.model.learn_every_s < 0.1):
            sighting = Sighting(seen.query, seen.candidates, box, seen.peak.raw_score)
            self.history.memory, self._learnt_at = self.model.learn(shot.frame, sighting), self.time
        if reviewing:
            self.history.add(self._checkpoint(shot, self.history.memory, box), vouched=vouching is not None)

    def _checkpoint(self, shot: Shot, memory: Any, box: Box) -> Checkpoint:
        looks = portrait(shot.frame, box)
        return Checkpoint(self.time, memory, looks, copy(self.filter), self.camera.offset, shot.snapshot)
