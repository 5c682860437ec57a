from torch.nn import functional


def enlarge(x):
    return functional.interpolate(x, scale_factor=2)
