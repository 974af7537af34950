"""The one result type."""

from dataclasses import dataclass
from enum import Enum

from tracker_ros.box import Box


class State(str, Enum):
    """What is known of a target. Each state equals, and prints as, its lower-case name."""

    IDLE = "idle"  # there is no target
    TRACKING = "tracking"  # seen in this frame
    COASTING = "coasting"  # not seen for certain: the box is a prediction
    LOST = "lost"  # being searched for: there is no box

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Track:
    """One target in one frame."""

    id: str
    box: Box | None  # None while lost
    score: float  # 0..1; with calibrated weights, the chance that the best candidate is the target
    state: State
    raw_score: float = 0.0  # as the network gave it
    unseen_s: float = 0.0  # since the target was last `tracking`
