"""The devices and libraries at hand, found without importing torch where that is possible."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from scatterbench import __version__
from scatterbench.cache import CacheEntry, Metadata, cache_root, obtain
from scatterbench.errors import InputError, ScatterbenchError, unknown
from scatterbench.files import digest
from scatterbench.protocol.result import Environment, Hardware
from scatterbench.protocol.timing import own_cores

LIBRARIES = ("torch", "numpy", "scipy", "scikit-image", "onnxruntime")
# torch counts GPUs through NVML, which lists them even if the driver or the build cannot use them.
PROBE = """
import json, torch
print("imported", flush=True)
usable, memory, passed_over = {}, {}, {}
for name in (f"cuda:{index}" for index in range(torch.cuda.device_count())):
    try:
        ones = torch.ones(1, 1, 4, 4, device=name)
        torch.conv2d(ones @ ones, ones).item()
        card = torch.cuda.get_device_properties(name)
        usable[name], memory[name] = card.name, card.total_memory
    except Exception as error:
        passed_over[name] = (str(error).strip() or repr(error)).splitlines()[0]
if torch.backends.mps.is_available():
    usable["mps"] = "Apple GPU (MPS)"
print(json.dumps({"usable": usable, "memory": memory, "passed_over": passed_over}))
"""
# A GPU that was passed over may only have been full, so it is tried again after this long.
RETRY_SECONDS = 300


@dataclass(frozen=True)
class Device:
    """`name` is torch's: "cpu", "cuda:1" or "mps". `memory_bytes` is known only for CUDA."""

    name: str
    hardware: Hardware
    memory_bytes: int = 0


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "mps"))


def find_devices(name: str) -> list[Device]:
    """What `--device` means here. "auto" and "cuda" give every GPU that works."""
    check_device_name(name)
    found = {} if name == "cpu" else accelerators()
    kind = "cuda" if name == "auto" else name
    chosen = {key: model for key, model in found.items() if kind in (key, key.split(":")[0])}
    if not chosen and name not in ("auto", "cpu"):
        choices = ", ".join(repr(choice) for choice in [*found, "cpu"])
        problem = f"The device {name!r} is not available here. Use {choices}."
        raise InputError(" ".join([problem, *passed_over(name).values()]))
    return [_device(key, model) for key, model in chosen.items()] or [_device("cpu", None)]


def accelerators() -> Metadata:
    """The model of each GPU that can run a kernel, by its torch name."""
    return dict(_probe()["usable"])


def passed_over(name: str = "auto") -> dict[str, str]:
    """Why each of the other GPUs that `--device` could mean is not used."""
    causes = _probe()["passed_over"] if name == "auto" or name.startswith("cuda") else {}
    return {
        gpu: f"{gpu} cannot run a kernel, and is not used: {cause[:200].rstrip('.')}."
        for gpu, cause in causes.items()
        if ":" not in name or gpu in (name, "cuda")
    }


def _probe() -> Metadata:
    """Asked once for each boot, since torch is slow."""
    build = version("torch")
    if build.endswith("+cpu"):
        return {"usable": {}, "passed_over": {}}

    def probe(folder: Path) -> Metadata:
        asked = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, errors="replace")
        if not asked.returncode:
            return json.loads(asked.stdout.splitlines()[-1])
        if "imported" not in asked.stdout:
            raise ScatterbenchError(f"torch does not start: {asked.stderr.strip()[-300:]}")
        last_words = asked.stderr.strip().splitlines() or ["trying it crashed torch"]
        return {"usable": {}, "passed_over": {"cuda": last_words[-1]}}

    def holds(entry: CacheEntry) -> bool:
        return not entry.metadata["passed_over"] or time.time() < entry.created + RETRY_SECONDS

    visible = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")]
    key = digest([platform.node(), psutil.boot_time(), sys.prefix, build, visible, PROBE])
    return obtain(cache_root() / "devices" / key, "GPUs", probe, holds).metadata


@cache
def environment(device: Device, accelerated: bool) -> Environment:
    versions = {"scatterbench": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return Environment(
        hardware=device.hardware,
        accelerated=accelerated,
        system=f"{platform.system()} {platform.machine()}",
        versions=versions,
    )


def peak_memory_bytes() -> int:
    """The most that this process has held. psutil knows it only on Windows."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _device(name: str, model: str | None) -> Device:
    kind = name.split(":")[0]
    fields = {"device": kind, "cpu": _cpu_model(), "threads": thread_count(), "accelerator": model}
    memory = _probe()["memory"][name] if kind == "cuda" else 0
    return Device(name, Hardware.model_validate(fields), memory)


def thread_count() -> int:
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(chosen):
        return int(chosen)
    return min(len(own_cores()), psutil.cpu_count(logical=False) or 1)


def _cpu_model() -> str:
    if sys.platform == "darwin":
        return subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    if sys.platform != "linux":
        return platform.processor()
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", first, re.MULTILINE))
    name = info.get("model name", platform.machine())
    # Virtual machines give one name to several generations.
    return f"{name} ({info['cpu family']}/{info['model']})" if "cpu family" in info else name
