"""U2-Net (Qin et al., 2020) at its full size of 44 million parameters: a U of blocks that are Us."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# For each block from the top down: its depth, and its input, inner and output channels. A depth of
# zero means four levels that dilate rather than shrink.
ENCODER = [
    (7, 3, 32, 64),
    (6, 64, 32, 128),
    (5, 128, 64, 256),
    (4, 256, 128, 512),
    (0, 512, 256, 512),
    (0, 512, 256, 512),
]
DECODER = [
    (7, 128, 16, 64),
    (6, 256, 32, 64),
    (5, 512, 64, 128),
    (4, 1024, 128, 256),
    (0, 1024, 256, 512),
]


def unit(inputs: int, outputs: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def halved(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 2, ceil_mode=True)


def resized(x: Tensor, like: Tensor) -> Tensor:
    if x.shape[2:] == like.shape[2:]:
        return x
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


class Block(nn.Module):  # type: ignore[misc]
    """A U, added to its own input."""

    def __init__(self, depth: int, inputs: int, inner: int, outputs: int) -> None:
        super().__init__()
        self.shrinks = depth > 0
        *levels, bottom = [1] * (depth - 1) + [2] if depth else [1, 2, 4, 8]
        self.entry = unit(inputs, outputs)
        self.down = nn.ModuleList(
            unit(inner if level else outputs, inner, dilation)
            for level, dilation in enumerate(levels)
        )
        self.bottom = unit(inner, inner, bottom)
        self.up = nn.ModuleList(
            unit(2 * inner, inner if level else outputs, dilation)
            for level, dilation in reversed(list(enumerate(levels)))
        )

    def forward(self, x: Tensor) -> Tensor:
        x = entry = self.entry(x)
        skips: list[Tensor] = []
        for layer in self.down:
            x = layer(halved(x) if skips and self.shrinks else x)
            skips.append(x)
        x = self.bottom(x)
        for layer in self.up:
            skip = skips.pop()
            x = layer(torch.cat([resized(x, skip), skip], 1))
        return x + entry


class U2Net(nn.Module):  # type: ignore[misc]
    """Takes images to a map of their salient objects, and to the six maps that it is fused from."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(Block(*row) for row in ENCODER)
        self.up = nn.ModuleList(Block(*row) for row in reversed(DECODER))
        widths = [row[3] for row in [ENCODER[-1], *reversed(DECODER)]]
        self.sides = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in widths)
        self.fuse = nn.Conv2d(len(widths), 1, 1)

    def forward(self, image: Tensor) -> list[Tensor]:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(halved(skips[-1]) if skips else image))
        levels = [skips.pop()]
        for block in self.up:
            skip = skips.pop()
            levels.append(block(torch.cat([resized(levels[-1], skip), skip], 1)))
        maps = [resized(side(x), image) for side, x in zip(self.sides, levels, strict=True)]
        return [torch.sigmoid(x) for x in [self.fuse(torch.cat(maps, 1)), *maps]]
