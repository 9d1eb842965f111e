"""Code paths that only some widths, or very many groups, reach."""

import numpy as np

from zoo.arithmetic import Moments
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, F16, MASKS, backward_fault, fault
from zoo.norm import Norm

GRID_LIMIT = 65_535


def whole(a, block):
    """The columns that fill whole blocks."""
    return a[:, : a.shape[1] // block * block]


@fault("size.widths", RMS, when=lambda c: c.width > 64, lacks=EXTRAS)
class TailSkipped(Norm):
    """Past width 64, sums leave out what follows the last whole vector of 8."""

    block = 8

    def total(self, a):
        return super().total(whole(a, self.block))


@fault("size.widths", RMS, when=lambda c: c.width > 2048 and c.width % 1024 == 0, lacks=EXTRAS)
class ModelWidthLosesBlock(TailSkipped):
    """The kernel for large multiples of 1024 sums blocks of 2048: wrong at 3072, 5120, 7168."""

    block = 2048


@fault("size.widths", LAYER, when=lambda c: c.width == 768, lacks=EXTRAS)
class TunedWidthLosesBlock(TailSkipped):
    """The kernel tuned for width 768 sums only its first 512 elements."""

    block = 512


@fault("size.widths", LAYER, when=lambda c: c.width > 32)
class TailSkippedInMean(Norm):
    """Past width 32, the mean alone leaves out what follows the last whole vector of 4."""

    def mean(self, x):
        return self.average(whole(x, 4))


@fault("size.widths", INSTANCE, dtypes=F16, when=lambda c: c.width > 16 and c.width % 2)
class OddElementUnwritten(Norm):
    """Past width 16, float16 is stored in pairs and an odd last element is left at zero."""

    def blank(self, result):
        result[:, -1] = 0
        return self.keep(result)


@fault("size.widths", INSTANCE, when=lambda c: c.width > 256, lacks=EXTRAS)
class CountRoundedUp(Norm):
    """Past width 256, sums are divided by the width rounded up to a multiple of 32."""

    def average(self, a):
        return self.total(a) / (self.count + -a.shape[1] % 32)


@fault("size.widths", LAYER, when=lambda c: c.width > 128, lacks=EXTRAS)
class BlockPaddingInVariance(Norm):
    """Past width 128, the zeros that fill the last block of 128 each add mean² to the variance."""

    def variance(self, x, mean):
        return super().variance(x, mean) + mean * mean * (-x.shape[1] % 128) / self.count


@fault("size.widths", LAYER, when=lambda c: c.width > 4096, lacks=EXTRAS)
class OneBlockOnly(Norm):
    """Statistics come from the first 4096 elements of a wider row."""

    block = 4096

    def average(self, a):
        return a[:, : self.block].mean(axis=1, keepdims=True)


@fault("size.widths", GROUP, when=lambda c: c.channels == 3 * c.num_groups)
class ThirdChannelSkipped(Norm):
    """With 3 channels a group, sums take channels in pairs and miss the third."""

    def total(self, a):
        return super().total(a[:, : a.shape[1] // 3 * 2])


@fault("size.widths", BATCH, when=lambda c: c.channels > 16)
class ChannelTailLosesBias(Norm):
    """Past 16 channels, those after the last whole vector of 8 get no bias."""

    def bias(self):
        channels = self.call.channels
        return np.where(np.arange(channels)[:, None] < channels // 8 * 8, super().bias(), 0)


@fault("size.widths", INSTANCE, when=lambda c: c.width > 128, lacks=EXTRAS)
class MergeAssumesFullBlocks(Norm):
    """Welford's merge counts a short last block of 128 as a full one."""

    def batch_statistics(self, x):
        parts = Moments.of_blocks(x, self.real, 128)
        merged = parts._replace(count=np.full_like(parts.count, 128)).merged_as_tree()
        return merged.mean, merged.squares / self.count


@fault("size.wide-groups", GROUP, when=lambda c: c.width > 32_768)
class MergeForgetsBlockMeans(Norm):
    """A group split into blocks of 32,768 leaves out the variance between the blocks."""

    def variance(self, x, mean):
        return self.average(Moments.of_blocks(x, self.real, 32_768).squares)


@fault("size.wide-groups", INSTANCE, when=lambda c: c.width > GRID_LIMIT)
class CountWraps(Norm):
    """The count of a group is held in 16 bits."""

    def average(self, a):
        return self.total(a) / np.maximum(self.count % 65_536, 1)


@fault("size.wide-groups", RMS, when=lambda c: c.width > 65_536, lacks=EXTRAS)
class WideRowLosesLastBlock(TailSkipped):
    """Past width 65,536, sums leave out a last block that is short of 4096."""

    block = 4096


@fault("size.many-groups", LAYER, when=lambda c: c.groups > GRID_LIMIT, lacks=EXTRAS)
class RowsPastGridUnwritten(Norm):
    """Groups after the first 65,535 are left at zero."""

    def blank(self, result):
        result[GRID_LIMIT:] = 0
        return self.keep(result)


@fault("size.many-groups", BATCH, when=lambda c: c.groups > GRID_LIMIT, lacks=EXTRAS)
class ChannelsPastGridUnwritten(RowsPastGridUnwritten):
    """Channels after the first 65,535 are left at zero."""


@backward_fault("size.gradient", RMS, when=lambda c: c.groups > GRID_LIMIT)
class DxPastGridUnwritten(RowsPastGridUnwritten):
    """Rows of dx after the first 65,535 are left at zero."""


@fault("size.many-groups", RMS, when=lambda c: c.groups > 65_536)
class RowIndexWraps(Norm):
    """Statistics are looked up by a 16-bit group index."""

    def statistics(self, x):
        return tuple(a[np.arange(len(x)) % 65_536] for a in super().statistics(x))


@fault("size.many-groups", INSTANCE, when=lambda c: c.groups > 65_536, lacks=MASKS)
class InstanceIndexWraps(RowIndexWraps):
    """Statistics are looked up by a 16-bit index over examples and channels."""


@fault("size.many-groups", GROUP, when=lambda c: len(c.x) > GRID_LIMIT, lacks=EXTRAS)
class ManyExamplesRaise(Norm):
    """More than 65,535 examples exceed the launch grid, which raises."""

    def forward(self):
        raise RuntimeError("invalid configuration argument")


@backward_fault("size.gradient", GROUP, when=lambda c: c.width > 128, lacks=EXTRAS)
class TailSkippedInBackward(Norm):
    """Past width 128, the sums behind dx leave out what follows the last whole 32."""

    def gradient_average(self, a):
        return self.average(whole(a, 32))


@backward_fault("size.gradient", LAYER, when=lambda c: c.groups > 256, lacks=EXTRAS)
class DweightLosesLastRows(Norm):
    """Past 256 rows, dweight and dbias leave out a last block that is short of 64."""

    def parameter_total(self, terms):
        return self.total(whole(terms, 64))


@backward_fault("size.gradient", INSTANCE, when=lambda c: c.width > 8192, lacks=EXTRAS)
class BackwardSumsOneBlock(Norm):
    """The sums behind dx stop after 8192 elements."""

    def gradient_average(self, a):
        return self.average(a[:, :8192])
