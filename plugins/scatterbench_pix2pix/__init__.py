"""Pix2Pix: a U-Net trained with an L1 loss against a patch discriminator."""

import scatterbench as sb

OPTIONS = {
    **sb.training_options(
        quick_steps=5000, learning_rate=2e-4, quick_learning_rate=1e-3, quick_batch_size=4
    ),
    "width": sb.Option(64, "Channels of the generator's first level", quick=16, smoke=4, minimum=1),
    "critic_width": sb.Option(64, "The same for the discriminator", quick=8, smoke=4, minimum=1),
    "size": sb.Option(0, "Enlarge frames to this side; 0 keeps the data's own", minimum=0),
    "l1_weight": sb.Option(100.0, "Weight of the L1 loss", minimum=0),
    "statistics": sb.Option(
        "running",
        "What batch norm uses at test time: running means, or each image's own",
        choices=("running", "image"),
        retrains=False,
    ),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="pix2pix",
            target="scatterbench_pix2pix.method:Pix2Pix",
            summary="A conditional GAN with a U-Net generator",
            citation="Isola, Zhu, Zhou and Efros (2017), Image-to-Image Translation with "
            "Conditional Adversarial Networks",
            options=OPTIONS,
            self_contained=True,
        )
    ]
