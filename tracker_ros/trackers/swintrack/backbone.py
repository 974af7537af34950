"""The first three stages of Swin.

With its tokens sorted by window, a Swin block is a plain ViT block with a bias. So one gather per block stands in for
rolling, partitioning and undoing both, and `fold` adds up each block's bias and mask once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from timm.models.swin_transformer import PatchMerging, get_relative_position_index, window_partition
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from tracker_ros.layers.folding import PatchConvolution, PatchEmbedding

PATCH, HEAD_WIDTH = 4, 32
MASKED = -100.0
TABLE = "relative_position_bias_table"


def vit_block(width: int, heads: int) -> Block:
    return Block(width, heads, qkv_bias=True, norm_layer=nn.LayerNorm)


def look_up(table: Tensor, places: Tensor) -> Tensor:
    """Return (1, heads, *places) of a table (heads, N). Plain indexing would sort the places for its gradient."""
    return table.index_select(1, places.flatten()).view(1, -1, *places.shape)


class Bias(nn.Module):
    """An attention bias that is the same for every sample, (windows, heads, queries, keys)."""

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
    offsets: Tensor
    zones: Tensor

    def __init__(self, depth: int, side: int, window: int) -> None:
        super().__init__()

        def by_window(grid: Tensor) -> Tensor:
            return torch.as_tensor(window_partition(grid[None, :, :, None], (window, window))).flatten(1)

        # SwinTrack shifts even a map that is one window, where timm and torchvision by default do not.
        shift, places = window // 2, torch.arange(side**2).view(side, side)
        orders = by_window(places).flatten(), by_window(places.roll((-shift, -shift), (0, 1))).flatten()
        zone = torch.bucketize(torch.arange(side), torch.tensor([side - window, side - shift]), right=True)
        wanted = [*(orders[index % 2] for index in range(depth)), places.flatten()]
        held = [places.flatten(), *wanted[:-1]]
        gathers = [now.argsort()[then] for now, then in zip(held, wanted, strict=True)]
        self.register_buffer("gathers", torch.stack(gathers), persistent=False)
        self.register_buffer("offsets", get_relative_position_index(window, window), persistent=False)
        self.register_buffer("zones", by_window(3 * zone[:, None] + zone), persistent=False)
        self.folded = nn.ModuleList()

    def biases(self, blocks: nn.ModuleList) -> nn.ModuleList:
        if self.folded:
            return self.folded
        mask = MASKED * (self.zones[:, None, :, None] != self.zones[:, None, None, :])
        biases = (look_up(block.get_parameter(f"attn.{TABLE}").T, self.offsets) for block in blocks)
        return nn.ModuleList(Bias(bias + mask if index % 2 else bias) for index, bias in enumerate(biases))


class Stem(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj: nn.Module = PatchConvolution(width, PATCH)
        self.norm = nn.LayerNorm(width)

    def fold(self) -> None:
        self.proj = PatchEmbedding(cast(nn.Conv2d, self.proj))

    def forward(self, crops: Tensor) -> Tensor:
        return self.norm(self.proj(crops))


class Stage(nn.Module):
    def __init__(self, pre_stage: nn.Module, width: int, depth: int, window: int, sides: Sequence[int]) -> None:
        """sides: of the maps that it will be given."""
        super().__init__()
        self.pre_stage, self.window = pre_stage, window
        blocks = [vit_block(width, width // HEAD_WIDTH) for _ in range(depth)]
        for block in blocks:
            table = torch.zeros((2 * window - 1) ** 2, width // HEAD_WIDTH)
            block.attn.register_parameter(TABLE, nn.Parameter(table))
        self.blocks = nn.ModuleList(blocks)
        with torch.device("cpu"):  # no file holds these, so they are real even while the rest is only shapes
            self.layouts = nn.ModuleList(Layout(depth, side, window) for side in sides)

    def fold(self) -> None:
        if isinstance(self.pre_stage, Stem):
            self.pre_stage.fold()
        for layout in cast(Sequence[Layout], self.layouts):
            layout.folded = layout.biases(self.blocks)

    def forward(self, grid: Tensor, source: int) -> Tensor:
        """grid: (B, rows, columns, C), and so is the result. source: which of the `sides` it has."""
        grid = self.pre_stage(grid)
        batch, width = grid.shape[0], grid.shape[-1]
        layout = cast(Layout, self.layouts[source])
        tokens = grid.flatten(1, 2)
        for index, (block, bias) in enumerate(zip(self.blocks, layout.biases(self.blocks), strict=True)):
            windows = tokens.index_select(1, layout.gathers[index]).view(-1, self.window**2, width)
            tokens = block(windows, attn_mask=bias(batch)).view(batch, -1, width)
        return tokens.index_select(1, layout.gathers[-1]).view_as(grid)


class Backbone(nn.Module):
    def __init__(self, width: int, depths: Sequence[int], window: int, crop_sides: Sequence[int]) -> None:
        """width: that of the last stage."""
        super().__init__()
        openings = Stem(width // 4), PatchMerging(width // 4), PatchMerging(width // 2)
        self.stages = nn.ModuleList(
            Stage(openings[at], width // 4 << at, depths[at], window, [side // (PATCH << at) for side in crop_sides])
            for at in range(3)
        )
        self.norm2 = nn.LayerNorm(width)

    def fold(self) -> None:
        for stage in self.stages:
            cast(Stage, stage).fold()

    def forward(self, crops: Tensor, source: int) -> Tensor:
        """crops: (B, S, S, 3) BGR in 0..255. Returns (B, (S / 16)^2, C), row by row."""
        for stage in self.stages:
            crops = stage(crops, source)
        return self.norm2(crops.flatten(1, 2))
