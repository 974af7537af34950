"""From bearings to turn rates, and the rules for when to turn at all. No ROS, and no clock of its own.

Angles are (pitch, yaw) pairs in radians with the signs of REP 103: positive pitch is down, positive yaw is left.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracker_ros.errors import InputError
from tracker_ros.settings import Settings, setting

FAREWELL_S = 0.5  # zeros go out for this long after disabling, so that one lost message does no harm
CLOCK_SKEW_S = 0.1  # a stamp may lie this far ahead of our clock
NADIR_RAD = math.radians(15)  # this close to straight down, a target's heading is mostly noise


@dataclass(frozen=True)
class FollowSettings(Settings):
    """How the follower turns."""

    mode: str = setting(
        "gimbal", "gimbal: pitch and yaw rates of the camera. body: the vehicle's yaw rate.", choices=("gimbal", "body")
    )
    mount_rpy_deg: str = setting("", "Body mode: the camera's roll,pitch,yaw on the body. 0,30,0 looks 30° down.")
    frame_id: str = setting("", "The commands' frame. Empty: camera_link, or base_link in body mode.")
    rate_hz: float = setting(50.0, "Commands per second.", 10, 200)
    gain_per_s: float = setting(4.0, "Turn rate per angle of error. Raising it centres sooner but may ring.", 0.1, 20)
    feedforward: float = setting(1.0, "Share of the target's own rate that is added. 0 trails a moving target.", 0, 1)
    smoothing_s: float = setting(0.3, "Time over which the target's rate is averaged.", 0.05, 5)
    delay_s: float = setting(
        0.05, "Delay that stamps do not show: from exposure to stamp, and command to motion.", 0, 1
    )
    max_rate_deg_s: float = setting(60.0, "Limit on the turn rate.", 1, 720)
    max_acceleration_deg_s2: float = setting(600.0, "Limit on its change. A stop is always immediate.", 1, 10000)
    overdue_s: float = setting(0.1, "The command is zero when a bearing is this much later than usual.", 0.02, 2)
    timeout_s: float = setting(0.25, "It is also zero after this long without one, whatever is usual.", 0.02, 2)
    max_age_s: float = setting(0.5, "A bearing whose image is older than this on arrival is ignored.", 0.02, 5)
    max_loss_s: float = setting(2.0, "A target unseen for longer disables the follower.", 0.1, 60)
    use_stamps: bool = setting(True, "Off, for a camera on another clock: a bearing counts from its arrival.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode == "body":
            self.mount()
        elif self.mount_rpy_deg:
            raise InputError("mount_rpy_deg has no effect in gimbal mode: set mode to body, or leave it empty")

    def mount(self) -> tuple[float, float]:
        """Return the camera's roll and pitch in radians. Its yaw cancels out of every command."""
        try:
            roll, pitch, yaw = (math.radians(float(part)) for part in self.mount_rpy_deg.strip("[]() ").split(","))
        except ValueError:
            roll = pitch = yaw = math.nan
        if not math.isfinite(roll + yaw) or not abs(pitch) <= math.pi / 2:
            raise InputError(
                "body mode needs the camera's mounting rotation: set mount_rpy_deg to roll,pitch,yaw in degrees with "
                f"a pitch between -90 and 90, such as 0,30,0 to look 30° down, not {self.mount_rpy_deg!r}"
            )
        return roll, pitch


def pointing_error(ray: Sequence[float], settings: FollowSettings) -> np.ndarray:
    """Return the (pitch, yaw) that would centre a ray of the optical frame (x right, y down, z forward)."""
    forward, left, up = ray[2], -ray[0], -ray[1]
    if settings.mode == "gimbal":
        return np.array([math.atan2(-up, math.hypot(forward, left)), math.atan2(left, forward)])
    roll, pitch = settings.mount()
    left, up = left * math.cos(roll) - up * math.sin(roll), left * math.sin(roll) + up * math.cos(roll)
    forward = forward * math.cos(pitch) + up * math.sin(pitch)
    certainty = min(1.0, math.hypot(forward, left) / math.hypot(*ray) / math.sin(NADIR_RAD))
    return np.array([0.0, certainty * math.atan2(left, forward)])


class Pursuit:
    """A proportional law with feedforward, which acts on where the target will be when the command takes effect.

    A bearing is old when it arrives, and the camera has turned since. We add up our own commands to know by how
    much (a Smith predictor). The same sum separates the target's motion from the camera's.
    """

    def __init__(self, settings: FollowSettings, now: float) -> None:
        self._settings = settings
        self._rate = np.zeros(2)
        ticks = math.ceil((settings.max_age_s + settings.delay_s + 1) * settings.rate_hz)
        self._turns = deque([(now, 0.0, 0.0)], maxlen=ticks)  # time, and the angles commanded until then
        self._captured = -math.inf
        self._target = np.zeros(2)  # on the same axes as the turns, when last captured
        self._target_rate = np.zeros(2)

    def see(self, captured: float, error: np.ndarray) -> None:
        """Take the pointing error that an image showed."""
        settings, interval = self._settings, captured - self._captured
        target = error + self._turned(captured - settings.delay_s)
        if not 0 <= interval <= settings.max_age_s:
            self._target_rate = np.zeros(2)
        elif interval > 0:
            step = (target - self._target + math.pi) % math.tau - math.pi
            change = (step - self._target_rate * interval) / (settings.smoothing_s + interval)
            self._target_rate = _limited(self._target_rate + change, math.radians(settings.max_rate_deg_s))
        self._captured, self._target = captured, target

    def steer(self, now: float) -> np.ndarray:
        """Return the (pitch, yaw) rates to hold from now on."""
        settings, interval = self._settings, now - self._turns[-1][0]
        lead = settings.feedforward * self._target_rate
        error = self._target + lead * (now - self._captured + settings.delay_s) - self._turned(now)
        wanted = _limited(settings.gain_per_s * error + lead, math.radians(settings.max_rate_deg_s))
        change = _limited(wanted - self._rate, math.radians(settings.max_acceleration_deg_s2) * interval)
        return self._hold(now, self._rate + change)

    def stop(self, now: float) -> np.ndarray:
        """Return zero rates, to hold from now on."""
        return self._hold(now, np.zeros(2))

    def _hold(self, now: float, rate: np.ndarray) -> np.ndarray:
        if now > self._turns[-1][0]:  # sim time may stand still for many commands
            pitch, yaw = self._turned(now)
            self._turns.append((now, pitch, yaw))
        self._rate = rate
        return rate

    def _turned(self, time: float) -> np.ndarray:
        times, pitches, yaws = np.array(self._turns).T
        past = np.array([np.interp(time, times, pitches), np.interp(time, times, yaws)])
        return np.asarray(past + self._rate * max(0.0, time - times[-1]))


def _limited(vector: np.ndarray, length: float) -> np.ndarray:
    """Shorten a vector without turning it, so that the camera still heads straight for the target."""
    norm = math.hypot(*vector)
    return vector * (length / norm) if norm > length else vector


class Follower:
    """Decides whether to turn: only when enabled, and only towards the target that it was enabled for.

    `reason` says why it was last disabled. Times are seconds on the clock of the images' stamps.
    """

    def __init__(self, settings: FollowSettings) -> None:
        self.settings = settings
        self.enabled = False
        self.reason = "not enabled yet"
        self._target_id, self._tracking = "", False
        self._now = self._seen = self._silent_after = -math.inf
        self._usual_s = settings.timeout_s  # between bearings
        self._pursuit = Pursuit(settings, 0.0)

    def enable(self, now: float) -> None:
        """Start following the current target. Raises InputError if there is none to follow."""
        self._advance(now)
        if not self._target_id:
            raise InputError("there is no target: select one first")
        if now - self._seen > self.settings.max_loss_s:
            raise InputError(
                "no usable bearing has come: the tracker needs camera_info or a field of view, and the camera's "
                "stamps must be on this node's clock"
                if self._tracking
                else "the target is not in sight"
            )
        self.enabled = True

    def disable(self, now: float, reason: str) -> None:
        """Stop until `enable` is called again."""
        if self.enabled:
            self.enabled, self.reason, self._silent_after = False, reason, now + FAREWELL_S

    def report(self, now: float, target_id: str, tracking: bool) -> None:
        """Take the tracker's word on its primary target. The id is empty when there is none."""
        self._advance(now)
        if target_id != self._target_id:
            self._forget(now, "a new target was selected" if target_id else "tracking was stopped")
        self._target_id, self._tracking = target_id, tracking

    def see(self, now: float, stamp: float, ray: Sequence[float]) -> None:
        """Take a bearing and its image's stamp, which may be zero. Raises InputError if it cannot be used."""
        self._advance(now)
        age = now - stamp if stamp and self.settings.use_stamps else 0.0
        if not -CLOCK_SKEW_S <= age <= self.settings.max_age_s:
            raise InputError(
                f"ignoring a bearing that is {age:.2f} s old (max_age_s is {self.settings.max_age_s:g}). "
                "If the camera is on another clock, set use_sim_time or turn use_stamps off"
            )
        if not 0 < math.hypot(*ray) < math.inf:
            raise InputError(f"ignoring the bearing {tuple(ray)}, which is not a direction")
        self._usual_s += (min(now - self._seen, self.settings.timeout_s) - self._usual_s) / 5
        self._seen = now
        self._pursuit.see(now - age, pointing_error(ray, self.settings))

    def command(self, now: float) -> np.ndarray | None:
        """Return the (pitch, yaw) rates in rad/s to send now, or None to send nothing."""
        self._advance(now)
        fresh = now - self._seen <= min(self._usual_s + self.settings.overdue_s, self.settings.timeout_s)
        if self.enabled and self._tracking and fresh:
            return self._pursuit.steer(now)
        zero = self._pursuit.stop(now)
        return zero if self.enabled or now <= self._silent_after else None

    def _advance(self, now: float) -> None:
        if now < self._now:
            self._silent_after = min(self._silent_after, now + FAREWELL_S)
            self._forget(now, "the clock jumped back")
        elif now - self._seen > self.settings.max_loss_s:
            self.disable(now, f"the target was not seen for {self.settings.max_loss_s:g} s")
        self._now = now

    def _forget(self, now: float, reason: str) -> None:
        self.disable(now, reason)
        self._seen, self._pursuit = -math.inf, Pursuit(self.settings, now)
