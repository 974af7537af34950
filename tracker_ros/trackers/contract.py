"""What every tracker provides. A tracker knows appearance only: motion, loss and recovery are not its job."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.trajectory import Trajectory

if TYPE_CHECKING:
    from tracker_ros.runtime import Runtime
    from tracker_ros.weights.files import Weights

# All that a model knows of one target. It is never changed in place, so keeping one is enough to roll back to it,
# and it holds no view of a frame.
Memory = TypeVar("Memory")


@dataclass(frozen=True)
class Query(Generic[Memory]):
    """One region to look at, for one target."""

    memory: Memory
    around: Box  # the place and size at which the target is expected; it may lie outside the image
    time: float  # s, on the trajectory's clock
    trajectory: Trajectory  # up to the frame before this one


@dataclass(frozen=True)
class Candidates:
    """Where the target might be in one region: at least one box, all finite and of positive size. They may overlap."""

    boxes: NDArray[np.float64]  # (N, 4) x y w h in image pixels
    scores: NDArray[np.float64]  # (N,) raw, without any window or penalty
    evidence: Any = None  # whatever the model's own `refine`, `learn` and loop need of this look

    def box(self, index: int) -> Box:
        return Box(*self.boxes[index].tolist())


@dataclass(frozen=True)
class Sighting(Generic[Memory]):
    """A look's outcome: the chosen candidate's refined box and its raw score."""

    query: Query[Memory]
    candidates: Candidates
    box: Box
    raw_score: float


class Model(ABC, Generic[Memory]):
    """A network with its weights, ready to run. It holds nothing of any target."""

    context: float  # the side of the region that `look` sees, over `around.side`; inf for the whole frame
    seen_score: float  # the raw score under which the target counts as absent, for weights with no calibration
    sharpness = 2.7  # for such weights, the log odds that a raw score gains from 0 to `seen_score`
    learn_every_s: float  # with motion on, the least time between two calls of `learn`; inf for never

    @abstractmethod
    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        """Load the weights and compile every step. Nothing may compile later."""

    @staticmethod
    @abstractmethod
    def shapes(tracker: str) -> dict[str, tuple[int, ...]]:
        """The tensors that the tracker of this name needs of a weight file."""

    @abstractmethod
    def remember(self, frame: Frame, box: Box) -> Memory:
        """Take in a new target."""

    @abstractmethod
    def look(self, frame: Frame, queries: Sequence[Query[Memory]]) -> list[Candidates]:
        """Answer all queries in one batch, each as if it were alone."""

    def refine(self, frame: Frame, query: Query[Memory], candidates: Candidates, index: int) -> Box:
        """Improve the chosen candidate's box."""
        return candidates.box(index)

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> Memory:
        """Return the query's memory with this sighting in it. Runs after the result has gone out."""
        return sighting.query.memory

    @abstractmethod
    def loop(self, frame: Frame, box: Box) -> Loop[Memory]:
        """Start the tracker's published loop on a target, for use with motion off."""


class Loop(ABC, Generic[Memory]):
    """One target under a paper's own policy, written over the model's steps."""

    memory: Memory
    around: Box  # where to look in the next frame

    @abstractmethod
    def choose(self, frame: Frame, query: Query[Memory], candidates: Candidates) -> tuple[Box, float]:
        """Return this frame's box, which may leave the image, and its raw score. Move `around`."""

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> None:
        """Update `memory` if the paper would. Called after every `choose`, once the result has gone out."""
