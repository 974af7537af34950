"""The cells of a square map, row by row, as the losses number them."""

from __future__ import annotations

import torch
from torch import Tensor


def cell_places(side: int, device: torch.device) -> Tensor:
    """Return (side x side, 2) floats: each cell's column and row."""
    axis = torch.arange(side, dtype=torch.float32, device=device)
    return torch.cartesian_prod(axis, axis).flip(1)


def cell_centres(side: int, device: torch.device) -> Tensor:
    """Return (side x side, 2): x y in 0..1 of the map."""
    return (cell_places(side, device) + 0.5) / side
