"""Rows that learn next to nothing. A method that does not beat them has shown nothing."""

import scatterbench as sb

MODULE = "scatterbench_controls.methods"


@sb.hookimpl
def scatterbench_methods() -> list[sb.MethodSpec]:
    return [
        sb.MethodSpec(
            name="speckle",
            target=f"{MODULE}:Speckle",
            summary="The speckle itself, at the target's size",
            role="reference",
            self_contained=True,
        ),
        sb.MethodSpec(
            name="black",
            target=f"{MODULE}:Black",
            summary="A black image",
            role="control",
            self_contained=True,
        ),
        sb.MethodSpec(
            name="mean-image",
            target=f"{MODULE}:MeanImage",
            summary="The mean of the training targets",
            role="control",
            self_contained=True,
        ),
    ]
