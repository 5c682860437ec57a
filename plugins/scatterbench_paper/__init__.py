"""Tables 2 to 5 of the DynaFlowNet paper, for boards to quote."""

from functools import partial

from scatterbench import QuoteSpec, hookimpl
from scatterbench_paper.tables import TABLE_2, TABLE_3, TABLE_4, TABLE_5

TITLE = "DynaFlowNet: Flow Matching-Enabled Real-Time Imaging Through Dynamic Scattering Media"
STATISTICS = ("mean", "std", "median", "min", "max", "ci95", "cv")


@hookimpl
def scatterbench_quotes() -> list[QuoteSpec]:
    quote = partial(
        QuoteSpec,
        citation=TITLE,
        origin="measured",
        conditions="water mist",
        suites=("fidelity", "generalization"),
        set="digits",
    )
    return [
        quote(
            name="paper-table-2",
            summary="The paper's Table 2: cost",
            conditions="water mist, on an NVIDIA RTX 4090; the paper states neither the batch "
            "size of its latency nor whether its memory is that of training",
            columns=("train_hours", "train_memory_mb", "latency_ms", "fps", "million_parameters"),
            rows=TABLE_2,
        ),
        *(
            quote(
                name=f"paper-table-3-{metric}",
                summary=f"The paper's Table 3: {metric.upper()}",
                columns=tuple(f"{metric}.{statistic}" for statistic in STATISTICS),
                rows=rows,
            )
            for metric, rows in TABLE_3.items()
        ),
        quote(
            name="paper-table-4",
            summary="The paper's Table 4: ablations",
            columns=("psnr.mean", "psnr.gain", "ssim.mean", "pcc.mean"),
            gain_over="ablation-a",
            rows=TABLE_4,
            errata={("ablation-c", "psnr.gain"): "As printed; its own means give +2.02."},
        ),
        quote(
            name="paper-table-5",
            summary="The paper's Table 5: unseen shapes",
            suites=("generalization",),
            set="shapes",
            columns=("psnr.mean", "psnr.shift", "ssim.mean", "pcc.mean"),
            rows=TABLE_5,
            errata={
                ("pix2pix", "psnr.shift"): "The text says 4.21 dB; the means give 2.14.",
                ("cyclegan", "ssim.mean"): "Likely a slip: it is also BBDM's PCC.",
            },
        ),
    ]
