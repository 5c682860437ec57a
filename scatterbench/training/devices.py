"""Selects a device for torch, and measures the memory that was used on it."""

import resource
import sys

import torch

from scatterbench.machine import Device


def use_device(device: Device) -> torch.device:
    chosen = torch.device(device.name)
    torch.set_num_threads(device.hardware.threads)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return chosen


def peak_memory_mb(device: torch.device) -> float:
    """Allocated memory on CUDA; elsewhere the whole process's, torch itself included."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
