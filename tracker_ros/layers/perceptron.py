"""The small head of SwinTrack's branches and of CTTrack's score."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor, nn


class Perceptron(nn.Module):
    """Three linear layers, under the key names that both trackers' authors use."""

    def __init__(self, width: int, outputs: int, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, size) for size in (width, width, outputs))
        self.activation = activation

    def forward(self, tokens: Tensor) -> Tensor:
        first, second, last = self.layers
        return last(self.activation(second(self.activation(first(tokens)))))
