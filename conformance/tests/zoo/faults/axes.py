"""The wrong elements in a group, or parameters on the wrong axis."""

from dataclasses import replace

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS, Grouping
from zoo.kernel import EXTRAS, MASKS, backward_fault, fault
from zoo.norm import Norm


@fault("axes.rank", LAYER, when=lambda c: c.x.ndim > 2, lacks=EXTRAS)
class NormalisesAxisOne(Norm):
    """Statistics are taken over axis 1 instead of the last."""

    def grouping(self):
        return replace(self.call, axes=(1,)).grouping


@fault("axes.rank", INSTANCE, when=lambda c: c.x.ndim == 5, lacks=EXTRAS)
class NormalisesEachSlice(Norm):
    """At rank 5 each depth slice is normalised on its own."""

    def grouping(self):
        return Grouping.by(self.call.x.shape, (0, 1, 2))


@fault("axes.rank", RMS, lacks=EXTRAS)
class WeightOnFirstMatchingAxis(Norm):
    """Parameters attach to the first axis of their size."""

    def parameter_axes(self):
        shape = self.call.x.shape
        return tuple(shape.index(shape[axis]) for axis in self.call.parameter_axes)


@fault("axes.permutation", BATCH, lacks=MASKS)
class GuessesChannelAxis(Norm):
    """Axis 1 is taken for the channels whenever it has their size."""

    def arguments(self, call):
        matches = call.x.shape[1] == call.channels
        return super().arguments(replace(call, channel_axis=1) if matches else call)


@fault("axes.trailing", RMS)
class LastAxisOnly(Norm):
    """Of several axes, statistics are taken over the last alone."""

    def grouping(self):
        return replace(self.call, axes=(max(self.call.parameter_axes),)).grouping


@fault("axes.any", LAYER)
class FirstAxisOnwards(Norm):
    """Statistics are taken over every axis from the lowest listed to the last."""

    def grouping(self):
        return Grouping.by(self.call.x.shape, range(min(self.call.parameter_axes)))


@fault("axes.any", RMS, lacks=MASKS)
class ReshapesWithoutTransposing(Norm):
    """Inner axes are flattened as though they were trailing."""

    def grouping(self):
        return replace(self.call.grouping, order=tuple(range(self.call.x.ndim)))


@fault("axes.order", LAYER)
class SortsAxes(Norm):
    """The axes are sorted, and the parameters reshaped instead of transposed."""

    def parameter_axes(self):
        return tuple(sorted(self.call.parameter_axes))


@backward_fault("axes.order", RMS)
class DweightInSortedOrder(Norm):
    """dweight is laid out in the order of the sorted axes."""

    def gather(self, terms):
        return SortsAxes(self.call).gather(terms)


@fault("axes.channel", INSTANCE)
class StatisticsIgnoreChannelAxis(Norm):
    """Statistics take axis 1 for the channels, whatever channel_axis says."""

    def grouping(self):
        return replace(self.call, channel_axis=1).grouping


@fault("axes.channel", GROUP, when=lambda c: c.channel_axis < -1)
class NegativeChannelAxisMeansLast(Norm):
    """Every negative channel_axis is taken for −1."""

    def arguments(self, call):
        return super().arguments(replace(call, channel_axis=-1))


@fault("axes.groups", GROUP, lacks=MASKS)
class InterleavedGroups(Norm):
    """Channel c belongs to group c mod num_groups."""

    def grouping(self):
        call, (axis,) = self.call, self.call.parameter_axes
        split = (call.channels // call.num_groups, call.num_groups)
        return Grouping.by(call.x.shape[:axis] + split + call.x.shape[axis + 1 :], (0, axis + 1))


@fault("axes.channel", GROUP, when=lambda c: c.x.ndim == 4 and c.channels_last)
class InterleavedWhenChannelsLast(InterleavedGroups):
    """The kernel for rank 4 with channels last interleaves the groups."""


@fault("axes.groups", GROUP, lacks=EXTRAS, pervasive=True)
class NumGroupsAsGroupSize(Norm):
    """num_groups is read as the number of channels in a group."""

    def grouping(self):
        return replace(self.call, num_groups=self.call.channels // self.call.num_groups).grouping
