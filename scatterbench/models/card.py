"""What a model file says of itself. It is plain data, and names no code to import."""

from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, PositiveInt, ValidationError

from scatterbench import __version__
from scatterbench.data.imported import Recipe, Shape
from scatterbench.data.pairs import RGB
from scatterbench.errors import InputError
from scatterbench.models.preprocessing import Preprocessing
from scatterbench.plugin.options import Preset
from scatterbench.protocol.result import DataIdentity, MethodInfo, Record, Result


class Source(Record):
    """The run that a model came from. `output` sketches what it gave for some made-up frames."""

    method: MethodInfo
    suite: str
    preset: Preset
    seed: int
    data: DataIdentity
    command: str
    created: AwareDatetime
    weights_sha256: str
    exported_by: str
    output: dict[str, list[float]]

    @classmethod
    def of(cls, result: Result) -> "Source":
        if result.weights is None:
            raise InputError(f"That run of {result.method.label} has no weights.")
        protocol = result.protocol
        return cls(
            method=result.method,
            suite=protocol.trained_on or protocol.suite,
            preset=protocol.preset,
            seed=result.seed,
            data=protocol.training[0],
            command=result.command,
            created=result.created,
            weights_sha256=result.weights.sha256,
            exported_by=f"scatterbench {__version__}",
            output=result.weights.output,
        )


class Card(Record):
    """Only a bare ONNX graph, such as 0.2.0 exported, has no `source`."""

    format: Literal[1] = 1
    preprocessing: Preprocessing
    target: tuple[PositiveInt, PositiveInt]
    source: Source | None

    @property
    def image_shape(self) -> tuple[int, ...]:
        return (*self.target, RGB) if self.preprocessing.recipe.colour else self.target

    @property
    def title(self) -> str:
        if not (run := self.source):
            return "a model of unknown origin"
        return f"{run.method.label}, trained on {run.data.dataset} ({run.preset}, seed {run.seed})"

    def require_sizes(self, speckle: object, target: object, channels: object, path: Path) -> None:
        """Refuse a file whose network has other sizes than its card."""
        recipe = self.preprocessing.recipe
        if (speckle, target, channels) != (recipe.shape, self.target, RGB if recipe.colour else 1):
            raise InputError(f"{path} is damaged: its frame sizes are not those of its network.")


def bare_card(speckle: Shape, target: Shape, channels: int, source: Source | None) -> Card:
    """For a model whose preprocessing is not known."""
    recipe = Recipe(speckle, "float32", colour=channels == RGB)
    return Card(
        preprocessing=Preprocessing(recipe=recipe, known=False), target=target, source=source
    )


def read_card(text: str, path: Path) -> Card:
    try:
        return Card.model_validate_json(text)
    except ValidationError as error:
        if any(found["loc"] == ("format",) for found in error.errors()):
            raise InputError(f"{path} needs a newer scatterbench.") from None
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged ({where}: {first['msg']}).") from None
