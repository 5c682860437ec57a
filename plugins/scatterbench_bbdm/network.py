"""diffusers' U-Net, arranged and initialised as BBDM's."""

import math
from collections.abc import Sequence

import torch
from diffusers.models.unets.unet_2d import UNet2DModel
from torch import Tensor, nn
from torch.nn import functional

HEAD_SIZE, MOST_GROUPS = 64, 32


class Denoiser(nn.Module):
    """A `patch` above 1 folds pixels into channels."""

    def __init__(self, widths: Sequence[int], layers: int, patch: int) -> None:
        super().__init__()
        self.patch = patch
        self.size_multiple = patch * 2 ** (len(widths) - 1)
        # A group of one channel would erase the image's brightness.
        groups = math.gcd(MOST_GROUPS, *(max(width // 2, 1) for width in widths))
        self.unet = UNet2DModel(
            in_channels=2 * patch**2,
            out_channels=patch**2,
            block_out_channels=tuple(widths),
            layers_per_block=layers,
            down_block_types=("ResnetDownsampleBlock2D",) * len(widths),
            up_block_types=("ResnetUpsampleBlock2D",) * len(widths),
            resnet_time_scale_shift="scale_shift",
            attention_head_dim=math.gcd(HEAD_SIZE, widths[-1]),
            norm_num_groups=groups,
            attn_norm_num_groups=groups,
        )
        for name, module in self.unet.named_modules():
            if ".to_out.0" in name:
                nn.init.zeros_(module.weight)
                nn.init.zeros_(module.bias)
            elif isinstance(module, nn.Conv2d | nn.Linear) and ".attentions." not in name:
                nn.init.normal_(module.weight, 0, 0.02)
                if name.endswith(("conv2", "conv_out")) and module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, state: Tensor, time: Tensor, speckle: Tensor) -> Tensor:
        folded = functional.pixel_unshuffle(torch.cat([state, speckle], 1), self.patch)
        return functional.pixel_shuffle(self.unet(folded, time, return_dict=False)[0], self.patch)
