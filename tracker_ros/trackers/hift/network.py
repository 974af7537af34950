"""HiFT's network, under the key names of the authors' checkpoint. It trains as it is, and flies after `fold`.

Tokens are (121, B, C), row by row. With the batch axis first, PyTorch's attention takes a path that ONNX lacks.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tracker_ros.layers.folding import fold_batch_norms

TEMPLATE_PX, SEARCH_PX, GRID = 127, 287, 11
STRIDE_PX = 16  # between cells, of which the middle one lies on the crop's centre
FULL_REACH_PX = 143  # a box's sides are given as tanh(distance from the cell / this)
WIDTH, HEADS, HIDDEN = 192, 6, 2048
# A correlation sums up to 100 products of features, which could overflow float16. So templates are divided by this,
# and the next layer's weights multiplied.
HEADROOM = 64


def _layer(inputs: int, outputs: int, kernel: int, *after: nn.Module, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs), *after)


class AlexNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer1 = _layer(3, 96, 11, nn.MaxPool2d(3, 2), nn.ReLU(), stride=2)
        self.layer2 = _layer(96, 256, 5, nn.MaxPool2d(3, 2), nn.ReLU())
        self.layer3 = _layer(256, 384, 3, nn.ReLU())
        self.layer4 = _layer(384, 384, 3, nn.ReLU())
        self.layer5 = _layer(384, 256, 3)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the maps of layers 3, 4 and 5."""
        pixels = crops.permute(0, 3, 1, 2).to(next(self.parameters()).dtype)
        third = self.layer3(self.layer2(self.layer1(pixels)))
        fourth = self.layer4(third)
        return third, fourth, self.layer5(fourth)


def _correlate(search: Tensor, template: Tensor) -> Tensor:
    """Slide each channel of each sample's template over the same channel of its search map."""
    kernels = template.flatten(0, 1)[:, None]
    maps = F.conv2d(search.contiguous().flatten(0, 1)[None], kernels, groups=int(kernels.shape[0]))
    return maps.reshape(*search.shape[:2], *maps.shape[2:])


class Modulation(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.ModuleList([nn.ConvTranspose2d(2 * WIDTH, WIDTH, 1)])
        self.linear1, self.linear2 = nn.Conv2d(WIDTH, 32, 1, bias=False), nn.Conv2d(32, WIDTH, 1, bias=False)
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, tokens: Tensor, deeper: Tensor) -> Tensor:
        # The authors reinterpret the tokens' memory as a map where a transpose was meant, and trained that way.
        # They do so over the whole batch, which mixes its samples; here each is taken alone.
        first, second = (x.transpose(0, 1).reshape(-1, WIDTH, GRID, GRID) for x in (tokens, deeper))
        gate = self.linear2(F.relu(self.linear1(second.mean((2, 3), keepdim=True))))
        joint = self.conv1[0](torch.cat([first, second], 1))
        return _tokens(first + self.gamma * gate * joint * first)


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn, self.cross_attn = nn.MultiheadAttention(WIDTH, HEADS), Modulation()
        self.linear1, self.linear2 = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.norm0, self.norm1, self.norm2 = (nn.LayerNorm(WIDTH) for _ in range(3))

    def forward(self, tokens: Tensor, deeper: Tensor) -> Tensor:
        both = self.norm0(tokens + deeper)
        tokens = self.norm1(tokens + self.self_attn(both, both, tokens, need_weights=False)[0])
        tokens = self.cross_attn(tokens, deeper).contiguous()
        return self.norm2(tokens + self.linear2(F.relu(self.linear1(tokens))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(EncoderLayer()), "norm": nn.LayerNorm(WIDTH)})
        layer = nn.TransformerDecoderLayer(WIDTH, HEADS, HIDDEN, dropout=0)
        self.decoder = nn.TransformerDecoder(layer, 2, nn.LayerNorm(WIDTH))

    def forward(self, third: Tensor, fourth: Tensor, fifth: Tensor) -> Tensor:
        memory = self.encoder["norm"](self.encoder.get_submodule("layers.0")(third, fourth))
        return self.decoder(fifth, memory)


def _tokens(maps: Tensor) -> Tensor:
    return maps.flatten(2).permute(2, 0, 1)


def _shrink(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels, WIDTH, 3, 2, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU())


def _output(channels: int) -> nn.Conv2d:
    return nn.Conv2d(WIDTH, channels, 3, padding=1)


def _tower() -> list[nn.Module]:
    return [part for _ in range(3) for part in (_output(WIDTH), nn.GroupNorm(32, WIDTH), nn.ReLU())]


class Grader(nn.Module):
    folded_position: Tensor | None

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv3, self.conv2 = _shrink(384), _shrink(384), _shrink(256)  # for layers 3, 4 and 5
        self.row_embed, self.col_embed = nn.Embedding(50, WIDTH // 2), nn.Embedding(50, WIDTH // 2)
        self.transformer = Transformer()
        self.convloc, self.convcls = nn.Sequential(*_tower(), _output(4)), nn.Sequential(*_tower())
        self.cls1, self.cls2 = _output(2), _output(1)
        self.register_buffer("folded_position", None, persistent=False)

    def position(self) -> Tensor:
        if self.folded_position is not None:
            return self.folded_position
        columns, rows = torch.broadcast_tensors(self.col_embed.weight[None, :GRID], self.row_embed.weight[:GRID, None])
        return torch.cat([columns, rows], -1).view(-1, 1, WIDTH)

    def fold(self) -> None:
        self.folded_position = self.position()
        for shrink in (self.conv1, self.conv2, self.conv3):
            shrink[0].weight = nn.Parameter(shrink.get_parameter("0.weight") * HEADROOM, requires_grad=False)

    def forward(self, third: Tensor, fourth: Tensor, fifth: Tensor) -> Tensor:
        """Take the three correlations. Return (B, 7, GRID, GRID): loc, cls1 and cls2."""
        position = self.position()
        third, fourth = _tokens(self.conv1(third)) + position, _tokens(self.conv3(fourth)) + position
        tokens = self.transformer(third, fourth, _tokens(self.conv2(fifth)))
        maps = tokens.permute(1, 2, 0).reshape(-1, WIDTH, GRID, GRID)
        classes = self.convcls(maps)
        return torch.cat([self.convloc(maps), self.cls1(classes), self.cls2(classes)], 1)


class Network(nn.Module):
    """Crops are (B, S, S, 3) BGR in 0..255."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone, self.grader = AlexNet(), Grader()

    def fold(self) -> Network:
        """Compute all that does not depend on the crops."""
        fold_batch_norms(self)
        self.grader.fold()
        # The layout of crops and of tokens, and that of the GPU's half-precision convolutions.
        self.to(memory_format=torch.channels_last)
        return self

    def delicate(self) -> list[nn.Module]:
        """Cheap layers to keep out of int8: the outputs, and those that read correlations, whose ranges vary widely."""
        grader = self.grader
        return [grader.conv1, grader.conv2, grader.conv3, grader.convloc[-1], grader.cls1, grader.cls2]

    def encode(self, crops: Tensor) -> tuple[Tensor, ...]:
        """Return the template's three maps. Before `fold`, `search` takes the backbone's own in their place."""
        return tuple((maps / HEADROOM).contiguous() for maps in self.backbone(crops))

    def search(self, crops: Tensor, *template: Tensor) -> Tensor:
        """Return (B, 7, cells): tanh of the reach left, right, up and down; two class logits; a quality logit."""
        outputs: Tensor = self.grader(*map(_correlate, self.backbone(crops), template))
        return outputs.flatten(2).float()
