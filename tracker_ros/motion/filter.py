"""A filter over a box's position, velocity and size, for frames at any spacing."""

from __future__ import annotations

import math
from operator import itemgetter

from tracker_ros.box import Box

# Lengths are in sides of the target, so that one set of constants serves every size and resolution.
MEASUREMENT_NOISE = 0.07
SLACK = 0.3  # a box's centre wanders this much as limbs move or parts are hidden
COVERED = 0.6  # of its size, to which one side alone shrinks only when something covers the target
START_SPEED = 8.0  # sides/s: the spread of a new target's velocity
LEAST_AGILITY, START_AGILITY, ERRATIC, MOST_AGILITY = 1.0, 10.0, 30.0, 1e4  # sides^2/s^3 of white-noise acceleration

# Time constants
AGILITY_S = 1.0  # of the guard that a manoeuvre puts up
COURSE_S = 0.7  # of the course, which is the averaged velocity
SWERVE_S = 0.3  # of a velocity's return to the course
DRAG_S = 3.0  # of a calm target's course while unseen; an erratic one's is shorter: a car drives on, a hand does not
NUDGE_S = 0.05
SIZE_S, SETTLED_S = 0.12, 1.0  # of the size and the settled size, for sure measurements


def _share(seconds: float, time_constant_s: float) -> float:
    """How much of the way an exponential decay goes in this time."""
    return -math.expm1(-seconds / time_constant_s)


class BoxFilter:
    """A constant-velocity Kalman filter that learns how agile its target is.

    Points are complex numbers, x + iy in pixels. Both axes share one covariance, which leaves three plain floats.
    """

    def __init__(self, box: Box) -> None:
        self.centre = complex(*box.centre)
        self.velocity = self.course = 0j  # px/s, against the scene
        self.w, self.h = box.w, box.h
        self.settled = box.w, box.h  # a slow average of sure sizes, which an occlusion has no time to shrink
        self._position, self._cross, self._speed = MEASUREMENT_NOISE**2, 0.0, START_SPEED**2
        self._agility = START_AGILITY

    @property
    def box(self) -> Box:
        return self.ahead(0.0)

    @property
    def side(self) -> float:
        return math.sqrt(self.w * self.h)

    @property
    def spread(self) -> float:
        """How far a measurement is expected to fall from the centre, per axis, in sides."""
        return math.sqrt(self._position + MEASUREMENT_NOISE**2)

    @property
    def _drag_s(self) -> float:
        return SWERVE_S + DRAG_S * ERRATIC / (ERRATIC + self._agility)

    def ahead(self, seconds: float) -> Box:
        swerve = (self.velocity - self.course) * SWERVE_S * _share(seconds, SWERVE_S)
        centre = self.centre + self.course * self._drag_s * _share(seconds, self._drag_s) + swerve
        return Box.from_centre(centre.real, centre.imag, self.w, self.h)

    def distance(self, box: Box) -> float:
        """Return how far a box's centre is from this one's, in sides."""
        return abs(complex(*box.centre) - self.centre) / self.side

    def predict(self, seconds: float, camera_shift: complex, camera_error_px: float = 0.0) -> None:
        self.centre = complex(*self.ahead(seconds).centre) + camera_shift
        swerve = (self.velocity - self.course) * math.exp(-seconds / SWERVE_S)
        self.course *= math.exp(-seconds / self._drag_s)
        self.velocity = self.course + swerve
        self._position += (camera_error_px / self.side) ** 2
        noise = self._agility * seconds
        self._position += seconds * (2 * self._cross + seconds * (self._speed + noise / 3))
        self._cross += seconds * (self._speed + noise / 2)
        self._speed += noise

    def correct(self, box: Box, trust: float, seconds: float) -> None:
        """Take in a position. trust: 0..1. seconds: since the last frame."""
        error = self._error(box)
        variance = self._position + (MEASUREMENT_NOISE / trust) ** 2
        surprise = abs(error / self.side) ** 2 / (2 * variance)  # 1 on average, if the agility is right
        # It rises three times as fast as it falls: a missed manoeuvre costs more than a wide gate.
        change = 1 + (min(surprise, 20.0) - 1) * _share(seconds, AGILITY_S) * (3 if surprise > 1 else 1)
        self._agility = min(max(self._agility * change, LEAST_AGILITY), MOST_AGILITY)
        position_gain, speed_gain = self._position / variance, self._cross / variance
        self.centre += position_gain * error
        self.velocity += speed_gain * error
        self.course += (self.velocity - self.course) * _share(seconds, COURSE_S)
        self._speed -= speed_gain * self._cross
        self._cross *= 1 - position_gain
        self._position *= 1 - position_gain

    def _error(self, box: Box) -> complex:
        """A box that is cut short or merged with a neighbour has one true edge: the one nearer to the prediction."""
        x, y = (
            math.copysign(max(abs(at - expected) - abs(size - known) / 2, 0), at - expected)
            for at, expected, size, known in zip(box.centre, self.box.centre, box[2:], (self.w, self.h), strict=True)
        )
        return complex(x, y)

    def nudge(self, box: Box, seconds: float) -> None:
        """Lean towards a faint candidate, without becoming any surer."""
        self.centre += self._error(box) * _share(seconds, NUDGE_S)

    def resize(self, box: Box, trust: float, seconds: float) -> None:
        """Take in a size, as a ratio: a box twice as large and one half as large pull equally."""
        w, h, gain = box.w, box.h, trust * _share(seconds, SIZE_S)
        self.w, self.h = self.w * (w / self.w) ** gain, self.h * (h / self.h) ** gain
        gain = trust**2 * _share(seconds, SETTLED_S)
        self.settled = self.settled[0] ** (1 - gain) * w**gain, self.settled[1] ** (1 - gain) * h**gain

    def uncover(self, before: BoxFilter, camera_shift: complex, seconds: float) -> None:
        """If the box has collapsed one way since `before`, take it for the last visible end of the whole target.

        That end's middle has moved at half the target's speed, so the earlier velocity is the true one.
        """
        (least, axis), (most, _) = sorted([(self.w / before.w, 1 + 0j), (self.h / before.h, 1j)], key=itemgetter(0))
        if least < COVERED * min(most, 1):
            hidden = before.w - self.w if axis.real else before.h - self.h
            # The rest lies ahead if the target drove behind something, and where it was if something drove in front.
            ahead = before.centre + camera_shift + 2 * seconds * before.velocity - self.centre
            self.centre += axis * math.copysign(hidden / 2, (ahead / axis).real)
            self.w, self.h, self.settled = before.w, before.h, before.settled
            self.velocity = self.course = before.velocity

    def moved_to(self, box: Box, velocity: complex = 0j) -> BoxFilter:
        """Return a fresh filter at a box, which keeps only this one's idea of the target's size."""
        fresh = BoxFilter(box)
        fresh.settled, fresh.velocity = self.settled, velocity
        return fresh

    def surprise(self, box: Box) -> float:
        """Return the log odds against a box for being off the centre. The tail is Student's, as targets do jump."""
        return 2 * math.log1p(self.distance(box) ** 2 / (2 * (self.spread**2 + SLACK**2)))

    def cost(self, box: Box) -> float:
        """Return all the log odds against a box's place. Once the prediction is vague, even its centre costs."""
        return self.surprise(box) + 0.5 * math.log1p((self.spread / SLACK) ** 2)

    def reshaping(self, box: Box) -> float:
        """Return how unlike the present or else the settled size a box is: the summed log ratios of the sides."""
        return min(abs(math.log(box.w / w)) + abs(math.log(box.h / h)) for w, h in ((self.w, self.h), self.settled))

    def distortion(self, box: Box) -> float:
        """Return how unlike the settled size a box is, as `reshaping` does. Even growth hides nothing, and is free."""
        wider, higher = math.log(box.w / self.settled[0]), math.log(box.h / self.settled[1])
        return abs(wider - higher) if min(wider, higher) > 0 else abs(wider) + abs(higher)
