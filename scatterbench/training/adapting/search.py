"""Finds a network's `Adapter` by trying copies of it on two frames.

The answer rests on shapes and on how outputs are computed, never on which scores better, so every
process and every seed finds the same one.
"""

import copy
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, get_args

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_flatten_with_path

from scatterbench.errors import InputError, MethodError, describe
from scatterbench.training.adapting.adapter import Adapter, Form, Pick, Size, outline
from scatterbench.training.grid import Grid
from scatterbench.training.method import BaseMethod, Geometry
from scatterbench.training.seeding import preserving_generators, seed_everything

# Batch norm needs more than one frame.
FRAMES = 2
# Halvings first; then windows of 3, 5 or 7 pixels under halvings, as transformers have.
MULTIPLES = [*(2**n for n in range(1, 9)), *(w * 2**n for n in range(6) for w in (3, 5, 7))]
# What torch, einops and a network's own assertions raise when shapes do not fit.
SHAPE_ERRORS = (RuntimeError, ValueError, AssertionError, IndexError)
WRONG_CHANNELS = re.compile(r"to have \d+ channels, but got [13] channels")
OTHER_CHANNELS = "Frames have one channel, which can be repeated as three: set its input to either."
NOT_RGB = "With `colour = True`, the network must take and return three channels."
OTHER_SIZE = (
    "If it is built for one size, give that size to its arguments, or use a suite of that size "
    "(plugin check --suite NAME)."
)


class _WrongSize(Exception):
    """The network ran, but returned no image of the size that was due."""


def find_adapter(
    network: nn.Module, grid: Grid, geometry: Geometry, told: Mapping[str, Any]
) -> tuple[Adapter, Grid]:
    """The first way to call the network that works, the plain one on `grid` first of all."""
    _check_options(told)
    if "size_multiple" in told:
        grid = grid.padded_to(told["size_multiple"])
    plain, given = Adapter(signed=told.get("signed_range", False)), grid
    with suppress(Exception), _leaving_no_trace(network):
        # An error is not a matter of shapes. If it is the network's fault, it will come again.
        plain, grid = _search(network, plain, grid, geometry, told)
    if not plain.misfit and any(map(is_lazy, [*network.parameters(), *network.buffers()])):
        # Lazy layers draw their weights from the run's seed, before any is optimised or loaded.
        plain(network.eval(), grid, _frames(geometry))
        network.train()
    if plain.misfit and told.keys() & {"output_item", "output_channel"}:
        raise MethodError(plain.misfit)
    return replace(plain, notes=[*_input_notes(plain, grid, grid is not given), *plain.notes]), grid


def runs(method: BaseMethod) -> bool:
    """Whether a method already reconstructs frames of its geometry."""
    with suppress(Exception), _leaving_no_trace(method):
        _copy(method).eval()(_frames(method.geometry))
        return True
    return False


def _search(
    network: nn.Module, plain: Adapter, grid: Grid, geometry: Geometry, told: Mapping[str, Any]
) -> tuple[Adapter, Grid]:
    """A misfit keeps the form that got furthest, so that its error is the real one."""
    forms: list[Form] = list(get_args(Form)) if geometry.channels == 1 else ["grey"]
    frames, failures = _frames(geometry), []
    for direct, candidate in _sizes(grid, geometry, search="size_multiple" not in told):
        # A network of vectors has one size, so padding is not for it.
        for form in [form for form in forms if form != "flat" or candidate is grid]:
            adapter = replace(plain, form=form, direct=direct)
            fed, size = adapter.feed(candidate, frames), direct or candidate.shape
            try:
                picks, notes = _find_image(network, fed, size, geometry, told)
            except MethodError as error:
                return replace(adapter, misfit=str(error)), candidate
            except (_WrongSize, *SHAPE_ERRORS) as error:
                if WRONG_CHANNELS.search(str(error)):
                    forms.remove(form)
                elif form != "flat":
                    failures.append((isinstance(error, _WrongSize), form, describe(error)))
                continue
            if candidate is not grid and (misfit := _fixed_size(network, fed, candidate)):
                return replace(plain, form=form, misfit=misfit), grid
            _copy(network).eval()(used := fed.clone())
            return replace(adapter, copies=not used.equal(fed), picks=picks, notes=notes), candidate
    if not failures:
        return replace(plain, misfit=OTHER_CHANNELS if geometry.channels == 1 else NOT_RGB), grid
    ran, form, cause = max(failures, key=lambda failure: failure[0])
    seen = f" ({cause.removeprefix('_WrongSize: ')})" if ran or form != "grey" else ""
    misfit = (
        f"The network does not turn {_by(geometry.speckle)} speckle into {_by(geometry.target)} "
        f"images, padded or not{seen}. {OTHER_SIZE}"
    )
    return replace(plain, form=form, misfit=misfit), grid


def _sizes(grid: Grid, geometry: Geometry, search: bool) -> Iterator[tuple[Size | None, Grid]]:
    yield None, grid
    if geometry.speckle != geometry.target:
        yield geometry.target, grid
    tried = {grid.shape}
    for multiple in MULTIPLES * search:
        if (padded := grid.padded_to(multiple)).shape not in tried:
            tried.add(padded.shape)
            yield None, padded


def _fixed_size(network: nn.Module, fed: Tensor, grid: Grid) -> str:
    """The misfit of a network of one size that would work mostly on padding, as is seldom meant."""
    if math.prod(grid.shape) <= 2 * math.prod(grid.size):
        return ""
    doubled = fed[:1].repeat(1, 1, 2, 2)
    with suppress(*SHAPE_ERRORS):
        if any(out.shape[-2:] == doubled.shape[-2:] for out in _call(network, doubled).values()):
            return ""
    return (
        f"The network is built for {_by(grid.shape)} frames, not {_by(grid.size)}. "
        f"{OTHER_SIZE} To pad the frames instead, add [size_multiple={grid.multiple}]."
    )


def _find_image(
    network: nn.Module, fed: Tensor, size: Size, geometry: Geometry, told: Mapping[str, Any]
) -> tuple[tuple[Pick, Pick] | None, list[str]]:
    """Where the image is in evaluation and in training, which may return more, and the notes."""
    evaluated, target, grey = _call(network, fed), geometry.target, geometry.channels == 1
    name = _choose_item(evaluated, fed, size, target, told.get("output_item"))
    image, notes = evaluated[name], []
    channels = _channels(image, size)
    learns = any(parameter.requires_grad for parameter in network.parameters())
    if not grey and channels != geometry.channels:
        raise MethodError(NOT_RGB)
    if logs := grey and channels > 1 and _sums_to_one(image.exp()):
        notes.append("The network ends in log_softmax, which is turned back into probabilities.")
    shown, wanted = image.exp() if logs else image, told.get("output_channel")
    channel = _choose_channel(shown, channels, wanted, learns) if grey else None
    pick = in_training = Pick(list(evaluated).index(name), channels, channel, logs)
    if name:
        notes.append(f"The image is item {name} of what the network returns.")
    if grey and channel is None:
        notes.append("The image is the mean of the network's three output channels.")
    elif grey and channels > 1:
        notes.append(f"The image is channel {channel} of the network's {channels}, from 0.")
    if image.ndim < 3:
        notes.append(f"The network's output is folded into {_by(size)} pixels, row by row.")
    if type(image.grad_fn).__name__.startswith("Tanh") and not told.get("signed_range"):
        notes.append(
            "The network ends in tanh, and is held to targets from 0 to 1 as it is. "
            "If it was made for images from -1 to 1, add [signed_range=true]."
        )
    trained = _call(network, fed, training=True) if learns else evaluated
    if list(trained) != list(evaluated):
        # With only the outer module in training, the image is the same as in evaluation.
        outer = _call(network, fed, training=True, inner=False).items()
        same = [n for n, t in outer if t.shape == image.shape and torch.allclose(t, image)]
        known = same[0] if len(same) == 1 and same[0] in trained else told.get("output_item")
        name = _choose_item(trained, fed, size, target, known)
        in_training = replace(pick, item=list(trained).index(name))
        if name:
            notes.append(f"In training, the loss is on item {name} alone.")
    as_it_is = list(evaluated) == list(trained) == [""] and image.shape[1:] == (
        geometry.channels,
        *size,
    )
    return None if as_it_is else (pick, in_training), notes


def _choose_item(
    outputs: Mapping[str, Tensor], fed: Tensor, size: Size, target: Size, told: Any
) -> str:
    if told is not None and list(outputs) != [""]:
        if str(told) not in outputs:
            raise MethodError(f"output_item must be one of {', '.join(outputs)}, not {told}.")
        left = {str(told): outputs[str(told)]}
    else:
        # Not the input handed back, and not a stack of features, if anything else is left.
        left = {n: t for n, t in outputs.items() if not torch.equal(t, fed)} or dict(outputs)
        left = {n: t for n, t in left.items() if _resembles_image(t, size, target)} or left
    first, *others = left or [""]
    fitting = [name for name, tensor in left.items() if _channels(tensor, size)]
    if fitting and any(left[name] is not left[first] for name in others):
        # If one has an odd size, padding may yet make it a preview.
        settled = all(_channels(t, size) or _channels(t, target) for t in left.values())
        raise (MethodError if settled else _WrongSize)(
            f"The network returns several images: {', '.join(left)}. Say which is the "
            f"reconstruction, as in [output_item={first}]."
        )
    if not fitting:
        raise _WrongSize(f"it returned {outline(list(outputs.values()))} for {outline(fed)}")
    return first


def _resembles_image(output: Tensor, size: Size, target: Size) -> bool:
    """Previews at half the size or less do not, unless that is the target's size."""
    if output.ndim != 4:
        return bool(_channels(output, size) or _channels(output, target))
    large = all(2 * ours > due + 1 for ours, due in zip(output.shape[2:], size, strict=True))
    few_channels = output.shape[1] <= 3 or _sums_to_one(output) or _sums_to_one(output.exp())
    return few_channels and (large or output.shape[2:] == target)


def _choose_channel(image: Tensor, channels: int, told: int | None, learns: bool) -> int | None:
    if told is not None:
        if told >= channels:
            raise MethodError(f"output_channel must be below {channels}, not {told}.")
        return told
    if channels == 1:
        return 0
    if channels == 3 and not _sums_to_one(image):
        return None
    # Object and background: training makes either class the object.
    if channels == 2 and learns and _sums_to_one(image):
        return 1
    raise MethodError(
        f"The network returns {channels} channels, and a reconstruction has one. Set its output to "
        "one channel, or say which is the image, as in [output_channel=0]."
    )


def _channels(output: Tensor, size: Size) -> int:
    """How many channels it has as a batch of images of this size; 0 if it is not one."""
    if output.shape in ((FRAMES, *size), (FRAMES, math.prod(size))):
        return 1
    return output.shape[1] if output.shape[:1] + output.shape[2:] == (FRAMES, *size) else 0


def _sums_to_one(output: Tensor) -> bool:
    return output.ndim == 4 and bool(((output.sum(1) - 1).abs() < 1e-4).all())


def _input_notes(adapter: Adapter, grid: Grid, found_padding: bool) -> Iterator[str]:
    if adapter.form == "rgb":
        yield "The network takes three channels, so each frame is repeated in all three."
    if adapter.form == "flat":
        yield "The network takes each frame as a vector, row by row."
    if adapter.direct:
        yield f"The network maps the speckle straight to the targets' {_by(adapter.direct)} pixels."
    if found_padding:
        yield (
            f"Frames are padded from {_by(grid.size)} to {_by(grid.shape)}, a multiple of "
            f"{grid.multiple}, and the images are cropped back."
        )
    if adapter.copies:
        yield "The network changes its input in place, so it gets a copy."
    if adapter.signed:
        yield "Frames are scaled to -1 to 1 for the network, and its images are scaled back."


def _check_options(told: Mapping[str, Any]) -> None:
    for name, least in (("size_multiple", 1), ("output_channel", 0)):
        if type(value := told.get(name, least)) is not int or not least <= value <= 4096:
            raise InputError(f"Option {name} takes a whole number, {least} to 4096, not {value}.")
    if not isinstance(told.get("signed_range", False), bool):
        raise InputError(f"Option signed_range is true or false, not {told['signed_range']}.")


def _call(
    network: nn.Module, fed: Tensor, training: bool = False, inner: bool = True
) -> dict[str, Tensor]:
    """A fresh copy's tensors, by names such as "0" or "stages.2". A lone tensor's name is empty."""
    twin = _copy(network)
    twin.train(training and inner)
    twin.training = training
    seed_everything(fed.device, "adapting")
    return {
        ".".join(str(key).strip("[].'") for key in path): leaf
        for path, leaf in tree_flatten_with_path(twin(fed.clone()))[0]
        if isinstance(leaf, Tensor)
    }


def _copy(network: nn.Module) -> nn.Module:
    # deepcopy refuses computed tensors, such as those that weight_norm keeps, and lazy buffers.
    held = (value for module in network.modules() for value in vars(module).values())
    computed = {id(t): t.detach().clone() for t in held if isinstance(t, Tensor) and not t.is_leaf}
    lazy = {id(t): type(t)() for t in network.buffers() if is_lazy(t)}
    return copy.deepcopy(network, computed | lazy).cpu()


@contextmanager
def _leaving_no_trace(network: nn.Module) -> Iterator[None]:
    # A lambda in a copy still calls the original's layers, which must not learn from that.
    modes = {module: module.training for module in network.modules()}
    for module in modes:
        module.training = False
    # The graph shows a final tanh. It needs none of the activations.
    forgetting = torch.autograd.graph.saved_tensors_hooks(lambda _: None, lambda kept: kept)
    quietly = warnings.catch_warnings(action="ignore")
    try:
        with preserving_generators(), torch.enable_grad(), forgetting, quietly:
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _frames(geometry: Geometry) -> Tensor:
    shape = (FRAMES, geometry.channels, *geometry.speckle)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def _by(size: Size) -> str:
    return f"{size[0]}×{size[1]}"
