"""Ridge regression from speckle to target: the linear inverse learned from calibration pairs."""

import scatterbench as sb

OPTIONS = {
    "features": sb.Option(
        "intensity",
        "Regress on the speckle itself or on its log power spectrum",
        choices=("intensity", "spectrum"),
    ),
    "side": sb.Option(
        64, "The most pixels a side that the regression takes or gives", smoke=32, minimum=2
    ),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="ridge",
            summary="A linear inverse of the medium, learned from the training pairs",
            citation="Hoerl and Kennard, Technometrics 12, 55 (1970)",
            target=f"{__name__}.method:Ridge",
            options=OPTIONS,
            self_contained=True,
        )
    ]
