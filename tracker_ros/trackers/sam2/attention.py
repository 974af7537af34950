"""SAM 2's memory attention over a fixed number of slots, some of which may be empty.

transformers' own forward pass grows with the memory and takes no mask, so it cannot be one CUDA graph. This one runs
the same layers.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

MASKS, POINTERS = 7, 16  # slots: the first frame's, then the latest frames', newest first
WIDTH, MEMORY_WIDTH = 256, 64
POINTER_TOKENS = WIDTH // MEMORY_WIDTH
RATES = 10000.0 ** -(np.arange(WIDTH // 4) / (WIDTH // 4))  # radians per step, of both kinds of positional encoding
CPU_QUERIES = 256  # at a time: a CPU holds their whole matrix of attention, which for all would take 470 MB


class MemoryAttention(nn.Module):
    mask_positions: Tensor
    cos: Tensor
    sin: Tensor
    slot_of_token: Tensor

    def __init__(self, sam: Any, grid: int) -> None:
        """grid: cells along a side of the coarsest map."""
        super().__init__()
        self.layers, self.norm = sam.memory_attention.layers, sam.memory_attention.layer_norm
        self.age_projection = sam.temporal_positional_encoding_projection_layer
        place = sam.memory_encoder.position_encoding((1, MEMORY_WIDTH, grid, grid), "cpu", torch.float32)
        age = sam.memory_temporal_positional_encoding[:, 0].roll(1, 0)  # the first frame's is stored last
        self.register_buffer("mask_positions", (place.flatten(2).transpose(1, 2) + age).flatten(0, 1))

        # Rotary encoding: half the pairs of channels turn with the column, and half with the row. Pointers do not turn.
        cells = torch.cartesian_prod(torch.arange(grid), torch.arange(grid)).flip(1)
        angles = (cells[..., None] * torch.tensor(RATES).float()).flatten(1).repeat(MASKS, 1)
        angles = F.pad(angles, (0, 0, 0, POINTERS * POINTER_TOKENS))
        self.register_buffer("cos", angles.cos().repeat_interleave(2, 1))
        self.register_buffer("sin", torch.stack([-angles.sin(), angles.sin()], -1).flatten(1))
        tokens = torch.tensor([grid**2] * MASKS + [POINTER_TOKENS] * POINTERS)
        self.register_buffer("slot_of_token", torch.repeat_interleave(tokens))

    def forward(self, tokens: Tensor, masks: Tensor, pointers: Tensor, ages: Tensor, filled: Tensor) -> Tensor:
        """Condition tokens (B, cells, WIDTH) on the memory.

        masks: (B, MASKS, cells, MEMORY_WIDTH). pointers: (B, POINTERS, WIDTH), and their `age_codes`.
        filled: (B, MASKS + POINTERS) bool.
        """
        age = self.age_projection(ages.to(tokens.dtype))
        masks, pointers = masks.flatten(1, 2), pointers.reshape(-1, POINTERS, POINTER_TOKENS, MEMORY_WIDTH)
        values = torch.cat([masks, pointers.flatten(1, 2)], 1)
        keys = torch.cat([masks + self.mask_positions, (pointers + age[:, :, None]).flatten(1, 2)], 1)
        bias = filled.to(tokens.dtype).log().index_select(1, self.slot_of_token)[:, None, None]  # 0 or -inf
        for layer in self.layers:
            normed = layer.layer_norm1(tokens)
            tokens = tokens + self._attend(layer.self_attn, normed, normed, normed, None)
            tokens = tokens + self._attend(layer.cross_attn_image, layer.layer_norm2(tokens), keys, values, bias)
            tokens = tokens + layer.linear2(layer.linear1(layer.layer_norm3(tokens)).relu())
        conditioned: Tensor = self.norm(tokens)
        return conditioned

    def _attend(self, layer: Any, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Any:
        queries, keys = self._turn(layer.q_proj(queries))[:, None], self._turn(layer.k_proj(keys))[:, None]
        values = values[:, None]
        if not queries.is_cpu:
            mixed = F.scaled_dot_product_attention(queries, keys, values, bias)
        else:
            keys, parts = keys.transpose(2, 3), (queries * WIDTH**-0.5).split(CPU_QUERIES, 2)
            logits = (part @ keys if bias is None else part @ keys + bias for part in parts)
            mixed = torch.cat([part.softmax(-1) @ values for part in logits], 2)
        # Projecting the values commutes with averaging them, and the memory's are four times narrower before it.
        return layer.o_proj(layer.v_proj(mixed[:, 0]))

    def _turn(self, tokens: Tensor) -> Tensor:
        count = tokens.shape[1]
        swapped = torch.stack([tokens[..., 1::2], tokens[..., ::2]], 3).flatten(2)
        return torch.addcmul(tokens * self.cos[:count], swapped, self.sin[:count])


def age_codes(first_age: int) -> NDArray[np.float32]:
    """Encode each pointer's age in frames: (POINTERS, WIDTH). On the host, as the first one's grows without end."""
    phases = np.outer([first_age, *range(1, POINTERS)], RATES.repeat(2)) / (POINTERS - 1)
    return np.hstack([np.sin(phases), np.cos(phases)]).astype(np.float32)
