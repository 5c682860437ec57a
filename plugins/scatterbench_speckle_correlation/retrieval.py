"""Phase retrieval: a non-negative image within a support, from the magnitude of its spectrum."""

import torch
from torch import Tensor, nn

MOMENTUM = 0.8
# Keeps the phase of an empty frequency from following rounding errors.
POWER_FLOOR = 1e-6


class PaddedFourierTransform(nn.Module):
    """`rfft2` of images padded to twice their size, as products of matrices.

    At these sizes that beats the FFT, which also works through the padding. Images are H×N×W, and
    spectra 2×2H×N×(W + 1), the real part first.
    """

    def __init__(self, height: int, width: int) -> None:
        super().__init__()

        def waves(side: int, count: int) -> tuple[Tensor, Tensor]:
            turns = torch.outer(torch.arange(count), torch.arange(side)) % (2 * side)
            angles = turns * (torch.pi / side)
            return angles.cos(), -angles.sin()

        cos, sin = waves(height, 2 * height)
        down = torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
        across = torch.stack(waves(width, width + 1))
        # Every column but the first and the last also stands for its mirror image.
        mirrored = torch.arange(width + 1) % width > 0
        back = across * (1 + mirrored[:, None]) / (4 * height * width)
        self.down, self.across, self.back = (
            nn.Buffer(matrix, persistent=False) for matrix in (down, across.mT, back)
        )

    def forward(self, images: Tensor) -> Tensor:
        height, count, _ = images.shape
        rows = torch.bmm(images.flatten(0, 1).expand(2, -1, -1), self.across)
        return (self.down @ rows.view(2 * height, -1)).view(2, 2 * height, count, -1)

    def inverse(self, spectra: Tensor) -> Tensor:
        _, rows, count, columns = spectra.shape
        real, imaginary = (self.down.T @ spectra.view(2 * rows, -1)).view(2, -1, columns)
        return torch.addmm(real @ self.back[0], imaginary, self.back[1]).view(rows // 2, count, -1)


def retrieve(
    transform: PaddedFourierTransform,
    magnitude: Tensor,
    support: Tensor,
    starts: Tensor,
    iterations: int,
) -> Tensor:
    """The N×1×H×W best fit among N×R×H×W `starts`. `magnitude` is that of `rfft2` at 2H×2W.

    This is error reduction with momentum. Hybrid input-output is chaotic: its result would change
    with the rounding of another batch size or device.
    """
    count, restarts, height, width = starts.shape
    allowed = support[:, None]
    wanted = magnitude.expand(-1, restarts, -1, -1).flatten(0, 1).transpose(0, 1).contiguous()
    image = previous = starts.flatten(0, 1).transpose(0, 1).contiguous() * allowed
    for _ in range(iterations):
        spectrum = transform(previous.lerp(image, 1 + MOMENTUM))
        spectrum *= _power(spectrum).add_(POWER_FLOOR).rsqrt_().mul_(wanted)
        image, previous = transform.inverse(spectrum).relu_().mul_(allowed), image
    misfit = (_power(transform(image)).sqrt() - wanted).square().sum((0, 2))
    best = misfit.view(count, restarts).argmin(1)[:, None, None, None]
    found = image.transpose(0, 1).unflatten(0, (count, restarts))
    return found.gather(1, best.expand(-1, 1, height, width))


def _power(spectrum: Tensor) -> Tensor:
    return (spectrum[0] * spectrum[0]).addcmul_(spectrum[1], spectrum[1])
