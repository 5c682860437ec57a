"""Seeds every generator that a method might draw from."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from scatterbench.files import derive_seed


def seed_everything(device: torch.device, *parts: object) -> None:
    seed = derive_seed(*parts)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (a method may use the global generator)
    # torch.manual_seed also queues a call for each absent device, which is slow for every step.
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def has_drawn(device: torch.device, *parts: object) -> bool:
    """Whether any generator has moved since it was seeded with these parts. It is seeded again."""

    def states() -> object:
        on_device = (
            device.type != "cpu" and torch.get_device_module(device).get_rng_state().tolist()
        )
        return host_generators(), on_device

    present = states()
    seed_everything(device, *parts)
    return present != states()


def host_generators() -> bytes:
    """A value that changes with every draw from a generator that is not on a GPU."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()  # noqa: NPY002
    return pickle.dumps(states)


@contextmanager
def preserving_generators() -> Iterator[None]:
    """For work in the caller's process, whose own random streams must go on undisturbed."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    # Reading a GPU's generator starts CUDA, which fails if the driver is too old for this torch.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(gpus):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
