"""The ImageNet network whose pooled features describe a whole frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import timm
import torch
from torch import Tensor, nn

from tracker_ros.errors import InputError
from tracker_ros.runtime import Runtime
from tracker_ros.training.selection.features import SIDE_PX


class Embedder(nn.Module):
    """An `Embed`. In float32 everywhere, so that vectors from different devices can share a cache."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, device: str, threads: int) -> None:
        """Raises InputError if timm cannot provide the model, or if it does not take SIDE_PX."""
        super().__init__()
        runtime = Runtime(device, "exact", threads)
        try:
            self.network = timm.create_model(name, pretrained=True, num_classes=0)
            for buffer, key in (("mean", "mean"), ("deviation", "std")):
                self.register_buffer(buffer, 255 * torch.tensor(self.network.pretrained_cfg[key]))
            self.network.to(memory_format=torch.channels_last)
            self._step = runtime.compile(self.features, (np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8),), batched=True)
        except Exception as error:  # timm, the hub's client and its HTTP library share no base class
            raise InputError(f"cannot use the timm model {name!r}: {' '.join(str(error).split())}") from None

    def features(self, squares: Tensor) -> Tensor:
        pooled: Tensor = self.network(((squares.flip(3) - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return pooled

    def embed(self, squares: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([vector for (vector,) in self._step([(square,) for square in squares])])
