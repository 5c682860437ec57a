"""Gives a new method the weights of `--start-from`."""

from scatterbench.errors import InputError, describe
from scatterbench.protocol.weights_file import read_weights_file
from scatterbench.runs.stages.context import StageContext
from scatterbench.training.adapting.channels import unwrapped
from scatterbench.training.method import BaseMethod
from scatterbench.training.weights import load_weights


def load_start(context: StageContext, method: BaseMethod) -> None:
    choice = context.job.method
    if (start := choice.start) is None:
        return
    if not start.path.is_file() or read_weights_file(start.path).sha256 != start.info.sha256:
        raise InputError(f"The weights of {start.shown} changed during the run. Run it again.")
    tensors, geometry = load_weights(start.path)
    # Grey weights also serve a method that runs on each channel of colour frames.
    taker = unwrapped(method) if geometry.channels == 1 else method
    try:
        missing, extra = taker.load_state_dict(tensors, strict=False)
        causes = [f"they lack {name}" for name in missing]
        causes += (f"it has no {name}" for name in extra)
    except RuntimeError as error:
        own = taker.state_dict()
        causes = [
            f"their {name} is {tuple(tensor.shape)}, and its own is {tuple(own[name].shape)}"
            for name, tensor in tensors.items()
            if name in own and tensor.shape != own[name].shape
        ] or [describe(error)[:200]]
    if causes:
        raise InputError(
            f"The weights of {start.shown} do not fit {choice.selector} on "
            f"{context.job.suite.training['train'].spec.name}: {causes[0]}."
        )


def misfit(context: StageContext) -> str | None:
    """Why the weights cannot be loaded, if they cannot."""
    method = context.new_method()
    try:
        load_start(context, method)
    except InputError as error:
        return str(error)
    return None
