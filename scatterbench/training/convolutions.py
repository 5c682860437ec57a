"""Other routes to the same convolution, for the shapes at which a CPU trains slowly."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Winograd's F(4×4, 3×3), after Lavin and Gray (2016), needs a quarter of the multiplications.
# Its transforms pay for themselves only with many channels, many pixels and much of both.
WINOGRAD_CHANNELS, WINOGRAD_PIXELS, WINOGRAD_PRODUCT = 64, 1024, 2**26
POINTS = (0.0, 1.0, -1.0, 2.0, -2.0)
# On so few pixels, most of the usual route's time goes on reordering the weights.
TINY_PIXELS = 16


def reroute(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is nn.Conv2d and _keeps_size(module) and "forward" not in vars(module):
            vars(module)["forward"] = partial(_convolve, module)


def restore(network: nn.Module) -> None:
    for module in network.modules():
        if getattr(vars(module).get("forward"), "func", None) is _convolve:
            del module.forward


def _keeps_size(layer: nn.Conv2d) -> bool:
    plain = (layer.stride, layer.dilation, layer.groups) == ((1, 1), (1, 1), 1)
    sized = (layer.kernel_size, layer.padding) in (((1, 1), (0, 0)), ((3, 3), (1, 1)))
    return plain and sized and layer.padding_mode == "zeros"


def _convolve(layer: nn.Conv2d, input: Tensor) -> Tensor:
    if input.ndim != 4 or input.dtype != torch.float32 or not torch.is_grad_enabled():
        return nn.Conv2d.forward(layer, input)
    count, channels, height, width = input.shape
    pixels, weight = input.permute(0, 2, 3, 1), layer.weight
    if layer.kernel_size == (1, 1):
        output = functional.linear(pixels, weight.flatten(1), layer.bias)
    elif height * width <= TINY_PIXELS:
        patches = _patching(height, width) @ pixels.flatten(1, 2)
        flat = weight.permute(0, 2, 3, 1).flatten(1)
        output = functional.linear(patches.reshape(count, height, width, -1), flat, layer.bias)
    elif (
        min(channels, layer.out_channels) >= WINOGRAD_CHANNELS
        and height % 4 == width % 4 == 0
        and count * height * width >= WINOGRAD_PIXELS
        and input.numel() * layer.out_channels >= WINOGRAD_PRODUCT
    ):
        output = _winograd(pixels, weight)
        output = output if layer.bias is None else output + layer.bias
    else:
        return nn.Conv2d.forward(layer, input)
    return output.permute(0, 3, 1, 2)


@cache
def _patching(height: int, width: int) -> Tensor:
    """A matrix that lists each pixel's nine neighbours."""
    singles = torch.eye(height * width).view(-1, 1, height, width)
    return functional.unfold(singles, 3, padding=1).permute(2, 1, 0).flatten(0, 1)


@cache
def _transforms() -> tuple[Tensor, ...]:
    """For a tile, a kernel and the output: Toom and Cook's, at `POINTS` and at infinity."""

    def evaluation(terms: int) -> Tensor:
        finite = torch.linalg.vander(torch.tensor(POINTS, dtype=torch.float64), N=terms)
        return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])

    matrices = torch.linalg.inv(evaluation(6)).T, evaluation(3), evaluation(4).T
    return tuple(torch.kron(m.contiguous(), m.contiguous()).float() for m in matrices)


def _winograd(pixels: Tensor, weight: Tensor) -> Tensor:
    count, height, width, channels = pixels.shape
    of_tile, of_kernel, of_output = _transforms()
    tiles = (of_tile @ _Tiles.apply(pixels).view(36, -1)).view(36, -1, channels)
    kernels = (of_kernel @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, channels, -1)
    output = of_output @ torch.bmm(tiles, kernels).view(36, -1)
    output = output.view(4, 4, count, height // 4, width // 4, -1).permute(2, 3, 0, 4, 1, 5)
    return output.reshape(count, height, width, -1)


class _Tiles(torch.autograd.Function):
    """N×H×W×C as overlapping tiles, 6×6×N×H/4×W/4×C. `unfold`'s own backward is far slower."""

    @staticmethod
    def forward(context: Any, pixels: Tensor) -> Tensor:
        tiles = functional.pad(pixels, (0, 0, 1, 1, 1, 1)).unfold(1, 6, 4).unfold(2, 6, 4)
        return tiles.permute(4, 5, 0, 1, 2, 3).contiguous()

    @staticmethod
    def backward(context: Any, tiles: Tensor) -> Tensor:
        _, _, count, rows, columns, channels = tiles.shape
        tiles = tiles.permute(2, 3, 0, 4, 1, 5)
        total = tiles.new_zeros(count, rows + 1, 4, columns + 1, 4, channels)
        total[:, :-1, :, :-1] = tiles[:, :, :4, :, :4]
        total[:, 1:, :2, :-1] += tiles[:, :, 4:, :, :4]
        total[:, :-1, :, 1:, :2] += tiles[:, :, :4, :, 4:]
        total[:, 1:, :2, 1:, :2] += tiles[:, :, 4:, :, 4:]
        return total.flatten(3, 4).flatten(1, 2)[:, 1:-3, 1:-3]
