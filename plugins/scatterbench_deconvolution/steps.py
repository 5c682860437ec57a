"""The ADMM iteration, which `admm` repeats and `admm-unet` learns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_deconvolution.blur import Blur, power

# τ, μ₁, μ₂ and μ₃, from which tuning starts.
START = (2.0**-4, 2.0**-4, 2.0**2, 2.0**1)


class Steps(nn.Module):
    """Minimises ½‖CHx − light‖² + τ‖Dx‖₁, over x that is ≥ 0 on the target and 0 round it.

    H convolves, C crops to the sensor and D takes differences within the target. ADMM splits off
    Hx, Dx and x, with the penalties μ₁, μ₂ and μ₃. Written in their multipliers y alone, a step is

        y₁' = (y₁ + μ₁(CHx − light)) / (1 + μ₁)
        y₂' = clip(y₂ + μ₂Dx, −τ, τ)
        y₃' = y₃ + μ₃x, and at most 0 on the target
        x'  = x − (μ₁HᵀH + μ₂DᵀD + μ₃)⁻¹ (HᵀCᵀ(2y₁' − y₁) + Dᵀ(2y₂' − y₂) + 2y₃' − y₃)

    where the inverse is a division of spectra. So y₁ needs only the frame's pixels, y₂ only the
    target's, and a step four Fourier transforms. Each step is lengthened by `relaxation`, which
    must be below 2.
    """

    def __init__(self, blur: Blur, relaxation: float) -> None:
        super().__init__()
        self.relaxation = relaxation
        self.blur, (height, width) = blur, blur.medium.target_shape
        ceiling = torch.full(blur.grid, torch.inf)
        ceiling[:height, :width] = 0
        self.ceiling = nn.Buffer(ceiling, persistent=False)

    def forward(
        self, light: Tensor, transfer: Tensor, spectrum: Tensor, settings: Tensor, repeats: int = 1
    ) -> Tensor:
        """From x's `spectrum`, take `repeats` steps with each row of τ, μ₁, μ₂ and μ₃."""
        blur, (height, width) = self.blur, self.blur.medium.target_shape
        strength, back = power(transfer), transfer.conj().resolve_conj()
        duals = [light.new_zeros(())] * 4
        for tau, mu1, mu2, mu3 in settings:
            inverse = -self.relaxation / (mu1 * strength + mu2 * blur.roughness + mu3)
            inverse, share, low = inverse.to(spectrum.dtype), mu1 / (1 + mu1), -tau
            for _ in range(repeats):
                whole = blur.whole(spectrum)
                image = whole[..., :height, :width]
                updated = (
                    duals[0].lerp(blur.frame(transfer * spectrum) - light, share),
                    duals[1].addcmul(image.diff(dim=-2), mu2).clamp(low, tau),
                    duals[2].addcmul(image.diff(dim=-1), mu2).clamp(low, tau),
                    duals[3].addcmul(whole, mu3).minimum(self.ceiling),
                )
                pairs = list(zip(duals, updated, strict=True))
                misfit, down, across, pull = (old.lerp(new, 2.0) for old, new in pairs)
                duals = [old.lerp(new, self.relaxation) for old, new in pairs]
                pull[..., :height, :width] -= _divergence(down, across)
                slope = blur.spectrum(pull).addcmul(back, blur.spectrum(misfit))
                spectrum = spectrum.addcmul(inverse, slope)
        return blur.target(spectrum)


def _divergence(down: Tensor, across: Tensor) -> Tensor:
    """−Dᵀ."""
    return functional.pad(down, (0, 0, 1, 1)).diff(dim=-2) + functional.pad(across, (1, 1)).diff()
