"""CycleGAN: two generators trained without pairs, each undoing the other."""

import scatterbench as sb

OPTIONS = {
    **sb.training_options(
        quick_steps=1200, learning_rate=2e-4, quick_learning_rate=1e-3, quick_batch_size=2
    ),
    "width": sb.Option(64, "Channels of a generator's first layer", quick=12, smoke=4, minimum=1),
    "blocks": sb.Option(9, "Residual blocks in a generator", quick=3, smoke=1, minimum=0),
    "critic_width": sb.Option(
        64, "Channels of a discriminator's first layer", quick=12, smoke=4, minimum=1
    ),
    "cycle_weight": sb.Option(10.0, "Weight of the cycle loss", minimum=0),
    "identity_weight": sb.Option(5.0, "Weight of the identity loss", minimum=0),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="cyclegan",
            target="scatterbench_cyclegan.method:CycleGAN",
            summary="An unpaired GAN with a cycle-consistency loss",
            citation="Zhu, Park, Isola and Efros (2017), Unpaired Image-to-Image Translation "
            "using Cycle-Consistent Adversarial Networks",
            options=OPTIONS,
            self_contained=True,
        )
    ]
