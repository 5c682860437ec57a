"""The built-in datasets, all simulated, and the suites over them."""

import scatterbench as sb

MNIST = "Digits: LeCun, Cortes and Burges, the MNIST database (CC BY-SA 3.0)"

# The fibre's test splits, and how far each one's matrix still correlates with the calibrated one.
FIBER_DRIFTS = {f"rho-{rho}": rho for rho in (1.0, 0.9, 0.7, 0.5)}


def _size(default: int, smoke: int, counts: str) -> sb.Option:
    return sb.Option(default, counts, smoke=smoke, minimum=1)


DIGIT_SIZES = {
    "train": _size(5600, 64, "Training digits"),
    "val": _size(700, 16, "Validation digits"),
    "test": _size(1400, 48, "Test digits"),
}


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
            options=DIGIT_SIZES,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="mist-shapes",
            summary="Six outline shapes through the same mist",
            origin="simulated",
            splits=("test",),
            target=f"{__name__}.mist_datasets:shapes",
            options={"each": _size(100, 4, "Instances of each shape")},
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
                "train": _size(1000, 8, "Training clips"),
                "val": _size(100, 4, "Validation clips"),
                "clip_frames": _size(8, 4, "Frames in a clip"),
                "still": _size(24, 2, "Test sequences of a still digit, beside one of each shape"),
                "moving": _size(30, 4, "Test sequences of a moving digit"),
                "frames": _size(50, 5, "Frames in a test sequence"),
            },
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="diffuser",
            summary="Digits through thin diffusers, within the memory effect",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", "test", "unseen"),
            target=f"{__name__}.diffuser:build",
            options=DIGIT_SIZES,
            self_contained=True,
        ),
        sb.DatasetSpec(
            name="fiber",
            summary="Digits through a multimode fibre that drifts",
            citation=MNIST,
            origin="simulated",
            splits=("train", "val", *FIBER_DRIFTS),
            target=f"{__name__}.fiber:build",
            options=DIGIT_SIZES,
            self_contained=True,
        ),
    ]


@sb.hookimpl
def scatterbench_suites() -> list[sb.SuiteSpec]:
    digits = sb.ScoredSet("digits", "mist-digits")
    return [
        sb.SuiteSpec(
            name="fidelity",
            summary="New digits through the mist",
            dataset="mist-digits",
            sets=(digits,),
        ),
        sb.SuiteSpec(
            name="generalization",
            summary="Trained on digits, tested on digits and on six unseen shapes",
            dataset="mist-digits",
            sets=(digits, sb.ScoredSet("shapes", "mist-shapes", breakdown="category")),
            shift=("digits", "shapes"),
        ),
        sb.SuiteSpec(
            name="temporal",
            summary="Quality and stability over sequences of frames",
            dataset="mist-digits",
            sets=tuple(sb.ScoredSet(name, "mist-sequences", name) for name in ("still", "moving")),
            clips="mist-sequences",
        ),
        sb.SuiteSpec(
            name="diffuser",
            summary="New digits through the training diffusers and through unseen ones",
            dataset="diffuser",
            sets=(sb.ScoredSet("seen", "diffuser"), sb.ScoredSet("unseen", "diffuser", "unseen")),
            metrics=("pcc-aligned",),
            rank_by="pcc",
        ),
        sb.SuiteSpec(
            name="fiber",
            summary="New digits through a fibre, as it drifts from its calibration",
            dataset="fiber",
            sets=tuple(sb.ScoredSet(name, "fiber", name) for name in FIBER_DRIFTS),
            rank_by="pcc",
        ),
    ]
