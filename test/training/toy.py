"""A recipe of a few parameters, for testing the loop. As a program, this is `tracker-ros` with it in HiFT's place."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from tracker_ros.cli import main
from tracker_ros.settings import Settings, setting
from tracker_ros.training import recipes
from tracker_ros.training.recipe import Group, Recipe, Stage
from tracker_ros.training.samples import Crop, Sampling

SAMPLING = Sampling((), (Crop(16, 3.0, shift=0.3),), degraded=0.5)


@dataclass(frozen=True)
class ToyOptions(Settings):
    spoilt: str = setting("", "The steps whose input is NaN, with spaces between.")
    dropout: bool = setting(True, "Whether to draw random numbers.")


class Toy(Recipe):
    Options = ToyOptions
    stages = (Stage("body", SAMPLING, 3), Stage("head", SAMPLING, 1))
    batch = cpu_batch = 4
    on_step = staticmethod(lambda toy: None)

    def __init__(self, tracker, options, start):
        super().__init__(tracker, options, start)
        self.body = nn.Sequential(nn.Conv2d(3, 2, 4, 4), nn.BatchNorm2d(2), nn.Flatten())
        self.body.to(memory_format=torch.channels_last)
        self.head, self.frozen = nn.Linear(32, 4), nn.Parameter(torch.ones(4))
        self.register_buffer("steps", torch.tensor(0))

    def begin(self, stage):
        return [Group(self.get_submodule(stage).parameters(), 0.02, 0.01)]

    def losses(self, batch, stage):
        self.steps += 1
        self.on_step(self)
        [view] = batch.searches
        images = view.images * (torch.nan if str(self.steps.item()) in self.options.spoilt.split() else 1)
        hidden = nn.functional.dropout(self.body(images), 0.1, self.options.dropout)
        return {"loss": (self.head(hidden) * self.frozen - view.boxes).square().mean()}

    def tensors(self):
        return self.state_dict()


def install(set_item):
    set_item(sys.modules, f"{recipes.__name__}.toy", sys.modules[__name__])
    set_item(recipes.RECIPES, "hift", "toy:Toy")


def _as_program(toy):
    if str(toy.steps.item()) == os.environ.get("KILL_AT_STEP"):
        os.kill(os.getpid(), signal.SIGKILL)
    if folder := os.environ.get("NOTE_IN"):
        with Path(folder, f"rank{os.environ['RANK']}").open("a") as notes:
            print(toy.steps.item(), sum(each.sum().item() for each in toy.parameters()), file=notes)


if __name__ == "__main__":
    install(dict.__setitem__)
    Toy.on_step = staticmethod(_as_program)
    sys.exit(main())
