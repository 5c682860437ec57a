"""`score`: the benchmark's metrics for images that any tool made, and a row for them."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from scatterbench.cache import CacheEntry, Metadata, obtain
from scatterbench.data.imported import Range
from scatterbench.data.importing import scaling
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.files import command_line
from scatterbench.plugin.source import SourceCode
from scatterbench.plugin.specs import MethodSpec
from scatterbench.runs import publishing
from scatterbench.runs.job import ChosenMethod
from scatterbench.runs.outside import outside_job
from scatterbench.runs.plan.planning import settle_preset
from scatterbench.runs.reconstructions import FRAMES_FILE
from scatterbench.runs.stages.keys import Outputs
from scatterbench.runs.stages.score import report
from scatterbench.scoring.score_files import Images, score_pairs
from scatterbench.scoring.submission import Submission, find_sets, read_set


def score(
    reconstructions: Submission,
    targets: Images | None = None,
    *,
    suite: str | None = None,
    name: str | None = None,
    seed: int = 0,
    preset: str | None = None,
    data_seed: int = 0,
    results: str | Path = "results",
    reconstruction_range: Range | None = None,
    target_range: Range | None = None,
    target_size: Size | None = None,
    invert_target: bool = False,
    colour: bool = False,
    reconstruction_axes: str | None = None,
    target_axes: str | None = None,
    reconstruction_shape: Size | None = None,
    target_shape: Size | None = None,
    skip_unpaired: bool = False,
    say: Callable[[str], None] = lambda note: None,
) -> Any:
    """Score reconstructions that any tool made, with the benchmark's per-image metrics.

    Give the `targets`, or a `suite` and a `name` to make a row for its board. That row is marked
    as made outside, and has no timing.

    Args:
        reconstructions: An N×h×w array, or files as `import_dataset` takes them. For a suite
            of several sets: a dict, a file of arrays or a folder, with a part named after each.
        targets: The true images, given in the same ways.
        suite: The suite whose sets were reconstructed, in the order of their frames.
        name: The row's name. It supersedes an earlier result of that name and seed.
        seed: The seed that the tool was trained with. Several share a row.
        preset: As in `run`. It chooses the data, and the board that the row joins.
        data_seed: The seed of simulated data.
        results: The folder for the result file.
        reconstruction_range: The values that are black and white, such as `(-1, 1)`.
        target_range: The same for the targets.
        target_size: Resize the targets to this side, or to this height and width.
        invert_target: Swap the targets' black and white.
        colour: Score in RGB, as a suite in colour does. By default the images are turned grey.
        reconstruction_axes: The order of an array's axes, such as "HWN".
        target_axes: The same for the targets.
        reconstruction_shape: A frame's height and width, where the frames are stored flat.
        target_shape: The same for the targets.
        skip_unpaired: Leave out the files that have no partner, instead of refusing them.
        say: Called with a line on each thing that was done to the frames.

    Returns:
        With `targets`, a set as in a `Result`, with `n`, `labels`, `scores` by image and a
        `summary` of each metric. With a `suite`, the `Run`.

    Raises:
        InputError: The frames cannot be read or paired, or their scale is unclear.

    Example:
        ```python
        targets = np.random.default_rng(0).random((4, 16, 16))
        print(sb.score(0.9 * targets, targets).summary["psnr"].mean)
        ```
    """
    scaling.check_range(reconstruction_range, "--reconstruction-range")
    scaling.check_range(target_range, "--target-range")
    layout = Layout("--reconstruction-", reconstruction_axes, as_shape(reconstruction_shape))
    of_targets = (target_range, target_size, invert_target, colour, skip_unpaired)
    notes: list[str] = []
    scored: object
    if targets is not None and suite is None and name is None:
        layouts = layout, Layout("--target-", target_axes, as_shape(target_shape))
        images: Any = reconstructions
        scored = score_pairs(images, targets, layouts, reconstruction_range, *of_targets, notes)
    elif targets is not None or suite is None or name is None:
        raise InputError("Give the targets, or else --suite with --name.")
    elif any((*of_targets[:3], skip_unpaired, target_axes, target_shape)):
        raise InputError("A suite has its own targets, so the flags about targets do not apply.")
    else:
        chosen = settle_preset(preset, "auto")
        words = ["--suite", suite, "--name", name, "--preset", chosen, "--seed", str(seed)]
        words += ["--data-seed", str(data_seed)] * bool(data_seed)
        spec = MethodSpec(name=name, target="", uses=("outside training",))
        command = command_line(["scatterbench", "score", "RECONSTRUCTIONS", *words])
        method = ChosenMethod(spec, {}, name, name, SourceCode(Path(), {}, {}, ""), command=command)
        seeds: dict[str, Any] = {"seed": seed, "data_seed": data_seed, "progress": False}
        with outside_job(method, suite, chosen, results, **seeds) as (job, monitor):
            stored: dict[str, CacheEntry] = {}
            for part, entries in find_sets(reconstructions, job.suite.sets, notes).items():
                wanted = job.suite.sets[part].pairs().target
                blocks = read_set(part, entries, wanted, layout, reconstruction_range, notes)
                place = job.settings.cache / "reconstructions" / str(len(stored))
                stored[part] = obtain(place, part, partial(_store, blocks, wanted.shape))
            made = publishing.publish(job, report(job, monitor, Outputs(None, stored, None)))
            scored = publishing.holding_frames(made, job.settings.cache)
    for note in dict.fromkeys(notes):
        say(note)
    return scored


def _store(blocks: Iterable[Frames], shape: tuple[int, ...], folder: Path) -> Metadata:
    with (folder / FRAMES_FILE).open("wb") as file:
        for block in blocks:
            file.write(block.astype("<f4").tobytes())
    return {"shape": shape, "notes": []}
