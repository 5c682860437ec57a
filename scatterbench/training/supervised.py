"""Turns any image-to-image network into a method."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from scatterbench.training.adapting.adapter import Adapter
from scatterbench.training.adapting.search import find_adapter, runs
from scatterbench.training.grid import Grid
from scatterbench.training.loop import Training
from scatterbench.training.method import Geometry, Method
from scatterbench.training.optimiser import linear_decay
from scatterbench.training.samples import Batch


class Supervised(Method):
    """A method that trains an image-to-image network on the pairs, with AdamW and `linear_decay`.

    A plain `nn.Module` is trained in this way. Subclass it to override `loss` or `augment`.

    Args:
        geometry: The sizes of the speckle and the target.
        network: Maps N×1×H×W to the same shape. Many others are adapted (docs/networks.md).
        train_steps: Optimiser steps.
        batch_size: Pairs in each step.
        learning_rate: The peak learning rate.

    Example:
        ```python
        class Charbonnier(sb.Supervised):
            def __init__(self, geometry, width=16, **schedule):
                network = nn.Sequential(
                    nn.Conv2d(1, width, 5, padding=2), nn.ReLU(), nn.Conv2d(width, 1, 5, padding=2)
                )
                super().__init__(geometry, network, **schedule)  # Steps, batch size and rate.

            def loss(self, reconstruction, target):
                return ((reconstruction - target) ** 2 + 1e-6).sqrt().mean()
        ```
    """

    def __init__(
        self,
        geometry: Geometry,
        network: nn.Module,
        train_steps: int,
        batch_size: int,
        learning_rate: float,
    ) -> None:
        super().__init__(geometry)
        self.network = network
        self.grid = Grid(geometry, getattr(network, "size_multiple", 1))
        self.train_steps, self.batch_size = train_steps, batch_size
        self.learning_rate = learning_rate
        self._adapter = Adapter()

    def adapt(self, told: Mapping[str, Any]) -> list[str]:
        """Find the padding, channels and range that the network needs. It is called for you.

        Args:
            told: The selector's adaptation options, such as `signed_range` (docs/networks.md).

        Returns:
            A sentence on each adaptation, for the result's notes.
        """
        if type(self).forward is not Supervised.forward and not told and runs(self):
            return []
        self._adapter, self.grid = find_adapter(self.network, self.grid, self.geometry, told)
        return self._adapter.notes

    def augment(self, batch: Batch) -> Batch:
        """Change a training batch before the network sees it. By default nothing is changed.

        If you override it, add "augmentation" to the method's `uses`.

        Args:
            batch: The pairs of this step.
        """
        return batch

    def loss(self, reconstruction: Tensor, target: Tensor) -> Tensor:
        """The scalar to minimise. By default it is the mean squared error.

        Args:
            reconstruction: The network's images at the target's size, N×1×h×w, not clipped.
            target: The true images, in [0, 1].
        """
        return functional.mse_loss(reconstruction, target)

    def fit(self, training: Training) -> None:
        """Minimise `loss` for `train_steps` steps. With nothing to learn, it does nothing.

        Args:
            training: The data, the optimisers and the loop.
        """
        if not any(parameter.requires_grad for parameter in self.parameters()):
            return
        optimiser = training.optimiser(self.parameters(), self.learning_rate, schedule=linear_decay)

        def step(batch: Batch) -> dict[str, Tensor]:
            speckle, target = self.augment(batch)
            loss = self.loss(self(speckle), target)
            optimiser.minimise(loss)
            return {"loss": loss}

        training.loop(step, self.train_steps, self.batch_size)

    def forward(self, speckle: Tensor) -> Tensor:
        """Apply the network, and bring its images to the target's size.

        Args:
            speckle: N×1×H×W, float32.
        """
        return self._adapter(self.network, self.grid, speckle)
