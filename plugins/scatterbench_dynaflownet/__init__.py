"""DynaFlowNet and its four ablations, as five configurations of one network."""

import scatterbench as sb

CITATION = "DynaFlowNet: Flow Matching-Enabled Real-Time Imaging Through Dynamic Scattering Media"
OPTIONS = {
    **sb.training_options(
        quick_steps=3200, learning_rate=1e-4, quick_learning_rate=4e-3, quick_batch_size=8
    ),
    "schedule": sb.Option(
        "stepped",
        "Learning rate ×0.9 at half way, or falling linearly to 0",
        quick="linear",
        choices=("stepped", "linear"),
    ),
    "base": sb.Option(64, "Channels of the first stage", quick=16, smoke=8, minimum=2),
    "patch": sb.Option(1, "Side of the squares folded into channels", quick=2, minimum=1),
    "source": sb.Option("speckle", "Where the flow starts", choices=("speckle", "noise")),
    "weighting": sb.Option(
        "ends",
        "Loss weight: 1/(t(1−t)+ε), 1/(1−t+ε) or 1",
        choices=("ends", "late", "uniform"),
    ),
    "times": sb.Option(
        "weighted",
        "Draw t in proportion to the weight, or uniformly and weight the loss",
        choices=("weighted", "uniform"),
    ),
    "steps": sb.Option(10, "Euler steps when sampling", smoke=2, minimum=1, retrains=False),
}
VARIANTS = {
    "dynaflownet": ("Full", "Flow matching from the speckle to the image"),
    "ablation-a": ("AblationA", "DynaFlowNet's residual blocks alone"),
    "ablation-b": ("AblationB", "Ablation A with CBAM attention"),
    "ablation-c": ("AblationC", "Ablation B with the spectral time embedding"),
    "ablation-d": ("AblationD", "Ablation C with the speckle fused into every block"),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name=name,
            target=f"scatterbench_dynaflownet.method:{target}",
            summary=summary,
            citation=CITATION,
            options=OPTIONS,
            self_contained=True,
        )
        for name, (target, summary) in VARIANTS.items()
    ]
