"""The residual generator."""

from torch import Tensor, nn


def _normed(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [convolution, nn.InstanceNorm2d(convolution.out_channels), nn.ReLU()]


def _reflecting(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_normed(_reflecting(width, width, 3)),
            _reflecting(width, width, 3),
            nn.InstanceNorm2d(width),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


def generator(width: int, blocks: int) -> nn.Sequential:
    """Sides must be multiples of 4."""
    return nn.Sequential(
        *_normed(_reflecting(1, width, 7)),
        *_normed(nn.Conv2d(width, 2 * width, 3, 2, 1)),
        *_normed(nn.Conv2d(2 * width, 4 * width, 3, 2, 1)),
        *(Residual(4 * width) for _ in range(blocks)),
        *_normed(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, output_padding=1)),
        *_normed(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, output_padding=1)),
        _reflecting(width, 1, 7),
        nn.Tanh(),
    )
