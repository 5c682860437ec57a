"""The specs of the protocol's own metrics."""

from scatterbench.plugin.hooks import hookimpl
from scatterbench.plugin.specs import MetricSpec

MODULE = "scatterbench.protocol.metrics"
# About those of DynaFlowNet and its ablations, the least steady methods on the mist.
SEED_SPREADS = {
    "psnr": 0.2,
    **dict.fromkeys(("ssim", "ssim-gaussian"), 0.015),
    **dict.fromkeys(("pcc", "pcc-aligned"), 0.01),
    "flicker": 0.002,
}


@hookimpl
def scatterbench_metrics() -> list[MetricSpec]:
    return [
        MetricSpec(
            name="psnr",
            target=f"{MODULE}:psnr",
            summary="Peak signal-to-noise ratio, peak 1. Halving the squared error adds 3 dB",
            unit="dB",
            decimals=2,
            colour=True,
            self_contained=True,
        ),
        MetricSpec(
            name="ssim",
            target=f"{MODULE}:ssim",
            summary="Structural similarity, 7×7 window. It is 1 for equal images",
            self_contained=True,
        ),
        MetricSpec(
            name="pcc",
            target=f"{MODULE}:pcc",
            summary="Pearson correlation with the target, at best 1. It ignores brightness",
            colour=True,
            self_contained=True,
        ),
        MetricSpec(
            name="ssim-gaussian",
            target=f"{MODULE}:ssim_gaussian",
            summary="Structural similarity, 11×11 Gaussian window",
            self_contained=True,
        ),
        MetricSpec(
            name="pcc-aligned",
            target=f"{MODULE}:pcc_aligned",
            summary="Best Pearson correlation over shifts and a half turn",
            everywhere=False,
            colour=True,
            self_contained=True,
        ),
        MetricSpec(
            name="flicker",
            target=f"{MODULE}:flicker",
            summary="Frame-to-frame change of the error",
            per="sequence",
            higher_is_better=False,
            colour=True,
            self_contained=True,
        ),
    ]
