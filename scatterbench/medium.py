"""A calibrated medium as a differentiable forward model."""

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional

from scatterbench.data.calibration import Calibration

Shape = tuple[int, int]


class Medium(nn.Module):
    """The medium of the training data: a `Convolution` or a `TransmissionMatrix`.

    A method whose `uses` has "medium" finds it in `geometry.medium`. Keep it as an attribute, and
    it follows the method to its device. It adds nothing to the method's `state_dict()`.
    It acts on one channel: a method that declares `colour` gives it each as a frame of its own.

    Attributes:
        calibration: Its arrays in NumPy, with the camera's `gain` and `pedestal`.
        speckle_shape: The height and width of a frame.
        target_shape: The height and width of a target.
    """

    def __init__(self, calibration: Calibration, speckle_shape: Shape, target_shape: Shape) -> None:
        super().__init__()
        self.calibration = calibration
        self.speckle_shape, self.target_shape = speckle_shape, target_shape

    def forward(self, target: Tensor) -> Tensor:
        """The frames that targets would give, without noise: gain · light + pedestal.

        Args:
            target: N×1×h×w, in [0, 1].

        Returns:
            N×1×H×W. With K point spread functions it is N×K×H×W, a frame for each.
        """
        return self.calibration.gain * self._light(target) + self.calibration.pedestal

    def light_in(self, speckle: Tensor) -> Tensor:
        """Frames with the camera taken out: (speckle − pedestal) / gain.

        Args:
            speckle: N×1×H×W frames.
        """
        return (speckle - self.calibration.pedestal) / self.calibration.gain

    def _light(self, target: Tensor) -> Tensor:
        raise NotImplementedError


class Convolution(Medium):
    """light[i, j] = Σ target[m, n] · psf[i + offset[0] − m, j + offset[1] − n].

    There may be several point spread functions, with no word of which one made a frame.

    Attributes:
        psfs: K×H×W.
        offset: The row and column of the full convolution at which a frame starts.
        grid: The smallest quick size on which a circular convolution is exact within the frame.
    """

    def __init__(self, calibration: Calibration, speckle_shape: Shape, target_shape: Shape) -> None:
        super().__init__(calibration, speckle_shape, target_shape)
        self.psfs = nn.Buffer(torch.tensor(calibration.psfs), persistent=False)
        full = [p + t - 1 for p, t in zip(self.psfs.shape[1:], target_shape, strict=True)]
        centre = ((full[0] - speckle_shape[0]) // 2, (full[1] - speckle_shape[1]) // 2)
        self.offset = calibration.offset or centre
        # What wraps round must land outside the frame, and all three must fit.
        least = (np.subtract(full, self.offset), np.add(self.offset, speckle_shape), speckle_shape)
        sides = np.array([*least, self.psfs.shape[1:], target_shape]).max(0)
        height, width = (next_fast_len(int(side), real=True) for side in sides)
        self.grid = (height, width)
        placed = _padded(self.psfs, self.grid).roll((-self.offset[0], -self.offset[1]), (1, 2))
        self._transfer = nn.Buffer(torch.view_as_real(torch.fft.rfft2(placed)), persistent=False)

    @property
    def transfer(self) -> Tensor:
        """K spectra (`rfft2`) on the `grid`. A target and its light both start in its corner."""
        # Kept as real numbers, since `Module.to` and checkpoints mishandle complex ones.
        return torch.view_as_complex(self._transfer.contiguous())

    def convolve(self, target: Tensor) -> Tensor:
        """The light through each point spread function, N×K×H×W. This is linear.

        Args:
            target: N×1×h×w, or N×K×h×w for a target of its own for each.
        """
        return self._filtered(target, self.transfer, self.speckle_shape)

    def adjoint(self, light: Tensor) -> Tensor:
        """The transpose of `convolve` for each point spread function, N×K×h×w.

        Args:
            light: N×1×H×W or N×K×H×W.
        """
        return self._filtered(light, self.transfer.conj(), self.target_shape)

    def _light(self, target: Tensor) -> Tensor:
        return self.convolve(target)

    def _filtered(self, images: Tensor, transfer: Tensor, shape: Shape) -> Tensor:
        whole = torch.fft.irfft2(torch.fft.rfft2(images, self.grid) * transfer, self.grid)
        return whole[..., : shape[0], : shape[1]]


class TransmissionMatrix(Medium):
    """light = Σₖ |matrices[k] · modes · √target|², with pixels in row order."""

    def __init__(self, calibration: Calibration, speckle_shape: Shape, target_shape: Shape) -> None:
        super().__init__(calibration, speckle_shape, target_shape)
        for name in ("matrices", "modes"):
            array = getattr(calibration, name)
            parts = None if array is None else torch.view_as_real(torch.tensor(array))
            self.register_buffer(f"_{name}", parts, persistent=False)

    @property
    def matrices(self) -> Tensor:
        """K×(camera pixels)×M, complex: one for each polarisation."""
        return torch.view_as_complex(self.get_buffer("_matrices").contiguous())

    @property
    def modes(self) -> Tensor | None:
        """M×(target pixels), complex. None if the matrices act on the pixels themselves."""
        parts = self._buffers["_modes"]
        return None if parts is None else torch.view_as_complex(parts)

    def field(self, amplitude: Tensor) -> Tensor:
        """The complex field at the camera for each matrix, N×K×H×W. This is linear.

        Args:
            amplitude: N×1×h×w, real or complex. For a target, it is the square root.
        """
        values = amplitude.flatten(1).to(self.matrices.dtype)
        values = values if self.modes is None else values @ self.modes.T
        return (values @ self.matrices.flatten(0, 1).T).view(len(values), -1, *self.speckle_shape)

    def adjoint(self, field: Tensor) -> Tensor:
        """The conjugate transpose of `field`, N×1×h×w and complex.

        Args:
            field: N×K×H×W, complex.
        """
        values = field.flatten(1) @ self.matrices.flatten(0, 1).conj()
        values = values if self.modes is None else values @ self.modes.conj()
        return values.view(len(values), 1, *self.target_shape)

    def _light(self, target: Tensor) -> Tensor:
        # The root's slope is infinite at zero, which would make every gradient NaN.
        field = self.field(target.clamp_min(1e-12).sqrt())
        return (field.real.square() + field.imag.square()).sum(1, keepdim=True)


def medium_of(calibration: Calibration, speckle_shape: Shape, target_shape: Shape) -> Medium:
    kind = TransmissionMatrix if calibration.psfs is None else Convolution
    return kind(calibration, speckle_shape, target_shape)


def _padded(images: Tensor, shape: Shape) -> Tensor:
    return functional.pad(images, (0, shape[1] - images.shape[-1], 0, shape[0] - images.shape[-2]))
