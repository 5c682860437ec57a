"""BBDM: diffusion along a Brownian bridge from the image to its speckle."""

import scatterbench as sb

OPTIONS = {
    **sb.training_options(
        quick_steps=2400, learning_rate=1e-4, quick_learning_rate=1e-3, quick_batch_size=4
    ),
    "schedule": sb.Option(
        "plateau",
        "Halve the learning rate when the loss stalls, or let it fall linearly to 0",
        choices=("plateau", "linear"),
    ),
    "widths": sb.Option(
        "128-512-1024",
        "Channels of the three levels",
        quick="24-32-32",
        smoke="8-8-16",
        pattern=r"[1-9]\d*(-[1-9]\d*)*",
    ),
    "layers": sb.Option(2, "Residual blocks in an encoder level", quick=1, minimum=1),
    "patch": sb.Option(1, "Side of the squares folded into channels", quick=2, minimum=1),
    # Past 501, the schedule would visit t = 1 twice.
    "steps": sb.Option(
        200,
        "Network calls when sampling",
        quick=3,
        minimum=3,
        maximum=501,
        retrains=False,
    ),
    "eta": sb.Option(1.0, "Scale of the sampler's noise", minimum=0, retrains=False),
}


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="bbdm",
            target="scatterbench_bbdm.method:BBDM",
            summary="A Brownian-bridge diffusion model in pixel space",
            citation="Li, Xue, Liu and Lai (2023), BBDM: Image-to-Image Translation with "
            "Brownian Bridge Diffusion Models",
            options=OPTIONS,
            self_contained=True,
        )
    ]
