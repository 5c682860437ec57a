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
    """Trains `network` on the pairs with AdamW. Override `loss` or `augment` to taste.

    The network maps N×1×H×W to the same shape, or is adapted to (docs/networks.md).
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
        """Find how the network takes these frames, and say what that changes.

        The harness calls this on every new instance. `told` holds the adaptation options.
        """
        if type(self).forward is not Supervised.forward and not told and runs(self):
            return []
        self._adapter, self.grid = find_adapter(self.network, self.grid, self.geometry, told)
        return self._adapter.notes

    def augment(self, batch: Batch) -> Batch:
        return batch

    def loss(self, reconstruction: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(reconstruction, target)

    def fit(self, training: Training) -> None:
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
        return self._adapter(self.network, self.grid, speckle)
