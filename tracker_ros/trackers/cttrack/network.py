"""CTTrack's network, under the key names of the authors' checkpoints. It trains as it is, and flies after `fold`.

The two templates see only each other, so their keys and values are computed once and the search tokens read them.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from tracker_ros.layers.folding import PatchConvolution, PatchEmbedding, fold_batch_norms
from tracker_ros.layers.perceptron import Perceptron

PATCH, HEAD_WIDTH, TEMPLATE_PX = 16, 64, 128
TEMPLATE_GRID, TEMPLATE_CONTEXT = TEMPLATE_PX // PATCH, 2.0
CORNER_WIDTHS = 384, 192, 96, 48
CORNERS = "tl", "br"


class Variant(NamedTuple):
    width: int
    depth: int
    grid: int = 20  # of the search region
    score_head: bool = True


TINY, BASE, LARGE = Variant(192, 12), Variant(768, 12), Variant(1024, 24)


def _attend(block: Block, tokens: Tensor, *cached: Tensor) -> tuple[Tensor, Tensor]:
    """Run a block that also sees the cached (B, M, 2C) keys and values. Return new tokens, and their own of those."""
    width = tokens.shape[-1]
    query, own = block.attn.qkv(block.norm1(tokens)).split([width, 2 * width], -1)
    seen = torch.cat([*cached, own], 1).split([width, width], -1)
    heads = [x.reshape(*x.shape[:2], -1, HEAD_WIDTH).transpose(1, 2) for x in (query, *seen)]
    tokens = tokens + block.attn.proj(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
    return tokens + block.mlp(block.norm2(tokens)), own


class Backbone(nn.Module):
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        width, norm = variant.width, partial(nn.LayerNorm, eps=1e-6)
        self.patch_embed = nn.ModuleDict({"proj": PatchConvolution(width, PATCH)})
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        # The first row is the class token's.
        self.template_pos_embed = nn.Parameter(torch.zeros(1, 1 + TEMPLATE_GRID**2, width))
        self.search_pos_embed = nn.Parameter(torch.zeros(1, variant.grid**2, width))
        self.blocks = nn.ModuleList(
            Block(width, width // HEAD_WIDTH, qkv_bias=True, norm_layer=norm) for _ in range(variant.depth)
        )
        self.norm = norm(width)

    def embed(self, crops: Tensor) -> Tensor:
        return self.patch_embed["proj"](crops).flatten(1, 2)

    def encode(self, first: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
        """Return every block's keys and values, and the last one's tokens, which are yet to be normalised."""
        tokens = torch.cat([self.embed(crops) + self.template_pos_embed[:, 1:] for crops in (first, recent)], 1)
        cache = []
        for block in self.blocks:
            tokens, own = _attend(block, tokens)
            cache.append(own)
        return torch.stack(cache, 1), tokens

    def forward(self, crops: Tensor, cache: Tensor) -> Tensor:
        """Return (B, 1 + cells, C): the class token, then the search region's."""
        summary = (self.cls_token + self.template_pos_embed[:, :1]).expand(crops.shape[0], -1, -1)
        tokens = torch.cat([summary, self.embed(crops) + self.search_pos_embed], 1)
        for block, cached in zip(self.blocks, cache.unbind(1), strict=True):
            tokens, _ = _attend(block, tokens, cached)
        return self.norm(tokens)


class CornerHead(nn.ModuleDict):
    def __init__(self, width: int) -> None:
        super().__init__()
        for corner in CORNERS:
            for index, (inputs, outputs) in enumerate(zip((width, *CORNER_WIDTHS), CORNER_WIDTHS, strict=False), 1):
                convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
                self[f"conv{index}_{corner}"] = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
            self[f"conv5_{corner}"] = nn.Conv2d(CORNER_WIDTHS[-1], 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """Return (B, 2 * cells): the logits of the top left corner, then of the bottom right."""
        logits = []
        for corner in CORNERS:
            branch = maps
            for index in range(1, 6):
                branch = self[f"conv{index}_{corner}"](branch)
            logits.append(branch.flatten(1))
        return torch.cat(logits, 1)


class Network(nn.Module):
    """Crops are (B, S, S, 3) BGR in 0..255."""

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.grid = variant.grid
        self.backbone, self.box_head = Backbone(variant), CornerHead(variant.width)
        self.score_head = Perceptron(variant.width, 1, F.relu) if variant.score_head else None

    def fold(self) -> Network:
        """Compute all that does not depend on the crops."""
        self.backbone.patch_embed["proj"] = PatchEmbedding(self.backbone.patch_embed["proj"])  # type: ignore[arg-type]
        fold_batch_norms(self.box_head)
        # The tokens' own layout, and that of the GPU's half-precision convolutions.
        self.box_head.to(memory_format=torch.channels_last)
        return self

    def delicate(self) -> list[nn.Module]:
        """Cheap layers to keep out of int8: the outputs, and the first, which causes a quarter of its error on MAE."""
        outputs = [self.box_head[f"conv5_{corner}"] for corner in CORNERS]
        return [self.backbone.patch_embed, *outputs, *filter(None, [self.score_head])]

    def encode(self, first: Tensor, recent: Tensor) -> Tensor:
        """Return both templates' keys and values, (B, depth, 128, 2C)."""
        return self.backbone.encode(first, recent)[0]

    def search(self, crops: Tensor, cache: Tensor) -> Tensor:
        """Return (B, 2 * cells + 1): both corners' logits, then the score's if there is a score head."""
        return self.heads(self.backbone(crops, cache), gated=False)

    def gated_search(self, crops: Tensor, cache: Tensor) -> Tensor:
        """Search as the authors' training network does: each token is scaled by its product with the class token."""
        return self.heads(self.backbone(crops, cache), gated=True)

    def heads(self, tokens: Tensor, gated: bool) -> Tensor:
        summary, cells = tokens[:, 0], tokens[:, 1:]
        if gated:
            cells = cells * (cells @ summary[..., None])
        logits: Tensor = self.box_head(cells.reshape(cells.shape[0], self.grid, self.grid, -1).permute(0, 3, 1, 2))
        return (torch.cat([logits, self.score_head(summary)], 1) if self.score_head else logits).float()
