"""Results with made-up scores, for tests of everything that reads result files."""

import uuid
from datetime import UTC, datetime, timedelta

import numpy as np

from scatterbench.data.pairs import Pairs
from scatterbench.files import derive_seed, digest
from scatterbench.protocol import result as format_
from scatterbench.protocol.gallery import pick_cases, save_gallery
from scatterbench.scoring.scores import break_down, build_set, psnr_drop

START = datetime(2020, 1, 1, tzinfo=UTC)
CPU = format_.Hardware(device="cpu", cpu="Made-up CPU", threads=2, accelerator=None)
OTHER_CPU = CPU.model_copy(update={"cpu": "Another CPU"})
GPU = format_.Hardware(device="cuda", cpu="Made-up CPU", threads=2, accelerator="Made-up GPU")
SETS = {"generalization": ("digits", "shapes"), "temporal": ("still", "moving")}
SHAPES = ("cloud", "cross", "check", "u-curve", "star", "triangle")
FRAMES = 10
METRICS = {
    name: format_.MetricInfo(version="1", higher_is_better=up, unit=unit, decimals=decimals)
    for name, up, unit, decimals in (
        ("psnr", True, "dB", 2),
        ("ssim", True, "", 4),
        ("pcc", True, "", 4),
        ("ssim-gaussian", True, "", 4),
        ("flicker", False, "", 4),
    )
}


def result(
    label="net",
    psnr=25.0,
    *,
    suite="fidelity",
    seed=0,
    n=60,
    noise=0.3,
    role="method",
    trained=None,
    latency=5.0,
    busy=False,
    hardware=CPU,
    accelerated=True,
    source="source",
    behaviour=None,
    self_contained=False,
    version="1",
    format=2,
    options=None,
    uses=(),
    data_seed=0,
    minute=0,
    error=None,
    flicker=0.02,
):
    """A consistent result. An image's PSNR is `psnr`, plus a difficulty that every method shares,
    plus noise that depends on the label and seed. Both sum to zero, so the mean is `psnr`."""
    names = SETS.get(suite, ("digits",))
    trained = role == "method" if trained is None else trained
    if behaviour is None:
        behaviour = "" if self_contained or error or format == 1 else source
    protocol = format_.Protocol(
        version=format_.PROTOCOL_VERSION,
        suite=suite,
        suite_version="1",
        preset="quick",
        data_seed=data_seed,
        rank_by="psnr",
        shift=names if suite == "generalization" else None,
        training=[_data("digits", "train", n, data_seed)],
        sets={name: _data(name, "test", n, data_seed) for name in names},
    )
    common = {
        "format": format,
        "created": START + timedelta(minutes=minute),
        "command": f"scatterbench run --method '{label}' --suite {suite} --seed {seed}",
        "method": format_.MethodInfo(
            name=label.partition("[")[0],
            label=label,
            version=version,
            summary=f"The made-up method {label}",
            citation="",
            role=role,
            uses=list(uses),
            options=options or {},
            source_digest=source,
            self_contained=self_contained,
            behaviour=behaviour,
        ),
        "protocol": protocol,
        "seed": seed,
        "environment": format_.Environment(
            hardware=hardware, accelerated=accelerated, system="Linux", versions={"torch": "2"}
        ),
    }
    if error:
        return format_.Result(status="failed", error=error, **common)
    sets = {}
    for place, name in enumerate(names):
        rng = np.random.default_rng(derive_seed(label, seed if trained else 0, name))
        sets[name] = _scores(name, suite, psnr - place, noise, n, rng, flicker)
        if "category" in sets[name].labels:
            break_down(sets, name, "category")
    key = digest([label.partition("[")[0], seed, source, str(hardware)] if trained else [])
    return format_.Result(
        status="ok",
        metrics=METRICS,
        sets=sets,
        drop=psnr_drop(protocol, sets),
        training=_training(hardware, trained),
        timing=_timing(latency, busy, common["created"], derive_seed(label, seed, minute)),
        weights=format_.Weights(key=key, sha256=key),
        **common,
    )


def controls(**settings):
    return [
        result("speckle", 15.9, role="reference", latency=0.01, **settings),
        result("black", 19.4, role="control", latency=0.01, **settings),
        result("mean-image", 21.9, role="control", latency=0.01, **settings),
    ]


def edited(made, change):
    """A result after `change` has been applied to its content."""
    content = made.model_dump(mode="json")
    change(content)
    return format_.Result.model_validate(content)


def with_metric(made, name="psnr", **definition):
    return edited(made, lambda content: content["metrics"][name].update(definition))


def save(folder, results, galleries=False):
    """Write results as a run would, and return the folder."""
    for index, made in enumerate(results):
        path = folder / made.protocol.suite / f"{index}{'.failed' if made.error else ''}.json"
        made.save(path)
        if galleries and not made.error:
            cases = {name: _cases(made, name) for name in made.protocol.sets}
            save_gallery(path, cases)
    return folder


def _data(name, split, n, seed):
    return format_.DataIdentity(
        dataset=f"made-up-{name}",
        version="1",
        split=split,
        parameters={},
        origin="simulated",
        n=n,
        digest=digest([name, split, n, seed]),
    )


def _scores(name, suite, mean, noise, n, rng, flicker):
    depth = np.random.default_rng(derive_seed(name)).weibull(2, n) * 2.5
    own = noise * rng.standard_normal(n)
    psnr = mean - 2 * (depth - depth.mean()) + own - own.mean()
    labels = {"object": np.arange(n), "optical_depth": depth.round(5)}
    stability = None
    if suite == "temporal":
        labels["object"] = labels["sequence"] = np.arange(n) // FRAMES
        stability = {"flicker": (flicker * rng.uniform(0.5, 1.5, n // FRAMES)).round(7).tolist()}
    if name == "shapes":
        labels["category"] = np.resize(SHAPES, n)
    scores = {
        "psnr": psnr,
        "ssim": np.tanh((psnr - 12) / 12),
        "pcc": np.tanh((psnr - 10) / 14),
        "ssim-gaussian": np.tanh((psnr - 12) / 13),
    }
    return build_set(labels, {key: s.round(7).tolist() for key, s in scores.items()}, stability)


def _training(hardware, trained):
    """A run has this record, and weights, even if there was nothing to train."""
    steps = list(range(50, 1050, 50)) * trained
    return format_.TrainingRecord(
        seconds=150.0 if trained else 0.001,
        compile_seconds=0.0,
        steps=1000 * trained,
        parameters=1_300_000 * trained,
        peak_memory_mb=900.0,
        precision="float32",
        hardware=hardware,
        loss_steps=steps,
        losses={"loss": [10 / step for step in steps]} if trained else {},
    )


def _timing(latency, busy, measured, seed):
    samples = latency * np.random.default_rng(seed).lognormal(0, 0.03, 60)
    median, p90, p99 = np.percentile(samples, [50, 90, 99])
    return format_.Timing(
        id=uuid.uuid4().hex,
        measured=measured,
        busy=busy,
        latency_ms=format_.Latency(median=median, p90=p90, p99=p99),
        latency_samples_ms=samples.tolist(),
        throughput_fps=16_000 / (8 * latency),
        throughput_batch=16,
        batch_samples_ms=[8 * latency] * 3,
        peak_memory_mb=400.0,
        inference_parameters=1_200_000,
        flops=3_000_000_000,
        network_calls=10,
        compile_seconds=0.0,
        precision="float32",
    )


def _cases(made, name):
    scored = made.sets[name]
    count = scored.n
    y, x = np.mgrid[:32, :32] - 15.5
    radii = 5 + np.arange(count)[:, None, None] % 9
    target = (abs(np.hypot(x, y) - radii) < 1.5).astype(np.float32) / 2
    grain = np.random.default_rng(0).standard_normal(target.shape, dtype=np.float32)
    error = 10 ** (-np.float32(scored.scores["psnr"]) / 20)[:, None, None]
    pairs = Pairs(target / 2 + abs(grain) / 4, target, scored.labels)
    return pick_cases(pairs, target + error * grain, made.method.role == "reference")
