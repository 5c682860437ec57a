"""Trains the ready-made models, exports each beside its row, and saves sample frames."""

import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
from PIL import Image

import scatterbench as sb

# Each method, and the suite of the row that its model must repeat.
MODELS = {"glimpse": "fidelity", "dynaflownet": "fidelity", "glimpse-stream": "temporal"}
MOST_BYTES = 8_000_000
# How far PSNR may move, in dB: what `verify` allows the mean, and five times that for an image.
MEAN_SHIFT, IMAGE_SHIFT = 0.02, 0.1
SAMPLES = 4


def first_set(row: sb.Result) -> tuple[str, sb.Pairs]:
    name, data = next(iter(row.protocol.sets.items()))
    return name, sb.load_dataset(data.dataset, data.split, preset=row.protocol.preset)


def problem(file: Path, row: sb.Result, count: int | None = None) -> str | None:
    """Whether a model is not the row's, judged on the first `count` test images."""
    model, (name, pairs) = sb.load_model(file), first_set(row)
    if model.source.weights_sha256 != row.weights.sha256:
        return "it holds other weights than its row"
    starts, images = {sequence.start for sequence in pairs.sequences()}, []
    for number, frame in enumerate(pairs.speckle[:count]):
        if number in starts and "history" in row.method.uses:
            model.reset()
        images.append(model(frame))
    errors = np.square(np.array(images, float) - sb.as_float(pairs.target[:count])).mean((1, 2))
    shifts = -10 * np.log10(errors) - row.sets[name].scores["psnr"][:count]
    mean, most = shifts.mean(), np.abs(shifts).max()
    click.echo(f"{file.name}: PSNR moved by {mean:+.4f} dB, and by up to {most:.4f} on an image")
    if abs(mean) > MEAN_SHIFT or most > IMAGE_SHIFT:
        return "it scores differently from its row"
    return None


def save_samples(pairs: sb.Pairs, folder: Path) -> None:
    for name, frames in (("simulated-mist", pairs.speckle), ("simulated-targets", pairs.target)):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
        for number, frame in enumerate(sb.as_float(frames[:SAMPLES]), 1):
            levels = np.rint(frame.clip(0, 1) * 65535).astype(np.uint16)
            Image.fromarray(levels).save(folder / name / f"{number}.png")


@click.command(help=__doc__)
def main() -> None:
    folder = Path(__file__).parent / "models"
    for method, suite in MODELS.items():
        with tempfile.TemporaryDirectory() as results:
            [run] = sb.run(method, suite, preset="quick", device="cpu", results=results)
        if not run.result or run.status != "ok":
            raise click.ClickException(f"{method} did not finish.")
        file = folder / f"{method}.onnx"
        sb.export(run.result, file, half=True, replace=True)
        if found := problem(file, run.result):
            file.unlink()
            raise click.ClickException(f"{file.name} was removed: {found}.")
        run.result.save(file.with_suffix(".json"), packed=True)
    save_samples(first_set(sb.load_result(folder / "glimpse.json"))[1], folder)
    size = sum(file.stat().st_size for file in folder.rglob("*.*"))
    if size > MOST_BYTES:
        raise click.ClickException(f"{folder} holds {size:,} bytes, past {MOST_BYTES:,}.")
    click.echo(f"{folder} holds {size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
