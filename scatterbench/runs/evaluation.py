"""`evaluate`: scores a function or a network that the caller already has, in this process."""

import copy
import inspect
import re
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from scatterbench.files import digest
from scatterbench.plugin.source import SourceCode
from scatterbench.plugin.specs import MethodSpec
from scatterbench.runs import publishing
from scatterbench.runs.borrowing import borrowing
from scatterbench.runs.job import ChosenMethod
from scatterbench.runs.outside import outside_job
from scatterbench.runs.plan.planning import settle_preset
from scatterbench.runs.publishing import Run
from scatterbench.runs.stages import tasks
from scatterbench.runs.stages.pipeline import Pipeline
from scatterbench.training.adapting.channels import on_each_channel
from scatterbench.training.method import BaseMethod, Geometry, Method
from scatterbench.workers.serving import explain


class _Given(Method):
    def __init__(self, geometry: Geometry, model: Callable[[Tensor], Any]) -> None:
        super().__init__(geometry)
        # Acceleration changes a network in place, and this one is the caller's.
        self.model = copy.deepcopy(model) if isinstance(model, nn.Module) else model

    def forward(self, speckle: Tensor) -> Tensor:
        output = self.model(speckle)
        return torch.tensor(output.copy()) if hasattr(output, "__array_interface__") else output


def _build(geometry: Geometry, model: Callable[[Tensor], Any], each_channel: bool) -> BaseMethod:
    if each_channel and geometry.channels > 1:
        return on_each_channel(_Given(replace(geometry, channels=1), model))
    return _Given(geometry, model)


def evaluate(
    model: Callable[[Tensor], Any],
    suite: str = "generalization",
    *,
    name: str | None = None,
    each_channel: bool = False,
    timing: bool = True,
    data_seed: int = 0,
    preset: str | None = None,
    device: str = "auto",
    accelerate: bool = True,
    results: str | Path = "results",
    progress: bool = True,
) -> Run:
    """Score and time a function or a trained network as it is, in this process.

    Nothing about it is cached. It writes a result file, whose row boards mark "outside training".

    Args:
        model: Takes a tensor of speckle, N×C×H×W, and returns a tensor or an array of the target's
            size, N×C×h×w. Every module that it calls runs in eval mode, and is left as it was.
        suite: One suite's name.
        name: The row's name. It supersedes an earlier result of that name. Without one, each call
            makes a new row.
        each_channel: True for a model of grey frames on a suite in colour, where C is otherwise 3.
        timing: False to leave the timing out, as for a function that only calls another program.
        data_seed: The seed of simulated data.
        preset: As in `run`. It chooses the data, and the board that the row joins.
        device: As in `run`.
        accelerate: False for plain PyTorch in float32.
        results: The folder for the result file.
        progress: Whether to show progress on standard error.

    Returns:
        The run, whose status is "failed" if the model raised or failed a check.

    Example:
        ```python
        run = sb.evaluate(lambda speckle: speckle.sqrt(), "fiber", name="amplitude", preset="smoke")
        print(run.result.sets["rho-1.0"].summary["pcc"].mean)
        ```
    """
    chosen = settle_preset(preset, device)
    kind = re.sub(r"\W", "", getattr(model, "__name__", type(model).__name__))
    label = name or f"{kind[:50]}-{uuid.uuid4().hex[:6]}"
    spec = MethodSpec(name=label, target="", uses=("outside training",))
    source = SourceCode(Path.cwd(), {}, {}, _code_digest(model))
    build = partial(_build, model=model, each_channel=each_channel)
    command = f"scatterbench.evaluate(model, {suite!r}, name={label!r}, preset={chosen!r})"
    choice = ChosenMethod(spec, {}, label, label, source, given=build, command=command)
    shared: dict[str, Any] = {"data_seed": data_seed, "device": device, "accelerate": accelerate}
    with outside_job(choice, suite, chosen, results, progress=progress, **shared) as (job, monitor):
        try:
            with borrowing() as borrowed:

                def call(stage: str, *arguments: Any) -> Any:
                    # Watching slows every call, and the stages before have met every module.
                    with nullcontext() if stage == "time" else borrowed.watching():
                        return tasks.run_stage(monitor, stage, *arguments)

                borrowed.take(getattr(model, "__self__", None))
                made = publishing.publish(job, Pipeline(job, monitor, call).report(timing))
                return publishing.holding_frames(made, job.settings.cache)
        except Exception as error:
            return publishing.publish_failure(job, str(explain(error, monitor)))


def _code_digest(model: Callable[..., Any]) -> str:
    try:
        return digest(inspect.getsource(model if inspect.isfunction(model) else type(model)))
    except (OSError, TypeError):
        return ""
