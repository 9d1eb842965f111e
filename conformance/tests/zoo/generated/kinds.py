"""Kinds of fault: what goes wrong, in which functions, and on which data it shows."""

from dataclasses import dataclass, field, replace

import numpy as np

from zoo import conventions
from zoo.call import BATCH, OPERATORS, RMS
from zoo.faults import accuracy, affine, eps, formula, gradient, mask, memory, precision, size
from zoo.generated.paths import NOT_DENSE, PRESENT, Condition, one_of, pick
from zoo.kernel import F16, F64, HALF
from zoo.norm import Norm
from zoo.storage import overwrite

FORWARD = OPERATORS
BACKWARD = tuple(f"{operator}_backward" for operator in OPERATORS)
FUNCTIONS = FORWARD + BACKWARD


def centred(functions):
    return tuple(name for name in functions if not name.startswith(RMS))


class Zeros(Norm):
    def blank(self, result):
        return np.zeros_like(result)


class TailUnwritten(Norm):
    def blank(self, result):
        result[:, result.shape[1] // self.block * self.block :] = 0
        return self.keep(result)


class LastRowsUnwritten(Norm):
    def blank(self, result):
        result[len(result) // self.block * self.block :] = 0
        return self.keep(result)


class ParameterSumsLoseTail(Norm):
    def parameter_total(self, terms):
        return self.total(size.whole(terms, self.block))


class GivenEpsIgnored(Norm):
    def eps(self):
        return self.acc(self.value)


def position(length, place="last", block=None, **_):
    """The index of a place in a sum."""
    if place == "start of the last block":
        return (length - 1) // block * block
    if place == "end of the first block":
        return block - 1
    return {"first": 0, "middle": length // 2, "last": length - 1}[place]


class Miscounts(Norm):
    def miscounted(self, terms):
        terms = terms.copy()
        terms[:, position(terms.shape[1], self.place, self.block)] *= self.times
        return terms


class StatisticsMiscount(Miscounts):
    def batch_statistics(self, x):
        mean = self.mean(self.miscounted(x))
        return mean, self.average(self.miscounted(self.square(self.keep(x - mean))))


class DxMiscounts(Miscounts):
    def gradient_average(self, a):
        return self.average(self.miscounted(a))


class DweightMiscounts(Miscounts):
    def parameter_total(self, terms):
        return self.total(self.miscounted(terms))

    def bias_gradient(self, dy):
        return Norm(self.call).bias_gradient(dy)


class DbiasMiscounts(Miscounts):
    def parameter_total(self, terms):
        return self.total(self.miscounted(terms))

    def weight_gradient(self, dy, h):
        return Norm(self.call).weight_gradient(dy, h)


class VarianceIsConstant(Norm):
    def through_variance(self, g, h):
        return 0


class Raises(Norm):
    def arguments(self, call):
        raise RuntimeError("invalid configuration argument")


class WritesInput(memory.DxOverwritesDy):
    def output(self, x, mean, var):
        y = super().output(x, mean, var)
        overwrite(self.call.x, self.store(y, self.dtype))
        return y


class Remembers(Norm):
    def remembered(self, key, value):
        """The first value given for one of the last few keys."""
        self.state[key] = value = self.state.pop(key, value)
        if len(self.state) > 8:
            del self.state[next(iter(self.state))]
        return value


class StaleWeight(Remembers):
    def arguments(self, call):
        if (weight := call.weight) is not None:
            # Holding the array keeps its address from being recycled for another weight.
            key = weight.ctypes.data, weight.shape, weight.strides, weight.dtype
            call = replace(call, weight=self.remembered(key, (weight, weight.copy()))[1])
        return super().arguments(call)


class ReusedOutput(Remembers):
    def store(self, rows, dtype):
        result = super().store(rows, dtype)
        buffer = self.remembered((result.shape, dtype), result)
        buffer[...] = result
        return buffer


@dataclass(frozen=True)
class Kind:
    name: str
    norm: type
    functions: tuple = FUNCTIONS
    data: str = "ordinary"
    """The data on which it shows best."""
    needs: tuple = ()
    """Conditions without which there is no such fault. They are no part of the path."""
    blocked: tuple = ()
    """The same, as a size and its tests against the block."""
    choices: dict = field(default_factory=dict)
    """Attributes of the class, and the values from which each is drawn."""

    def draw(self, rng):
        settings = {name: pick(rng, values) for name, values in self.choices.items()}
        sized = (Condition(self.blocked[0], t, (settings["block"],)) for t in self.blocked[1:])
        return Fault(self, settings, (*self.needs, *sized))


@dataclass(frozen=True)
class Fault:
    kind: Kind
    settings: dict
    needs: tuple

    @property
    def stateful(self):
        return issubclass(self.kind.norm, Remembers)

    def norm(self):
        """A class with the settings, and with state that it shares with no other."""
        return type(self.kind.norm.__name__, (self.kind.norm,), {**self.settings, "state": {}})

    def __str__(self):
        settings = ", ".join(f"{name}: {value}" for name, value in self.settings.items())
        return self.kind.name + f" ({settings})" * bool(settings)


def tail(name, norm, length, functions=FUNCTIONS, data="ordinary"):
    """A fault in what follows the last whole block."""
    blocked = length, "is above", "is no multiple of"
    return Kind(name, norm, functions, data, blocked=blocked, choices={"block": (4, 8, 32, 64)})


def term(name, norm, length, functions, data):
    """One term counted 0 or 2 times, in a sum too long for one block."""
    choices = {
        "times": (0, 2),
        "place": ("first", "end of the first block", "middle", "start of the last block", "last"),
        "block": tuple(2**power for power in range(5, 14)),
    }
    return Kind(name, norm, functions, data, blocked=(length, "is above"), choices=choices)


def strides(array, functions):
    needs = (one_of(array, NOT_DENSE),)
    return Kind(f"{array} strides ignored", memory.misreads(array), functions, needs=needs)


def only(dtypes):
    return (one_of("dtype", dtypes),)


TERMS = "terms a parameter"
KINDS = (
    Kind("zeros", Zeros),
    tail("tail unwritten", TailUnwritten, "width"),
    tail("last rows unwritten", LastRowsUnwritten, "rows"),
    tail("tail left out of sums", size.TailSkipped, "width", data="spike in x"),
    tail("last rows left out of dweight", ParameterSumsLoseTail, TERMS, BACKWARD, "spike in terms"),
    Kind("unbiased variance", formula.UnbiasedVariance, centred(FUNCTIONS)),
    Kind("uncentred variance", formula.UncentredVariance, centred(FUNCTIONS)),
    Kind("RMSNorm centres", formula.RmsSubtractsMean, (RMS, f"{RMS}_backward")),
    Kind("bias before weight", affine.BiasBeforeWeight, centred(FORWARD)),
    Kind("ε fixed", GivenEpsIgnored, data="small", choices={"value": (1e-5, 1e-6)}),
    Kind("ε outside the root", eps.EpsOutsideRoot, data="small"),
    term("one term of the statistics", StatisticsMiscount, "width", FUNCTIONS, "spike in x"),
    term("one term of the sums of dx", DxMiscounts, "width", BACKWARD, "spike in dy"),
    term("one term of dweight", DweightMiscounts, TERMS, BACKWARD, "spike in terms"),
    term("one term of dbias", DbiasMiscounts, TERMS, centred(BACKWARD), "spike in terms"),
    strides("x", FUNCTIONS),
    strides("weight", FUNCTIONS),
    strides("bias", centred(FORWARD)),
    strides("dy", BACKWARD),
    strides("mask", FUNCTIONS),
    Kind("variance cancels", accuracy.Cancels, centred(FUNCTIONS), "offset"),
    Kind("squares overflow float16", accuracy.SquaresInFloat16, data="large", needs=only(F16)),
    Kind("16-bit sums", precision.HalfSums, data="offset", needs=only(HALF)),
    Kind("float64 in float32", precision.Float64InFloat32, needs=only(F64)),
    Kind("dx lacks the mean's term", gradient.MeanIsConstant, centred(BACKWARD)),
    Kind("dx lacks the variance's term", VarianceIsConstant, BACKWARD),
    Kind("momentum reversed", conventions.OldMomentum, (BATCH,)),
    Kind("running variance biased", conventions.BiasedRunningVar, (BATCH,)),
    Kind("padding counted", mask.CountsPadding, needs=(one_of("mask", PRESENT),)),
    Kind("raises", Raises),
    Kind("writes to an input", WritesInput),
    Kind("stale weight", StaleWeight),
    Kind("output buffer reused", ReusedOutput),
)
