"""The first three stages of Swin.

With its tokens sorted by window, a Swin block is a plain ViT block with a bias. So one gather per block stands in for
rolling, partitioning and undoing both, and each block's bias and mask are added up once, at load time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from timm.models.swin_transformer import PatchMerging, get_relative_position_index, window_partition
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from tracker_ros.layers.folding import PatchEmbedding

PATCH, HEAD_WIDTH = 4, 32
MASKED = -100.0


def vit_block(width: int, heads: int) -> Block:
    return Block(width, heads, qkv_bias=True, norm_layer=nn.LayerNorm)


class Bias(nn.Module):
    """A constant attention bias, (windows, heads, queries, keys)."""

    padded: Tensor

    def __init__(self, bias: Tensor) -> None:
        super().__init__()
        self.windows, self.keys = bias.shape[0], bias.shape[-1]
        # CUDA's fused attention copies a bias in every call unless its rows are aligned.
        self.register_buffer("padded", F.pad(bias, (0, -self.keys % 16)).contiguous(), persistent=False)

    def forward(self, batch: int) -> Tensor:
        """Return it in a shape that broadcasts over batch * windows."""
        padded = self.padded if self.windows == 1 else self.padded.expand(batch, -1, -1, -1, -1).flatten(0, 1)
        return padded[..., : self.keys]


class Layout(nn.Module):
    """What a stage needs for a map of one side: each block's bias, and the gathers before each and after the last."""

    gathers: Tensor

    def __init__(self, tables: Sequence[Tensor], side: int, window: int) -> None:
        super().__init__()

        def by_window(grid: Tensor) -> Tensor:
            return torch.as_tensor(window_partition(grid[None, :, :, None], (window, window))).flatten(1)

        # SwinTrack shifts even a map that is one window, where timm and torchvision by default do not.
        shift, places = window // 2, torch.arange(side**2).view(side, side)
        orders = by_window(places).flatten(), by_window(places.roll((-shift, -shift), (0, 1))).flatten()
        zone = torch.bucketize(torch.arange(side), torch.tensor([side - window, side - shift]), right=True)
        zones = by_window(3 * zone[:, None] + zone)
        masks = torch.zeros(1, 1, 1, 1), MASKED * (zones[:, None, :, None] != zones[:, None, None, :])
        offsets = get_relative_position_index(window, window)
        self.biases = nn.ModuleList(Bias(table.T[:, offsets] + masks[index % 2]) for index, table in enumerate(tables))
        wanted = [*(orders[index % 2] for index in range(len(tables))), places.flatten()]
        held = [places.flatten(), *wanted[:-1]]
        gathers = [now.argsort()[then] for now, then in zip(held, wanted, strict=True)]
        self.register_buffer("gathers", torch.stack(gathers), persistent=False)


class Stem(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj: nn.Module = nn.Conv2d(3, width, PATCH, PATCH)
        self.norm = nn.LayerNorm(width)

    def fold(self) -> None:
        self.proj = PatchEmbedding(cast(nn.Conv2d, self.proj))

    def forward(self, crops: Tensor) -> Tensor:
        return self.norm(self.proj(crops))


class Stage(nn.Module):
    def __init__(self, pre_stage: nn.Module, width: int, depth: int, window: int) -> None:
        super().__init__()
        self.pre_stage, self.window = pre_stage, window
        blocks = [vit_block(width, width // HEAD_WIDTH) for _ in range(depth)]
        for block in blocks:
            table = torch.zeros((2 * window - 1) ** 2, width // HEAD_WIDTH)
            block.attn.relative_position_bias_table = nn.Parameter(table)
        self.blocks = nn.ModuleList(blocks)

    def fold(self, sides: Sequence[int]) -> None:
        if isinstance(self.pre_stage, Stem):
            self.pre_stage.fold()
        tables = [block.get_parameter("attn.relative_position_bias_table") for block in self.blocks]
        self.layouts = nn.ModuleList(Layout(tables, side, self.window) for side in sides)

    def forward(self, grid: Tensor, source: int) -> Tensor:
        """grid: (B, rows, columns, C), and so is the result. source: which of the sides given to `fold` it has."""
        grid = self.pre_stage(grid)
        batch, width = grid.shape[0], grid.shape[-1]
        layout = cast(Layout, self.layouts[source])
        tokens = grid.flatten(1, 2)
        for index, (block, bias) in enumerate(zip(self.blocks, layout.biases, strict=True)):
            windows = tokens.index_select(1, layout.gathers[index]).view(-1, self.window**2, width)
            tokens = block(windows, attn_mask=bias(batch)).view(batch, -1, width)
        return tokens.index_select(1, layout.gathers[-1]).view_as(grid)


class Backbone(nn.Module):
    def __init__(self, width: int, depths: Sequence[int], window: int) -> None:
        """width: that of the last stage."""
        super().__init__()
        openings = Stem(width // 4), PatchMerging(width // 4), PatchMerging(width // 2)
        self.stages = nn.ModuleList(Stage(openings[at], width // 4 << at, depths[at], window) for at in range(3))
        self.norm2 = nn.LayerNorm(width)

    def fold(self, crop_sides: Sequence[int]) -> None:
        for index, stage in enumerate(self.stages):
            cast(Stage, stage).fold([side // (PATCH << index) for side in crop_sides])

    def forward(self, crops: Tensor, source: int) -> Tensor:
        """crops: (B, S, S, 3) BGR in 0..255. Returns (B, (S / 16)^2, C), row by row."""
        for stage in self.stages:
            crops = stage(crops, source)
        return self.norm2(crops.flatten(1, 2))
