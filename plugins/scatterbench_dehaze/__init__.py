"""Veil removal and denoising, for media that let some light through unscattered."""

import scatterbench as sb


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="dehaze",
            summary="Smooths the speckle, subtracts the veil and undoes the attenuation",
            citation="Koschmieder's haze model, Beitr. Phys. freien Atmos. 12, 33 (1924)",
            target=f"{__name__}.method:Dehaze",
            self_contained=True,
        )
    ]
