"""PyTorch layers with one fault or oddity each."""

import torch
from torch import nn


class RMSNorm(nn.Module):
    """A right one, whose steps the others replace."""

    def __init__(self, width=48, eps=1e-6):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return (wide * self.rstd(wide, x) * self.scale().to(wide.dtype)).to(x.dtype)

    def rstd(self, wide, x):
        return (self.variance(wide, x) + self.eps).rsqrt()

    def variance(self, wide, x):
        return wide.square().mean(-1, keepdim=True)

    def scale(self):
        return self.weight


class NarrowSquares(RMSNorm):
    def variance(self, wide, x):
        return x.square().to(wide.dtype).mean(-1, keepdim=True)


class DetachedVariance(RMSNorm):
    def variance(self, wide, x):
        return super().variance(wide, x).detach()


class ManyRows(RMSNorm):
    def forward(self, x):
        y = super().forward(x).reshape(-1, x.shape[-1])
        return torch.cat([y[:64], 0 * y[64:]]).reshape(x.shape)


class IgnoresStrides(RMSNorm):
    def forward(self, x):
        if x.stride(-1) == 1 and 0 not in x.stride():
            x = x.as_strided(x.shape, torch.empty(x.shape).stride())
        return super().forward(x)


class OtherEps(RMSNorm):
    def rstd(self, wide, x):
        return (self.variance(wide, x) + 1e-5).rsqrt()


class EpsOutside(RMSNorm):
    def rstd(self, wide, x):
        return 1 / (self.variance(wide, x).sqrt() + self.eps)


class Unbiased(RMSNorm):
    def variance(self, wide, x):
        return wide.square().sum(-1, keepdim=True) / (x.shape[-1] - 1)


class IgnoresWeight(RMSNorm):
    def scale(self):
        return 1 + 0 * self.weight


class OnePlus(RMSNorm):
    def scale(self):
        return 1 + self.weight.double()


class SecondAxis(RMSNorm):
    def variance(self, wide, x):
        return wide.square().mean(1, keepdim=True)


class BatchNorm(nn.Module):
    """`share` is what the batch really gets of the running statistics."""

    def __init__(self, share=0.1, correction=1):
        super().__init__()
        self.momentum, self.eps, self.share, self.correction = 0.1, 1e-5, share, correction
        self.g, self.b = nn.Parameter(torch.ones(6)), nn.Parameter(torch.zeros(6))
        self.register_buffer("mu", torch.zeros(6))
        self.register_buffer("sigma2", torch.ones(6))

    def forward(self, x):
        mean, var = self.mu, self.sigma2
        if self.training:
            mean, var = x.mean(0), x.var(0, correction=0)
            if len(x) > 1:
                self.mu = self.mu.lerp(mean.detach(), self.share)
                batch = x.detach().var(0, correction=self.correction)
                self.sigma2 = self.sigma2.lerp(batch, self.share)
        return (x - mean) * (var + self.eps).rsqrt() * self.g + self.b


class Frozen(BatchNorm):
    """It never trains, and states no ε."""

    def __init__(self):
        super().__init__()
        del self.eps, self.mu, self.sigma2
        self.register_buffer("running_mean", torch.zeros(6))
        self.register_buffer("running_var", torch.ones(6))

    def forward(self, x):
        return (x - self.running_mean) * (self.running_var + 3e-3).rsqrt() * self.g + self.b


class ChannelsFirst(nn.LayerNorm):
    def __init__(self):
        super().__init__(6)

    def forward(self, x):
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
