"""Deconvolution by a known point spread function: Wiener's filter, ADMM, and unrolled ADMM."""

import scatterbench as sb

TUNING = {
    "tuning_frames": sb.Option(
        64, "Validation frames on which the settings are chosen", quick=32, smoke=2, minimum=1
    )
}
WIENER_OPTIONS = {
    "iterations": sb.Option(
        20, "Steps that allow for the sensor's edges; 0 is the filter alone", smoke=2, minimum=0
    ),
    **TUNING,
}
ADMM_OPTIONS = {
    "iterations": sb.Option(100, "ADMM steps", quick=50, smoke=3, minimum=1),
    **TUNING,
}
UNROLLED_OPTIONS = {
    **sb.training_options(
        quick_steps=4000, learning_rate=1e-3, quick_learning_rate=2e-3, quick_batch_size=4
    ),
    "iterations": sb.Option(16, "Learned ADMM steps", smoke=2, minimum=1),
    "width": sb.Option(64, "Channels of the U-Net's first level", quick=32, smoke=4, minimum=1),
    **TUNING,
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="wiener",
            summary="The best linear deconvolution under a stationary Gaussian prior",
            citation="Helstrom, Journal of the Optical Society of America 57, 297 (1967)",
            target=f"{__name__}.wiener:Wiener",
            options=WIENER_OPTIONS,
            uses=("medium",),
            self_contained=True,
        ),
        sb.MethodSpec(
            name="admm",
            summary="Deconvolution with total variation and non-negativity",
            citation="Antipa, Kuo, Heckel, Mildenhall, Bostan, Ng and Waller, Optica 5, 1 (2018)",
            target=f"{__name__}.admm:Admm",
            options=ADMM_OPTIONS,
            uses=("medium",),
            self_contained=True,
        ),
        sb.MethodSpec(
            name="admm-unet",
            summary="A few learned ADMM steps, and then a U-Net",
            citation="Monakhova, Yurtsever, Kuo, Antipa, Yanny and Waller, "
            "Optics Express 27, 28075 (2019)",
            target=f"{__name__}.unrolled:AdmmUnet",
            options=UNROLLED_OPTIONS,
            uses=("medium",),
            self_contained=True,
        ),
    ]
