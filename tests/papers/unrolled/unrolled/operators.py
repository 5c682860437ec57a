import torch


def shrink(x, threshold):
    return torch.sign(x) * torch.relu(x.abs() - threshold)
