"""BatchNorm's running statistics, and the difference between training and inference."""

from dataclasses import replace

import numpy as np

from zoo import conventions
from zoo.call import BATCH
from zoo.kernel import EXTRAS, fault
from zoo.norm import Norm


def tracking(call):
    return call.training and call.running_mean is not None


@fault("running.update", BATCH, lacks=EXTRAS)
class UndeclaredOldMomentum(conventions.OldMomentum):
    """Momentum weights the old value, and that is not declared."""


@fault("running.update", BATCH)
class ZeroMomentumMeansDefault(Norm):
    """A momentum of 0 is taken for "not given" and becomes 0.1."""

    def momentum(self):
        return super().momentum() or 0.1


@fault("running.variance", BATCH)
class UndeclaredBiasedRunningVar(conventions.BiasedRunningVar):
    """The running variance is biased, and that is not declared."""


@fault("running.variance", BATCH)
class EpsInRunningVar(Norm):
    """The batch variance is recovered from 1/s, with ε still in it."""

    def tracked_variance(self, var):
        return super().tracked_variance(var + self.eps())


@fault("running.variance", BATCH)
class CorrectionCountsExamples(Norm):
    """The factor n/(n − 1) takes the batch size for n, leaving out the spatial axes."""

    def tracked_variance(self, var):
        examples = len(self.call.x)
        return var * (examples / max(examples - 1, 1))


@fault("running.steps", BATCH, when=tracking)
class HiddenStepCounter(Norm):
    """It counts steps while it gets its own results back, and divides momentum by the count."""

    last, steps = None, 0

    def momentum(self):
        return super().momentum() / self.steps

    def running(self, mean, var):
        cls = type(self)
        cls.steps = cls.steps + 1 if self.call.running_var.tobytes() == cls.last else 1
        new_mean, new_var = super().running(mean, var)
        cls.last = new_var.tobytes()
        return new_mean, new_var


@fault("running.training", BATCH, when=tracking)
class TrainsOnUpdatedStatistics(Norm):
    """Training normalises with the freshly updated running statistics."""

    def normalise(self, x, mean, var):
        old_mean, old_var = self.stored_statistics()
        return super().normalise(x, self.blend(old_mean, mean), self.blend(old_var, var))


@fault("running.inference", BATCH, when=lambda c: not c.training)
class InferenceUpdates(Norm):
    """Inference updates the running statistics too."""

    def updated(self):
        return self.count > 0

    def running(self, mean, var):
        return super().running(*self.batch_statistics(self.load(self.call.x)))


@fault("running.inference", BATCH, when=lambda c: c.x.ndim == 5, lacks=EXTRAS)
class InferenceIgnoredAtRankFive(Norm):
    """At rank 5, inference normalises with the batch's statistics."""

    def statistics(self, x):
        return self.batch_statistics(x)


@fault("running.optional", BATCH, when=lambda c: c.running_mean is None)
class InfersWithoutRunningStatistics(Norm):
    """Given no running statistics, it normalises by its own, which start from 0 and 1."""

    def arguments(self, call):
        zeros = np.zeros(call.channels, call.x.dtype)
        own = {"running_mean": zeros, "running_var": np.ones_like(zeros), "training": False}
        return super().arguments(replace(call, **own))
