"""Glimpse, the method to beat, and its causal form for sequences."""

import scatterbench as sb

OPTIONS = {
    **sb.training_options(
        quick_steps=2600, learning_rate=3e-3, quick_learning_rate=5e-3, quick_batch_size=32
    ),
    "width": sb.Option(72, "Channels of the U-Net's first level", quick=24, smoke=6, minimum=2),
    "hidden": sb.Option(512, "Units in a dense layer", quick=256, smoke=16, minimum=2),
    "path": sb.Option(
        "auto",
        "A U-Net, dense networks over the whole frame, or whichever starts better on validation",
        choices=("auto", "local", "dense"),
    ),
}
STREAM_OPTIONS = {
    **OPTIONS,
    "clip_steps": sb.Option(6000, "Optimiser steps on clips", quick=700, smoke=4, minimum=1),
    "memory_width": sb.Option(64, "Channels of the memory's gates", quick=32, smoke=8, minimum=2),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="glimpse",
            version="2",
            target=f"{__name__}.method:Glimpse",
            summary="One pass of a small U-Net, or of dense networks where the medium scrambles",
            options=OPTIONS,
            uses=("augmentation",),
            ours=True,
            self_contained=True,
        ),
        sb.MethodSpec(
            name="glimpse-stream",
            version="2",
            target=f"{__name__}.method:GlimpseStream",
            summary="Glimpse with a memory of the clear moments, which follows the object",
            options=STREAM_OPTIONS,
            uses=("augmentation", "history", "clips"),
            ours=True,
            self_contained=True,
        ),
    ]
