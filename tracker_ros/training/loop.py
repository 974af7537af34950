"""The one training loop."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tracker_ros.errors import InputError
from tracker_ros.training.curves import Meter, Point
from tracker_ros.training.descent import Descent
from tracker_ros.training.ranks import Ranks
from tracker_ros.training.recipe import Recipe, Stage
from tracker_ros.training.settings import MachineSettings, TrainSettings
from tracker_ros.training.synthesis.sampler import Sampler

POINTS = 200  # on a curve, unless that would leave more than REPORT_S between two
REPORT_S = 10.0
COMPILING_STEPS = 3  # on a GPU, the first steps of a stage or a process are not timed
MOST_SKIPPED = 20  # steps in a row


@dataclass
class Position:
    """How far a run has come."""

    stage: int = 0
    step: int = 0
    samples: int = 0  # of all ranks
    seconds: float = 0.0
    timed_samples: int = 0  # those that `seconds` covers
    points: list[Point] = field(default_factory=list)


class Loop:
    """Trains a recipe through its stages. `settings` must give the batch and the pace, not leave them at 0."""

    def __init__(
        self, recipe: Recipe, sampler: Sampler, ranks: Ranks, settings: TrainSettings, machine: MachineSettings
    ) -> None:
        self.recipe, self.position = recipe.to(ranks.device), Position()
        self._sampler, self._ranks, self._settings, self._machine = sampler, ranks, settings, machine
        self.bfloat16 = machine.mixed_precision and ranks.has_bfloat16
        self._optimiser: dict[str, Any] | None = None  # the state to go on from
        self._skipped = 0
        self._statistics: list[tuple[Tensor, Tensor]] = []  # each buffer, and its last finite values
        if ranks.device.type == "cuda":
            torch.set_float32_matmul_precision("high")
            torch.backends.cudnn.benchmark = True  # every step has the same shapes
            for block in recipe.repeated_blocks() if machine.compile else ():
                block.compile(dynamic=False)

    @property
    def progress(self) -> float:
        if self._settings.steps:
            return self.position.step / self._settings.steps
        return self.position.seconds / (60 * self._settings.minutes)

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from what `run` gave to `checkpoint`."""
        self.recipe.load_state_dict(state["recipe"])
        self.position, self._optimiser = Position(**state["position"]), state["optimiser"]

    def run(self, report: Callable[[Point], None], checkpoint: Callable[[dict[str, Any]], None]) -> None:
        """Train to the end. Only the leader's callbacks are called. Raise InputError if training diverges."""
        self._statistics = [(each, each.clone()) for each in self.recipe.buffers() if each.is_floating_point()]
        shares = np.cumsum([0, *(stage.share for stage in self.recipe.stages)])
        for index in range(self.position.stage, len(self.recipe.stages)):
            self.position.stage, (begin, end) = index, (shares[index : index + 2] / shares[-1]).tolist()
            if end > begin:
                self._stage(self.recipe.stages[index], begin, end, report, checkpoint)

    def _stage(
        self,
        stage: Stage,
        begin: float,
        end: float,
        report: Callable[[Point], None],
        checkpoint: Callable[[dict[str, Any]], None],
    ) -> None:
        position, ranks, settings = self.position, self._ranks, self._settings
        samples = settings.batch * ranks.count
        later_stages = len(self.recipe.stages) - 1 - position.stage  # each gets a step at least
        descent = Descent(
            self.recipe, stage.name, ranks, settings.pace * (samples / self.recipe.batch) ** 0.5, self.bfloat16
        )
        if self._optimiser:
            descent.optimiser.load_state_dict(self._optimiser)
            self._optimiser = None
        meter, saved_s, reported = Meter(), position.seconds, (position.seconds, position.timed_samples, self.progress)
        clock = monotonic()
        for done in itertools.count():
            # A step's randomness comes from its number, so a resumed run goes on as it would have.
            random = np.random.default_rng([settings.seed, ranks.rank, position.step])
            torch.manual_seed(int(random.integers(2**63)))
            batch = self._sampler.batch(stage.sampling, settings.batch, random)
            half_step = 0.5 / settings.steps if settings.steps else 0
            meter.add(*descent.step(batch, (self.progress + half_step - begin) / (end - begin)))
            position.step, position.samples = position.step + 1, position.samples + samples
            began, clock = clock, monotonic()
            elapsed_s = ranks.agree(clock - began)  # by their own clocks, the ranks would stop at different steps
            if ranks.device.type == "cpu" or done >= COMPILING_STEPS:
                position.seconds += elapsed_s
                position.timed_samples += samples
            finished = self.progress >= end - 1e-12 or 0 < settings.steps <= position.step + later_stages
            due = position.seconds - saved_s >= self._machine.checkpoint_s
            since_s = position.seconds - reported[0]
            if ranks.leads and (finished or due or since_s >= REPORT_S or self.progress - reported[2] >= 1 / POINTS):
                rate = (position.timed_samples - reported[1]) / since_s if since_s else 0.0
                report(self._point(meter, stage.name, rate))
                meter, reported = Meter(), (position.seconds, position.timed_samples, self.progress)
            if finished:
                return
            if ranks.leads and due:
                state = {"recipe": self.recipe.state_dict(), "optimiser": descent.optimiser.state_dict()}
                checkpoint(state | {"position": asdict(position)})
                saved_s = position.seconds

    def _point(self, meter: Meter, stage: str, rate: float) -> Point:
        """Read the meter, and deal with steps that were not finite."""
        figures, position = meter.read(), self.position
        self._skipped = self._skipped + meter.steps if figures["skipped"] == meter.steps else 0
        if self._skipped >= MOST_SKIPPED or (self._skipped == position.step and self.progress >= 1):
            raise InputError(
                f"the loss was not finite in the {self._skipped} steps up to step {position.step}; "
                "try a lower --pace or --no-mixed-precision"
            )
        # Such a step also spoils batch norm's running statistics.
        for buffer, good in self._statistics:
            if figures["skipped"]:
                buffer.copy_(torch.where(buffer.isfinite(), buffer, good))
            good.copy_(buffer)
        point = {"step": position.step, "stage": stage, "seconds": position.seconds, "samples_per_s": rate, **figures}
        position.points.append(point)
        return point
