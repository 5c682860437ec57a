"""The built-in datasets, whose frames are all computed, and the suites over them."""

import scatterbench as sb

MNIST = "Digits: LeCun, Cortes and Burges, the MNIST database (CC BY-SA 3.0)"
BENT_FIBER = (
    "Fibre: Matthès, Bromberg, de Rosny and Popoff, Phys. Rev. X 11, 021060 (2021) (MIT). " + MNIST
)
LENSLESS = (
    "PSF: the Waller Lab's DiffuserCam tutorial (BSD 3-Clause). Clothes: Xiao, Rasul and Vollgraf, "
    "Fashion-MNIST (MIT). Photographs: scikit-image's samples (CC0 or public domain)"
)

# The fibre's test splits, and how far each one's matrix still correlates with the calibrated one.
FIBER_DRIFTS = {f"rho-{rho}": rho for rho in (1.0, 0.9, 0.7, 0.5)}
# The bent fibre's, and how far each one is pressed.
FIBER_PRESSES = {f"{depth}um": depth for depth in (0, 10, 20, 30, 40, 70)}


MEAN_DEPTH, FULL_WELL, LENSLESS_FULL_WELL = 2.18, 2000, 10_000


def _size(default: int, smoke: int, most: int, counts: str, *splits: str) -> sb.Option:
    return sb.Option(default, counts, smoke=smoke, minimum=1, maximum=most, splits=splits)


def _photons(default: int) -> dict[str, sb.Option]:
    summary = "The camera's full well, in electrons"
    return {"photons": sb.Option(default, summary, minimum=1, maximum=10**9)}


def _tests(*splits: str) -> dict[str, sb.Option]:
    return {"test": _size(1400, 48, 2000, "Test objects", *splits)}


# The largest sizes use up the objects that are set aside for each split.
SIZES = {
    "train": _size(5600, 64, 7000, "Training pairs", "train"),
    "val": _size(700, 16, 1000, "Validation pairs", "val"),
}
OBJECTS = {
    "objects": sb.Option("digits", "What is imaged", choices=("digits", "fashion", "photos"))
}
DEPTH = {"depth": sb.Option(MEAN_DEPTH, "The mist's mean optical depth", minimum=0, maximum=20)}
PHOTONS = _photons(FULL_WELL)
CONDITIONS = ("objects", "depth", "photons")


@sb.hookimpl
def scatterbench_datasets() -> list[sb.DatasetSpec]:
    return [
        sb.DatasetSpec(
            name="mist-digits",
            summary="Handwritten digits through water mist",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", "test"),
            target=f"{__name__}.mist_datasets:digits",
            options=SIZES | _tests("test") | OBJECTS | DEPTH | PHOTONS,
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="mist-shapes",
            summary="Six outline shapes through the same mist",
            origin="simulated",
            splits=("test",),
            target=f"{__name__}.mist_datasets:shapes",
            options={"each": _size(100, 4, 2000, "Instances of each shape")} | DEPTH | PHOTONS,
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="mist-sequences",
            summary="Still and wandering objects through mist that drifts",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", "still", "moving"),
            target=f"{__name__}.mist_datasets:sequences",
            options={
                "train": _size(1000, 8, 7000, "Training clips", "train"),
                "val": _size(100, 4, 1000, "Validation clips", "val"),
                "clip_frames": _size(8, 4, 100, "Frames in a clip", "train", "val"),
                "still": _size(24, 2, 200, "Still test objects, beside one of each shape", "still"),
                "moving": _size(30, 4, 200, "Moving test objects", "moving"),
                "frames": _size(50, 5, 500, "Frames in a test sequence", "still", "moving"),
                **OBJECTS,
                **DEPTH,
                **PHOTONS,
            },
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="diffuser",
            summary="Digits through thin diffusers, within the memory effect",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", "test", "unseen"),
            target=f"{__name__}.diffuser:build",
            options=SIZES | _tests("test", "unseen") | OBJECTS | PHOTONS,
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="fiber",
            summary="Digits through a multimode fibre that drifts",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", *FIBER_DRIFTS),
            target=f"{__name__}.fiber:build",
            options=SIZES | _tests(*FIBER_DRIFTS) | OBJECTS | PHOTONS,
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="bent-fiber",
            summary="Digits through a real fibre, at rest and pressed from the side",
            citation=BENT_FIBER,
            origin="measured medium, computed frames",
            splits=("train", "val", *FIBER_PRESSES),
            target=f"{__name__}.bent_fiber:stills",
            options={
                **SIZES,
                "test": _size(700, 24, 2000, "Test objects at each deformation", *FIBER_PRESSES),
                **OBJECTS,
                **PHOTONS,
            },
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="bent-fiber-live",
            summary="A new digit in each frame, while that fibre is being pressed",
            citation=BENT_FIBER,
            origin="measured medium, computed frames",
            splits=("train", "val", "pressing"),
            target=f"{__name__}.bent_fiber:sequences",
            options={
                "train": _size(700, 8, 875, "Training clips, all at rest", "train"),
                "clip_frames": _size(8, 4, 100, "Frames in a training clip", "train"),
                "val": _size(2, 1, 50, "Validation sequences, which stop at 34 µm", "val"),
                "pressing": _size(2, 1, 50, "Test sequences, from 0 to 70 µm", "pressing"),
                "each_step": _size(50, 2, 55, "Frames at each step of 2 µm", "val", "pressing"),
                **OBJECTS,
                **PHOTONS,
            },
            added_options=CONDITIONS,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="lensless",
            summary="Clothes and photographs through a real diffuser on a bare sensor",
            citation=LENSLESS,
            origin="measured medium, computed frames",
            splits=("train", "val", "fashion", "photos"),
            target=f"{__name__}.lensless:build",
            options={
                "train": _size(5600, 64, 14_000, "Training pairs, half of each kind", "train"),
                "val": _size(700, 16, 2000, "Validation pairs, half of each kind", "val"),
                "test": _size(700, 24, 2000, "Test objects of each kind", "fashion", "photos"),
                **_photons(LENSLESS_FULL_WELL),
            },
            added_options=CONDITIONS,
            self_contained=True,
        ),
    ]


def _sets(dataset: str, summaries: dict[str, str]) -> tuple[sb.ScoredSet, ...]:
    """A set for each split, under the split's name."""
    return tuple(sb.ScoredSet(n, dataset, n, summary=text) for n, text in summaries.items())


@sb.hookimpl
def scatterbench_suites() -> list[sb.SuiteSpec]:
    digits = sb.ScoredSet("digits", "mist-digits", summary="Digits that were not trained on")
    shapes = sb.ScoredSet(
        "shapes", "mist-shapes", breakdown="category", summary="Outlines unlike any in training"
    )
    drifts = {
        name: f"The fibre has drifted, to a correlation of {rho} with the one in training"
        for name, rho in FIBER_DRIFTS.items()
    }
    presses = {
        name: f"The fibre is pressed {depth} µm from the side"
        for name, depth in FIBER_PRESSES.items()
    }
    return [
        sb.SuiteSpec(
            name="fidelity",
            summary="New digits through the mist",
            dataset="mist-digits",
            sets=(digits,),
        ),
        sb.SuiteSpec(
            name="generalization",
            summary="Trained on digits in the mist, tested on digits and on six unseen shapes",
            dataset="mist-digits",
            sets=(digits, shapes),
            shift=("digits", "shapes"),
        ),
        sb.SuiteSpec(
            name="temporal",
            summary="Quality and stability over sequences of frames, in drifting mist",
            dataset="mist-digits",
            sets=_sets(
                "mist-sequences",
                {
                    "still": "The object stands still while the mist drifts",
                    "moving": "The object wanders while the mist drifts",
                },
            ),
            clips="mist-sequences",
        ),
        sb.SuiteSpec(
            name="diffuser",
            summary="New digits through the training diffusers and through unseen ones",
            dataset="diffuser",
            sets=(
                sb.ScoredSet(
                    "seen", "diffuser", summary="Through the diffusers that were trained on"
                ),
                *_sets("diffuser", {"unseen": "Through diffusers that were kept out of training"}),
            ),
            metrics=("pcc-aligned",),
            rank_by="pcc",
        ),
        sb.SuiteSpec(
            name="fiber",
            summary="New digits through a fibre, as it drifts from its calibration",
            dataset="fiber",
            sets=_sets("fiber", drifts | {"rho-1.0": "The fibre is as it was in training"}),
            rank_by="pcc",
        ),
        sb.SuiteSpec(
            name="bent-fiber",
            summary="New digits through a real fibre, as it is pressed away from its calibration",
            dataset="bent-fiber",
            sets=_sets("bent-fiber", presses | {"0um": "The fibre is at rest, as in training"}),
            rank_by="pcc",
        ),
        sb.SuiteSpec(
            name="bent-fiber-live",
            summary="Imaging through a real fibre while it is being pressed, with no recalibration",
            dataset="bent-fiber",
            sets=(
                sb.ScoredSet(
                    "pressing",
                    "bent-fiber-live",
                    "pressing",
                    breakdown="part",
                    summary="A new digit in each frame, as the fibre is pressed from 0 to 70 µm",
                ),
            ),
            clips="bent-fiber-live",
            rank_by="pcc",
        ),
        sb.SuiteSpec(
            name="lensless",
            summary="New clothes and unseen photographs through a real lensless camera",
            dataset="lensless",
            sets=_sets(
                "lensless",
                {
                    "fashion": "Clothes that were not trained on",
                    "photos": "Patches of photographs that were not trained on",
                },
            ),
        ),
    ]
