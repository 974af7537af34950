"""A filter over a box's position, velocity and size, for frames at any spacing."""

from __future__ import annotations

import math

from tracker_ros.box import Box

# Lengths are in sides of the target, so that one set of constants serves every size and resolution.
MEASUREMENT_NOISE = 0.07
SLACK = 0.3  # a box's centre wanders this much as limbs move or parts are hidden
START_SPEED = 3.0  # sides/s: the spread of a new target's velocity
LEAST_AGILITY, START_AGILITY = 1.0, 10.0  # sides^2/s^3: white-noise acceleration
AGILITY_S = 1.0  # how long a manoeuvre keeps the filter on its guard
COURSE_S = 0.7  # the course is the velocity averaged over this long
SWERVE_S = 0.3  # a velocity returns to the course in this time: a car drives on, a waving hand does not
DRAG_S = 3.0  # and an unseen target is expected to keep its course for this long
SIZE_S = 0.05  # time constant of the size, for a sure measurement
SETTLED_S = 1.0  # and of the settled size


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

    def ahead(self, seconds: float) -> Box:
        swerve = (self.velocity - self.course) * SWERVE_S * _share(seconds, SWERVE_S)
        centre = self.centre + self.course * DRAG_S * _share(seconds, DRAG_S) + swerve
        return Box.from_centre(centre.real, centre.imag, self.w, self.h)

    def distance(self, box: Box) -> float:
        """Return how far a box's centre is from this one's, in sides."""
        return abs(complex(*box.centre) - self.centre) / self.side

    def predict(self, seconds: float, camera_shift: complex, camera_error_px: float = 0.0) -> None:
        self.centre = complex(*self.ahead(seconds).centre) + camera_shift
        swerve = (self.velocity - self.course) * math.exp(-seconds / SWERVE_S)
        self.course *= math.exp(-seconds / DRAG_S)
        self.velocity = self.course + swerve
        self._position += (camera_error_px / self.side) ** 2
        noise = self._agility * seconds
        self._position += seconds * (2 * self._cross + seconds * (self._speed + noise / 3))
        self._cross += seconds * (self._speed + noise / 2)
        self._speed += noise

    def correct(self, box: Box, trust: float, seconds: float) -> None:
        """Take in a position. trust: 0..1. seconds: since the last frame."""
        error = complex(*box.centre) - self.centre
        variance = self._position + (MEASUREMENT_NOISE / trust) ** 2
        surprise = abs(error / self.side) ** 2 / (2 * variance)  # 1 on average, if the agility is right
        change = 1 + (min(surprise, 20.0) - 1) * _share(seconds, AGILITY_S) * (3 if surprise > 1 else 1)
        self._agility = min(max(self._agility * change, LEAST_AGILITY), 1e4)
        position_gain, speed_gain = self._position / variance, self._cross / variance
        self.centre += position_gain * error
        self.velocity += speed_gain * error
        self.course += (self.velocity - self.course) * _share(seconds, COURSE_S)
        self._speed -= speed_gain * self._cross
        self._cross *= 1 - position_gain
        self._position *= 1 - position_gain

    def resize(self, w: float, h: float, trust: float, seconds: float) -> None:
        """Take in a size, as a ratio: a box twice as large and one half as large pull equally."""
        gain = trust * _share(seconds, SIZE_S)
        self.w, self.h = self.w * (w / self.w) ** gain, self.h * (h / self.h) ** gain
        gain = trust**2 * _share(seconds, SETTLED_S)
        self.settled = self.settled[0] ** (1 - gain) * w**gain, self.settled[1] ** (1 - gain) * h**gain

    def moved_to(self, box: Box) -> BoxFilter:
        """Return a fresh filter at a box, which keeps only this one's idea of the target's size."""
        fresh = BoxFilter(box)
        fresh.settled = self.settled
        return fresh

    def cost(self, box: Box) -> float:
        """Return how much a box's place speaks against it, in log odds.

        The tail is heavy (Student's t), because targets do jump. Even the expected place costs once that is vague.
        """
        variance = self.spread**2 + SLACK**2
        return 2 * math.log1p(self.distance(box) ** 2 / (2 * variance)) + 0.5 * math.log(variance / SLACK**2)

    def reshaping(self, box: Box) -> float:
        """Return how unlike the present or else the settled size a box is: the summed log ratios of the sides."""
        return min(abs(math.log(box.w / w)) + abs(math.log(box.h / h)) for w, h in ((self.w, self.h), self.settled))
