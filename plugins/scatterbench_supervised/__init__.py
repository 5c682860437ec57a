"""Three published networks that are trained on the pairs alone: a U-Net, NAFNet and an MLP."""

from dataclasses import replace

import scatterbench as sb


def _for_batch_norm(training: dict[str, sb.Option]) -> dict[str, sb.Option]:
    """Batch norm over one value for each pair needs two pairs."""
    return training | {"batch_size": replace(training["batch_size"], minimum=2)}


UNET_OPTIONS = {
    **_for_batch_norm(
        sb.training_options(
            quick_steps=3600, learning_rate=1e-3, quick_learning_rate=4e-3, quick_batch_size=4
        )
    ),
    "growth": sb.Option(12, "Channels that each dense layer adds", quick=8, smoke=4, minimum=1),
    "levels": sb.Option(6, "Dense blocks down; fewer on small frames", quick=2, minimum=1),
    "dropout": sb.Option(0.05, "Share of values dropped", quick=0.0, minimum=0, maximum=0.9),
    "l2_weight": sb.Option(1e-4, "Weight of the squared weights in the loss", quick=0.0, minimum=0),
}
NAFNET_OPTIONS = {
    **sb.training_options(
        quick_steps=4800, learning_rate=1e-3, quick_learning_rate=4e-3, quick_batch_size=8
    ),
    "width": sb.Option(32, "Channels of the first level", quick=16, smoke=4, minimum=1),
    "blocks": sb.Option(
        "published",
        "The 36 blocks over five levels of the denoising network, or 7 over four",
        quick="few",
        choices=("published", "few"),
    ),
    "patch": sb.Option(1, "Side of the squares folded into channels", quick=2, minimum=1),
}
MLP_OPTIONS = {
    **_for_batch_norm(
        sb.training_options(
            quick_steps=700, learning_rate=1e-3, quick_learning_rate=3e-3, quick_batch_size=64
        )
    ),
    "hidden": sb.Option(1024, "Units of the hidden layer", quick=512, smoke=32, minimum=1),
    "dropout": sb.Option(0.2, "Share of the hidden units dropped", minimum=0, maximum=0.9),
    "batch_norm": sb.Option(False, "Normalise the hidden units before their sigmoid", quick=True),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="unet",
            target=f"{__name__}.unet:DenseUNet",
            summary="A U-Net of dense blocks, trained to maximise PCC",
            citation="Li, Deng, Lee, Sinha and Barbastathis (2018), Imaging through glass "
            "diffusers using densely connected convolutional networks, Optica 5, 803",
            options=UNET_OPTIONS,
            self_contained=True,
        ),
        sb.MethodSpec(
            name="nafnet",
            target=f"{__name__}.nafnet:NAFNet",
            summary="A restoration network with gates in place of activation functions",
            citation="Chen, Chu, Zhang and Sun (2022), Simple Baselines for Image Restoration",
            options=NAFNET_OPTIONS,
            self_contained=True,
        ),
        sb.MethodSpec(
            name="mlp",
            target=f"{__name__}.mlp:MLP",
            summary="A fully connected network with one hidden layer",
            citation="Zhu, Chan, Wang et al. (2021), Image reconstruction through a multimode "
            "fiber with a simple neural network architecture, Sci. Rep. 11, 896",
            options=MLP_OPTIONS,
            self_contained=True,
        ),
    ]
