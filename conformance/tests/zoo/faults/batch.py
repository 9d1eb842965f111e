"""Small and empty batches, and groups that are coupled or parted when they should not be."""

import numpy as np

from zoo import conventions
from zoo.arithmetic import Moments
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS, Grouping
from zoo.kernel import EXTRAS, fault
from zoo.norm import Norm


@fault("batch.size-one", INSTANCE, when=lambda c: len(c.x) == 1)
class SqueezesBatchOfOne(Norm):
    """y loses its batch axis when there is one example."""

    def store(self, rows, dtype):
        return super().store(rows, dtype)[0]


@fault("batch.size-one", GROUP, when=lambda c: len(c.x) == 1, lacks=EXTRAS)
class BatchOfOneIsOneGroup(Norm):
    """The shortcut for one example normalises all its channels together."""

    def grouping(self):
        return Grouping.by(self.call.x.shape, (0,))


@fault(
    "batch.size-one",
    BATCH,
    when=lambda c: len(c.x) == 1 and c.running_mean is not None,
    lacks=EXTRAS,
)
class BatchOfOneFallsBackToRunning(Norm):
    """Training on one example normalises with the running statistics."""

    def normalise(self, x, mean, var):
        return super().normalise(x, *self.stored_statistics())


@fault("batch.single-value", GROUP, when=lambda c: c.width == 1)
class GroupOfOneRaises(Norm):
    """GroupNorm refuses a group of one element."""

    def batch_statistics(self, x):
        raise ValueError("expected more than one value a group")


@fault("batch.single-value", LAYER, when=lambda c: c.width == 1, lacks=EXTRAS)
class WidthOnePassesThrough(Norm):
    """A row of one element is left unnormalised."""

    def normalise(self, x, mean, var):
        return x


@fault("batch.single-value", INSTANCE)
class UndeclaredOneValueRaises(conventions.OneValueRaises):
    """One value a channel raises, and that is not declared."""


@fault("batch.single-value", BATCH)
class OneValueSpoilsRunningVar(Norm):
    """With one value a channel, n/(n − 1) makes the running variance NaN."""

    def tracked_variance(self, var):
        return var * (self.count / (self.count - 1))


@fault("batch.empty", BATCH, when=lambda c: c.width == 0 and c.training)
class EmptyBatchSpoilsRunning(Norm):
    """An empty batch's statistics, 0/0, are blended into the running ones."""

    def average(self, a):
        return self.total(a) / self.count

    def updated(self):
        return True


@fault("batch.empty", RMS, when=lambda c: c.x.size == 0, lacks=EXTRAS)
class EmptyBatchRaises(Norm):
    """An empty batch is launched as a grid of no blocks, which raises."""

    def forward(self):
        raise RuntimeError("invalid configuration argument")


@fault("batch.independence", INSTANCE, pervasive=True)
class PoolsOverBatch(Norm):
    """InstanceNorm takes each channel's statistics over the whole batch."""

    def grouping(self):
        return Grouping.by(self.call.x.shape, self.call.parameter_axes)


@fault("batch.independence", RMS, when=lambda c: c.groups > 1 and c.groups % 2, lacks=EXTRAS)
class OddRowReusesStatistics(Norm):
    """Rows go in pairs, and an odd last row keeps the statistics of the one before."""

    def rstd(self, var):
        return super().rstd(np.concatenate([var[:-1], var[-2:-1]]))


@fault("batch.independence", LAYER, when=lambda c: c.groups > 1)
class OccasionalRace(Norm):
    """In one call in ten, a row reads its mean after its neighbour has overwritten it."""

    chance = np.random.default_rng(0)

    def statistics(self, x):
        mean, var = super().statistics(x)
        if self.chance.random() < 0.1:
            row = self.chance.integers(len(x))
            mean[row] = mean[row - 1]
        return mean, var


@fault("batch.coupling", BATCH, when=lambda c: c.training and len(c.x) > 8, lacks=EXTRAS)
class ShardsNormaliseAlone(Norm):
    """Past eight examples, each half of the batch is normalised by its own statistics."""

    def normalise(self, x, mean, var):
        shards = np.array_split(x, 2, axis=1)
        return np.hstack([(s - s.mean(1)[:, None]) * self.rstd(s.var(1)[:, None]) for s in shards])


@fault("batch.coupling", BATCH, when=lambda c: len(c.x) > 1, lacks=EXTRAS)
class UnevenShardsWeighEqually(Norm):
    """The means of two shards are averaged without regard to their sizes."""

    def mean(self, x):
        examples = len(self.call.x)
        shards = Moments.of_blocks(x, self.real, -(-examples // 2) * (x.shape[1] // examples))
        return shards.mean.mean(axis=1, keepdims=True)


@fault("batch.non-finite", RMS)
class MaxSwallowsNan(Norm):
    """fmax(variance, 0) turns a NaN into 0, so the rest of its row is finite."""

    def rstd(self, var):
        return super().rstd(np.fmax(var, 0))


@fault("batch.non-finite", GROUP)
class NanCrossesGroups(Norm):
    """Sums are a product with a matrix of 0 and 1, which spreads NaN to an example's groups."""

    def total(self, a):
        totals = super().total(a).reshape(-1, self.call.num_groups)
        return (totals + (0 * totals).sum(axis=1, keepdims=True)).reshape(-1, 1)
