"""Correlative masked modelling: decoders that rebuild the target from a quarter of its tokens. They never fly."""

from __future__ import annotations

import torch
from timm.layers import build_sincos2d_pos_embed
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from tracker_ros.layers.folding import normalised
from tracker_ros.layers.pooling import pool
from tracker_ros.trackers.cttrack.network import PATCH, TEMPLATE_CONTEXT, TEMPLATE_GRID, TEMPLATE_PX

HEAD_WIDTH = 32
KEPT = TEMPLATE_GRID**2 // 4


class MaskedDecoder(nn.Module):
    """Under the key names of the authors' training network."""

    positions: Tensor

    def __init__(self, token_width: int, width: int, depth: int) -> None:
        super().__init__()
        self.decoder_embed = nn.Linear(token_width, width)
        self.mask_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        row_first = build_sincos2d_pos_embed([TEMPLATE_GRID] * 2, width, interleave_sin_cos=True)
        self.register_buffer("positions", row_first.roll(width // 2, 1), persistent=False)
        blocks = (Block(width, width // HEAD_WIDTH, qkv_bias=True, norm_layer=nn.LayerNorm) for _ in range(depth))
        self.decoder_blocks = nn.Sequential(*blocks)
        self.decoder_norm, self.decoder_pred = nn.LayerNorm(width), nn.Linear(width, 3 * PATCH**2)

    def forward(self, tokens: Tensor, crops: Tensor) -> Tensor:
        """Return each sample's mean squared error on the hidden patches of its crop. tokens: (B, 64, C)."""
        hidden = torch.rand(tokens.shape[:2], device=tokens.device).argsort(1).argsort(1) >= KEPT
        tokens = torch.where(hidden[..., None], self.mask_token, self.decoder_embed(tokens)) + self.positions
        rebuilt = self.decoder_pred(self.decoder_norm(self.decoder_blocks(tokens)))
        patches = normalised(crops).reshape(-1, TEMPLATE_GRID, PATCH, TEMPLATE_GRID, 3 * PATCH).transpose(2, 3)
        errors = (rebuilt - patches.reshape_as(rebuilt)).square().mean(2)
        return (errors * hidden).sum(1) / (TEMPLATE_GRID**2 - KEPT)


def target_square(truth: Tensor) -> Tensor:
    """Return (B, 4) x y w h of the square that a template of each box x1 y1 x2 y2 shows, in 0..1 of the crop."""
    start, end = truth.chunk(2, 1)
    side = (TEMPLATE_CONTEXT * (end - start).prod(1, keepdim=True).sqrt()).clamp(max=1)
    return torch.cat([(start + end - side) / 2, side, side], 1)


def pooled_tokens(cells: Tensor, grid: int, square: Tensor) -> Tensor:
    """Pool the search region's (B, cells, C) tokens over a square, to as many as a template has."""
    return pool(cells.unflatten(1, (grid, grid)), grid * square[:, None], TEMPLATE_GRID, stride=1).flatten(1, 3)


def target_view(crops: Tensor, square: Tensor) -> Tensor:
    """Cut a square from each search crop, as large as a template. The two have about the same scale."""
    steps = (torch.arange(TEMPLATE_PX, device=crops.device) + 0.5) / TEMPLATE_PX
    x, y = (2 * (square[:, :2, None] + square[:, 2:, None] * steps) - 1).unbind(1)
    places = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), -1)
    return nn.functional.grid_sample(crops.permute(0, 3, 1, 2), places, align_corners=False).permute(0, 2, 3, 1)
