"""How close a GPU's accelerated images must come to plain float32 ones (docs/gpu.md)."""

from dataclasses import dataclass

from torch import Tensor

# The root mean square over one image, on the scale of 0 to 1: one level in 8 bits.
MOST_DIFFERENCE = 1 / 255
# In the mean PSNR of the examples.
MOST_DECIBELS = 0.02


@dataclass(frozen=True)
class PlainImages:
    """`images` are N × calls × C×h×w, for N examples. `targets` are N×C×h×w."""

    images: Tensor
    targets: Tensor | None

    def disagreement(self, accelerated: Tensor, rows: list[int]) -> str | None:
        """What is wrong with these images of the examples that `rows` numbers, if anything."""
        plain = self.images[rows]
        scale = max(1.0, float(plain.abs().max()))
        worst = float(_mean_squares(accelerated - plain).max().sqrt()) / scale
        if not worst <= MOST_DIFFERENCE:
            return f"Its accelerated images differ from plain float32 ones by {worst:.2g}"
        if self.targets is None:
            return None
        ours, theirs = (
            _mean_squares(images.clamp(0, 1) - self.targets[rows, None]) + 1e-10
            for images in (accelerated, plain)
        )
        if (shift := abs(float(10 * (ours / theirs).log10().mean()))) > MOST_DECIBELS:
            return f"Acceleration moves its PSNR on validation frames by {shift:.2g} dB"
        return None


def _mean_squares(differences: Tensor) -> Tensor:
    return differences.square().flatten(2).mean(2)
