"""Phase retrieval through a calibrated transmission matrix."""

import scatterbench as sb

OPTIONS = {"iterations": sb.Option(100, "Gradient steps", smoke=5, minimum=1)}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="phase-retrieval",
            summary="Fits a non-negative object to the frame's amplitude, through the matrix",
            citation="Zhang and Liang (2016), Reshaped Wirtinger Flow for Solving Quadratic "
            "System of Equations",
            target=f"{__name__}.method:PhaseRetrieval",
            options=OPTIONS,
            uses=("medium",),
            self_contained=True,
        )
    ]
