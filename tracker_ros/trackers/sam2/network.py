"""SAM 2.1's steps at fixed shapes. Maps are (B, C, H, W), and a mask is logits at a quarter of the image's side."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tracker_ros.errors import InputError
from tracker_ros.layers.folding import MEAN, STD, load_network
from tracker_ros.trackers.sam2.attention import MemoryAttention
from tracker_ros.weights.files import Weights

IMAGE_PX, CELL_PX = 1024, 16
ABSENT = -1024.0  # a mask's logit where there is no object at all


def build(image_px: int = IMAGE_PX) -> Any:
    """Make transformers' model, whose defaults are the tiny one's. Raise InputError if it is not usable."""
    try:
        from transformers import Sam2VideoConfig, Sam2VideoModel, is_torch_available
    except ImportError as error:
        raise InputError(f"sam2 needs transformers ({error}): run `pip install 'transformers>=5'`") from None
    if not is_torch_available():  # pip does not know which torch it needs
        raise InputError(f"sam2 needs an older transformers 5, or a newer torch: this one refuses {torch.__version__}")
    grid = image_px // CELL_PX
    config = Sam2VideoConfig(image_size=image_px, memory_attention_rope_feat_sizes=[grid, grid])
    config.prompt_encoder_config.image_size = image_px
    config.vision_config.backbone_feature_sizes = [[grid * zoom] * 2 for zoom in (4, 2, 1)]
    return Sam2VideoModel(config)


class Network(nn.Module):
    """A pointer (B, 256) sums up the object in one frame; a presence (B, 1) is the logit of its being there."""

    gain: Tensor
    offset: Tensor
    patch_positions: Tensor
    token_positions: Tensor
    decoder_positions: Tensor

    def __init__(self, weights: Weights, image_px: int) -> None:
        super().__init__()
        sam, grid = load_network(lambda: build(image_px), weights), image_px // CELL_PX
        self.image_px = image_px
        self.backbone, self.neck = sam.vision_encoder.backbone, sam.vision_encoder.neck
        self.prompts, self.decoder, self.memory_encoder = sam.prompt_encoder, sam.mask_decoder, sam.memory_encoder
        self.attention, self.to_pointer = MemoryAttention(sam, grid), sam.object_pointer_proj
        self.no_memory, self.no_pointer = sam.no_memory_embedding, sam.no_object_pointer
        self.occluded = sam.occlusion_spatial_embedding_parameter
        # transformers works all of these out again on every frame.
        self.register_buffer("gain", 1 / (255 * torch.tensor(STD))[:, None, None])
        self.register_buffer("offset", -(torch.tensor(MEAN) / torch.tensor(STD))[:, None, None])
        self.register_buffer("patch_positions", self.backbone._get_pos_embed((4 * grid, 4 * grid)).contiguous())
        self.register_buffer(
            "token_positions", 0.1 * self.neck.position_encoding((1, 1, grid, grid), "cpu", torch.float32)
        )
        self.register_buffer("decoder_positions", sam.get_image_wide_positional_embeddings())

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """images: (B, S, S, 3) BGR uint8. Returns the maps of stride 4, 8 and 16."""
        pixels = torch.addcmul(self.offset, images.flip(3).to(self.gain.dtype).permute(0, 3, 1, 2), self.gain)
        tokens, stages = self.backbone.patch_embed(pixels) + self.patch_positions, []
        for index, block in enumerate(self.backbone.blocks):
            tokens = block(tokens)
            if index in self.backbone.stage_ends:
                stages.append(tokens.permute(0, 3, 1, 2))
        finest, fine, coarse, top = (conv(stage) for conv, stage in zip(self.neck.convs[::-1], stages, strict=True))
        return self.decoder.conv_s0(finest), self.decoder.conv_s1(fine), coarse + F.interpolate(top, scale_factor=2.0)

    def from_box(self, finest: Tensor, fine: Tensor, coarse: Tensor, corners: Tensor) -> tuple[Tensor, Tensor]:
        """corners: (B, 2, 2) x y in the square image's pixels. Returns the encoded mask and the pointer."""
        labels = torch.arange(2, 4, device=corners.device).expand(len(corners), 2)  # top left, bottom right
        mask, pointer, presence = self._decode(finest, fine, self._unconditioned(coarse), corners, labels, False)
        # The user says that it is there, whatever the network thinks.
        return self._memorise(coarse, (self._enlarged(mask) > 0).to(mask.dtype), torch.ones_like(presence)), pointer

    def from_point(self, finest: Tensor, fine: Tensor, coarse: Tensor, points: Tensor) -> Tensor:
        """points: (B, 1, 2). Returns (B, S, S), true on the object."""
        labels = torch.ones_like(points[..., 0], dtype=torch.long)
        mask, _, _ = self._decode(finest, fine, self._unconditioned(coarse), points, labels, True)
        return self._enlarged(mask)[:, 0] > 0

    def follow(self, finest: Tensor, fine: Tensor, coarse: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        """Find the object that `MemoryAttention`'s arguments describe.

        Returns an outline, the mask, the pointer and the presence. The outline is (B, 1 + 2 S): the presence again,
        then the highest logit of each column, and of each row.
        """
        tokens = self.attention((coarse + self.token_positions).flatten(2).transpose(1, 2), *memory)
        points = coarse.new_zeros(len(coarse), 1, 2)
        no_point = torch.full_like(points[..., 0], -1, dtype=torch.long)
        conditioned = tokens.transpose(1, 2).reshape(coarse.shape)
        mask, pointer, presence = self._decode(finest, fine, conditioned, points, no_point, True)
        large = self._enlarged(mask)[:, 0]
        outline = torch.cat([presence, large.amax(1), large.amax(2)], 1).float()
        return outline, mask, torch.where(presence > 0, pointer, self.no_pointer), presence

    def memorise(self, coarse: Tensor, mask: Tensor, presence: Tensor) -> Tensor:
        """Encode what `follow` found for the memory: (B, cells, 64)."""
        mask = torch.where(presence[..., None, None] > 0, mask, ABSENT)
        return self._memorise(coarse, self._enlarged(mask).sigmoid(), presence)

    def _memorise(self, coarse: Tensor, cover: Tensor, presence: Tensor) -> Tensor:
        encoder = self.memory_encoder
        fused = encoder.memory_fuser(encoder.feature_projection(coarse) + encoder.mask_downsampler(20 * cover - 10))
        encoded: Tensor = encoder.projection(fused).flatten(2).transpose(1, 2)
        return encoded + (presence[..., None] <= 0) * self.occluded

    def _unconditioned(self, coarse: Tensor) -> Tensor:
        conditioned: Tensor = coarse + self.no_memory.reshape(-1, 1, 1)
        return conditioned

    def _decode(
        self, finest: Tensor, fine: Tensor, coarse: Tensor, points: Tensor, labels: Tensor, ambiguous: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """ambiguous: have three masks proposed, and take the one of the highest expected IoU."""
        sparse, dense = self.prompts(points[:, None], labels[:, None], None, None)
        positions = self.decoder_positions.expand_as(coarse)
        outputs = self.decoder(coarse, positions, sparse, dense, ambiguous, [finest, fine])
        masks, ious, tokens, presence = (output[:, 0] for output in outputs)
        best = (torch.arange(ious.shape[1], device=ious.device) == ious.argmax(1, keepdim=True))[..., None]
        return (masks * best[..., None]).sum(1, keepdim=True), self.to_pointer((tokens * best).sum(1)), presence

    def _enlarged(self, mask: Tensor) -> Tensor:
        return F.interpolate(mask, (self.image_px, self.image_px), mode="bilinear")
