"""Cross-correlation of many samples with one 4x4 filter, and its adjoint: all that online learning needs.

A convolution with one output channel leaves a GPU idle and a CPU's vector units empty. So each tap is first applied to
every cell, in one matrix product, and the 16 resulting maps are then shifted onto each other by two more.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

TAPS, CELLS = 4, 18  # along one axis, in flight. The maps are padded by two cells on either side.
LABEL_SIGMA_CELLS = 0.9


class Correlation(nn.Module):
    """Samples are (B, N, cells, cells, C), filters (B, 16, C) row by row, and scores (B, N, cells + 1, cells + 1)."""

    shifts: Tensor
    across: Tensor
    down: Tensor

    def __init__(self, cells: int = CELLS) -> None:
        super().__init__()
        self.cells = cells
        # No file holds these buffers, so they need real memory even in a network that is built without any.
        axes = (torch.arange(count, device="cpu") for count in (cells + 1, TAPS, cells))
        score, tap, cell = torch.meshgrid(*axes, indexing="ij")
        reads = (cell == score + tap - TAPS // 2).float()  # along one axis: whether a score's tap lies on a cell
        self.register_buffer("shifts", reads.flatten(1), persistent=False)
        # The same, arranged for taps that come last. It saves transposing them, which costs a CPU more than the zeros.
        across = torch.einsum("stc,ab->catbs", reads, torch.eye(TAPS, device="cpu")).reshape(cells * TAPS**2, -1)
        self.register_buffer("across", across, persistent=False)
        self.register_buffer("down", reads.transpose(1, 2).flatten(1), persistent=False)

    def forward(self, samples: Tensor, filters: Tensor) -> Tensor:
        batch, count = samples.shape[:2]
        by_tap = samples.flatten(1, 3) @ filters.transpose(1, 2)
        by_row_of_taps = by_tap.reshape(batch, count * self.cells, -1) @ self.across.float()
        return self.down.float() @ by_row_of_taps.reshape(batch, count, self.cells * TAPS, -1)

    def adjoint(self, samples: Tensor, scores: Tensor) -> Tensor:
        """Return the gradient in the filter of the sum of `scores` times the correlation."""
        batch, count = samples.shape[:2]
        spread = (self.shifts.T @ scores @ self.shifts).reshape(batch, count, TAPS, self.cells, TAPS, self.cells)
        return spread.permute(0, 2, 4, 1, 3, 5).reshape(batch, TAPS**2, -1) @ samples.flatten(1, 3)


def squared_distances(centres: Tensor, cells: int = CELLS) -> Tensor:
    """centres: (B, N, 2) x y in cells. Returns the distance of each score's place from them, squared."""
    squares = (torch.arange(cells + 1, dtype=centres.dtype, device=centres.device) - centres[..., None]).square()
    return squares[:, :, 0, None, :] + squares[:, :, 1, :, None]


def labels(centres: Tensor, cells: int = CELLS) -> Tensor:
    """Return the scores that are wanted for a target at each centre."""
    return (squared_distances(centres, cells) / (-2 * LABEL_SIGMA_CELLS**2)).exp()
