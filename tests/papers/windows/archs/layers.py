from torch import nn


class WindowAttention(nn.Module):
    def __init__(self, dim, heads, window):
        super().__init__()
        self.window, self.norm = window, nn.LayerNorm(dim)
        self.qkv, self.heads = nn.Linear(dim, 3 * dim), heads

    def forward(self, x):
        n, c, h, w = x.shape
        s = self.window
        tiles = x.reshape(n, c, h // s, s, w // s, s).permute(0, 2, 4, 3, 5, 1)
        qkv = self.qkv(self.norm(tiles)).reshape(-1, s * s, 3, self.heads, c // self.heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        mixed = ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).reshape(tiles.shape)
        return x + mixed.permute(0, 5, 1, 3, 2, 4).reshape(x.shape)
