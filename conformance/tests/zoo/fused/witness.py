"""A valid fused call, on a given path, that may show a fault."""

from dataclasses import dataclass, fields, replace

import numpy as np

from zoo.call import INSTANCE, RMS
from zoo.fused.features import SPREADS
from zoo.fused.judge import breaks
from zoo.fused.norm import LIMITS, Fused
from zoo.fused.offer import ACTIVATIONS, FusedCall, Offer, defaults
from zoo.generated.paths import ABSENT, PRESENT, pick, takes
from zoo.generated.witness import Witness, admitted, is_valid, laid_out
from zoo.storage import offset, storage

GUARD = 64


def guarded(a):
    """The same values and strides, between two bands of NaN."""
    memory = storage(a)
    wider = np.full((memory.size + 2 * GUARD) * a.itemsize, 0xFF, np.uint8)
    wider.view(a.dtype)[GUARD:-GUARD] = memory
    return np.ndarray(a.shape, a.dtype, wider, (GUARD + offset(a)) * a.itemsize, a.strides)


class Impossible(Exception):
    """No call to the function meets the conditions."""


@dataclass(frozen=True)
class FusedWitness(Witness):
    offer: Offer = None

    @property
    def named(self):
        named = self.offer.named(self.outline.operator + "_backward" * self.backward)
        return named | ({"residual": named["sum"]} if "sum" in named else {})

    def shows(self, function):
        try:
            call = self.call()
        except Impossible:
            return False
        return takes(self.conditions, call) and breaks(function, call)

    def choice(self, rng, keyword, values, subject=None):
        """One of the values that the conditions admit, and "absent" if they and the function do."""
        optional = self.named.get(keyword, True)
        values = ABSENT * optional + values * (keyword in self.named)
        if not (values := admitted(self.conditions, subject or keyword, values)):
            raise Impossible
        return values[0] if values[0] in ("absent", "dense") else pick(rng, values)

    def array(self, rng, name, values, dtype=None):
        written = name == "out" or self.offer.declares("overwrites", name)
        layout = self.choice(rng, name, PRESENT[:-1] if written else PRESENT)
        return laid_out(values.astype(dtype or self.dtype), layout)

    def parameters(self, rng, call):
        """The weight, the bias and the running statistics."""
        data, shape = self.fault.kind.data, [call.x.shape[axis] for axis in call.parameter_axes]
        if self.first("parameters", "shared", "each head's") != "shared":
            shape = call.x.shape[-2:]
        dtype = np.float32 if call.mixed else self.dtype
        gain = {"tiny": 2.0**-9, "large weight": 48}.get(data, 1)
        weight = (gain * rng.uniform(1.5, 3, shape)).astype(dtype)
        bias = rng.uniform(-2, 2, shape) * (data not in ("tiny", "zero group", "exact"))
        arrays = {"weight": laid_out(weight, self.first("weight", *PRESENT, *ABSENT))}
        if self.backward or call.operator == RMS:
            arrays["bias"] = self.array(rng, "bias", bias, dtype)
        else:
            arrays["bias"] = laid_out(bias.astype(dtype), self.first("bias", *PRESENT, *ABSENT))
        if call.operator == INSTANCE:
            mean, std = self.moments(call.x.dtype)
            if self.choice(rng, "running_mean", ("dense",)) == "dense":
                variance = (rng.uniform(0.5, 1.5, shape) * std**2).astype(dtype)
                arrays["running_mean"] = rng.normal(mean, std, shape).astype(dtype)
                arrays["running_var"] = laid_out(variance, self.first("running_var", *PRESENT))
        return arrays

    def stages(self, rng, call):
        data, shape, std = self.fault.kind.data, call.x.shape, self.moments(call.x.dtype)[1]
        quiet = data in ("tiny", "zero group", "exact")
        wider = np.float32 if self.first("residual dtype", "same", "wider") == "wider" else None
        spread = pick(rng, admitted(self.conditions, "modulation", SPREADS))
        kept = {"shared": (), "each example": (0,), "each element": range(len(shape))}[spread]
        sizes = [n if i in (*kept, *call.parameter_axes) else 1 for i, n in enumerate(shape)]
        gate = rng.normal(0, 64 if data == "large gate" else 2, shape)
        arguments = {
            "residual": self.array(rng, "residual", rng.normal(0, std * (not quiet), shape), wider),
            "gate": self.array(rng, "gate", gate),
            "scale": self.array(rng, "scale", rng.normal(0, 1, sizes)),
            "shift": self.array(rng, "shift", rng.normal(0, 2 * (not quiet), sizes)),
            "activation": none_if_absent(self.choice(rng, "activation", ACTIVATIONS)),
        }
        if arguments["residual"] is not None:
            dsum = rng.normal(0, 4, shape) * (1 if call.mask is None else call.mask)
            arguments["dsum"] = self.array(rng, "dsum", dsum, wider)
        return arguments

    def store(self, rng, call):
        out_dtype = none_if_absent(self.choice(rng, "out_dtype", self.offer.out_dtypes))
        y_scale = 1.0
        if out_dtype in LIMITS:
            reach = {"saturating": 1, "coarse": 2**16}.get(self.fault.kind.data, 16)
            y_scale = rng.uniform(1, 2) * reach / LIMITS[out_dtype]
        given = self.choice(rng, "y_scale", ("dense",)) == "dense"
        poison = np.full(call.x.shape, -77 if out_dtype == "int8" else np.nan)
        return {
            "out_dtype": out_dtype,
            "y_scale": np.array(y_scale, np.float32) if given else None,
            "out": self.array(rng, "out", poison, out_dtype),
        }

    def marked(self, call):
        """x with the peak or the zeros on which the fault shows."""
        rows, layout = call.grouping.rows(call.x).copy(), self.first("x", *PRESENT)
        match self.fault.kind.data:
            case "negative peak":
                rows[:, -1] = -32
            case "last peak":
                rows[-1, -1] = 32
            case "zero group":
                rows[: 1 if self.offer.scale_span != "tensor" else None] = 0
        return laid_out(call.grouping.restore(rows).reshape(call.x.shape), layout)

    def saved(self, call):
        """What a correct forward gives the backward."""
        kept = {name: value for name, value in self.offer.conventions.items() if name == "gate"}
        with np.errstate(all="ignore"):
            offer = Offer(returns="sum mean rstd", conventions=kept)
            outputs = Fused(replace(call, offer=offer)).forward()
        return {name: outputs.get(name) for name in defaults(self.offer.saves)}

    def call(self):
        rng = np.random.default_rng(self.seed)
        plain = super().call(rng)
        call = FusedCall(
            **{f.name: getattr(plain, f.name) for f in fields(plain)}, offer=self.offer
        )
        if any(self.offer.declares("overwrites", n) and is_broadcast(call, n) for n in ("x", "dy")):
            raise Impossible
        call = replace(call, x=self.marked(call), **self.parameters(rng, call))
        call = replace(call, **self.stages(rng, call), **self.store(rng, call))
        if not is_valid(call):
            raise Impossible
        if self.backward:
            call = replace(call, **self.saved(call))
        given = {f.name: getattr(call, f.name) for f in fields(call)}
        return replace(
            call, **{n: guarded(a) for n, a in given.items() if np.ndim(a) and n != "axes"}
        )


def none_if_absent(value):
    return None if value == "absent" else value


def is_broadcast(call, name):
    return (a := getattr(call, name)) is not None and not a.flags.writeable
