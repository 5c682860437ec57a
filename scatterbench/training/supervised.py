"""Turns any image-to-image network into a method."""

from torch import Tensor, nn
from torch.nn import functional

from scatterbench.errors import MethodError
from scatterbench.training.grid import Grid
from scatterbench.training.loop import Training
from scatterbench.training.method import Geometry, Method
from scatterbench.training.optimiser import linear_decay
from scatterbench.training.samples import Batch


class Supervised(Method):
    """Trains `network` on the pairs with AdamW. Override `loss` or `augment` to taste.

    The network maps N×1×H×W to the same shape. If H and W must be multiples of some number, it
    says so in an attribute `size_multiple`.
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
        placed = self.grid.place(speckle)
        output = self.network(placed)
        if output.shape != placed.shape:
            raise MethodError(
                f"The network returned shape {tuple(output.shape)} for {tuple(placed.shape)}."
            )
        return self.grid.output(output)
