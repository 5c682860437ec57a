"""Single-shot imaging by speckle correlation, for thin diffusers within the memory effect."""

import scatterbench as sb

OPTIONS = {
    "restarts": sb.Option(16, "Random starts; the best fit is kept", smoke=2, minimum=1),
    "iterations": sb.Option(30, "Projections from each start", smoke=5, minimum=1),
    "side": sb.Option(32, "The most pixels a side that are retrieved", smoke=16, minimum=2),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="speckle-correlation",
            summary="Phase retrieval from the speckle's autocorrelation",
            citation="Katz, Heidmann, Fink and Gigan, Nature Photonics 8, 784 (2014)",
            target=f"{__name__}.method:SpeckleCorrelation",
            options=OPTIONS,
            self_contained=True,
        )
    ]
