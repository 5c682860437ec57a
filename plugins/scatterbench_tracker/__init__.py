"""Imaging through a few-mode fibre while it bends, by following its matrix from the frames."""

import scatterbench as sb

OPTIONS = {
    "gain": sb.Option(
        0.06, "Share of each frame's correction that moves the matrix", minimum=0, retrains=False
    ),
    "speed_gain": sb.Option(
        8e-4, "Share that moves the matrix's rate of change", minimum=0, retrains=False
    ),
    "bend": sb.Option(
        0.1, "Prior variance of a correction; 0 holds the matrix still", minimum=0, retrains=False
    ),
    "width": sb.Option(
        256, "Hidden units of the network that draws the image", smoke=16, minimum=1
    ),
    **sb.training_options(quick_steps=2000, quick_learning_rate=6e-3, quick_batch_size=128),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="tracker",
            summary="Follows a bending fibre's matrix from the frames alone, and images through it",
            citation="This project (docs/tracker.md)",
            target=f"{__name__}.method:Tracker",
            options=OPTIONS,
            uses=("medium", "history"),
            ours=True,
            self_contained=True,
        )
    ]
