"""DynaFlowNet's network as the paper's text reads, one library call for each step.

It takes the shipped network's weights. The tests hold the shipped one to its outputs and
gradients, and benchmarks/acceleration.py times the two side by side.
"""

import torch
from torch.nn import functional as fn


def conv(layer, x):
    return fn.conv2d(x, layer.weight, layer.bias, padding=layer.padding)


def norm(layer, x):
    return fn.group_norm(x, layer.num_groups, layer.weight, layer.bias)


def excite(gate, x):
    return x * gate(fn.adaptive_avg_pool2d(x, 1).flatten(1)).sigmoid()[..., None, None]


def attention(parts, x):
    if isinstance(parts, torch.nn.Identity):
        return x
    if parts.excitation is not None:
        x = excite(parts.excitation, x)
    mean, peak = fn.adaptive_avg_pool2d(x, 1), fn.adaptive_max_pool2d(x, 1)
    channel = parts.channel(mean.flatten(1)) + parts.channel(peak.flatten(1))
    x = x * channel.sigmoid()[..., None, None]
    maps = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], 1)
    return x * conv(parts.spatial, maps).sigmoid()


def block(parts, x, time, speckle):
    hidden = norm(parts.first_norm, conv(parts.first, x))
    if parts.scales:
        scale, shift = parts.time(time)[..., None, None].chunk(2, dim=1)
        hidden = hidden * (1 + scale) + shift
    else:
        hidden = hidden + parts.time(time)[..., None, None]
    if parts.fusion is not None:
        hidden = hidden + conv(parts.fusion, fn.adaptive_avg_pool2d(speckle, x.shape[2:]))
    hidden = fn.silu(norm(parts.second_norm, conv(parts.second, fn.silu(hidden))))
    skip = x if isinstance(parts.skip, torch.nn.Identity) else conv(parts.skip, x)
    return attention(parts.attention, hidden) + skip


def velocity(network, state, time, speckle):
    time = network.time(time)
    state, speckle = (fn.pixel_unshuffle(x, network.patch) for x in (state, speckle))
    x, skips = conv(network.stem, torch.cat([state, speckle], 1)), []
    for parts in network.encoder:
        skips.append(block(parts, x, time, speckle))
        x = fn.avg_pool2d(skips[-1], 2)
    x = attention(network.refine, block(network.bottleneck, x, time, speckle))
    for parts in network.decoder:
        x = fn.interpolate(x, scale_factor=2.0, mode="bilinear")
        x = block(parts, torch.cat([x, skips.pop()], 1), time, speckle)
    return fn.pixel_shuffle(conv(network.head, x), network.patch)
