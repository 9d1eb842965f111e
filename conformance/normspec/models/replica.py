"""Calling a model's layer by itself, on small inputs and with other arrays in it."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from hashlib import blake2b
from itertools import combinations, count
from math import prod
from typing import Any
from weakref import proxy

import numpy as np

from normspec.cases.matrix import Array
from normspec.layers.contents import EPS, dtype_of
from normspec.layers.model import largest
from normspec.layers.probe import MOST_ELEMENTS, Values
from normspec.models.module import is_float, is_plain
from normspec.models.watching import Visit, first
from normspec.tensors.host import on_host
from normspec_adapters.arrays.library import Shape

_OPEN_GATE = 1.2784645427610738
"""Where SiLU is 1."""
_SIZES = ("normalized_shape", "num_features", "num_channels")
"""Attributes that give the size of a layer without parameters."""
_GROWTH = 1.5
"""How much y may grow when x grows fourfold. Softmax's at least doubles."""


class Replica:
    """A layer as one call found it, on the smallest x that stands for that call's."""

    def __init__(self, visit: Visit, shapes: dict[Hashable, Shape]) -> None:
        """`shapes` remembers what layers have accepted. Raises if this one accepts nothing."""
        self.visit, self.module = visit, visit.module
        self.dtype, self.real = dtype_of(visit.x), tuple(visit.x.shape)
        self.own = {name: on_host(name, array) for name, array in visit.arrays.items()}
        given = {k: v for k, v in visit.arguments.items() if k != visit.key and dtype_of(v)}
        self.others = {key: on_host(str(key), array) for key, array in given.items()}
        twins = [k for k, v in self.others.items() if is_float(v) and v.shape == self.real]
        self.second = twins[0] if len(twins) == 1 else None
        """The key of what may be a residual or a gate."""
        self._idle = 0.0
        self.held = self._drawn()
        self.form = self._form()
        """All that is known of the layer without calling it."""
        key = (self.form, self.real)
        self.shape = shapes[key] = shapes.get(key) or self._smallest()
        self.stage = self._stage() if self.second is not None else ""
        """What the second array is: "residual", a gate "before" or "after", or "" if unknown."""

    def __call__(
        self, x: Values, arrays: Mapping[str, Array] | None = None, second: Values | None = None
    ) -> Values:
        return self.call(x, arrays, second=second)[0].astype(np.float64)

    def call(
        self,
        x: Values,
        arrays: Mapping[str, Array] | None = None,
        *,
        second: Values | None = None,
        training: bool = False,
    ) -> tuple[Array, dict[str, Array]]:
        """y, and the state afterwards. `arrays` take the place of some that are held."""
        given = {key: self._resized(key, x.shape, second) for key in self.others}
        given[self.visit.key] = x.astype(self.dtype)
        held = {n: a.astype(self.own[n].dtype) for n, a in {**self.held, **(arrays or {})}.items()}
        put, real = self.module.put, self.visit
        output, state = self.module.call(
            {name: put(array, real.arrays[name]) for name, array in held.items()},
            real.arguments | {key: put(each, real.arguments[key]) for key, each in given.items()},
            training=training,
        )
        return on_host("y", first(output)), {n: on_host(n, state[n]) for n in state.keys() & held}

    def as_layer(self) -> Callable[[Array], Array]:
        """A layer of NumPy arrays that holds nothing else, for `identify` to copy and change."""
        replica = proxy(self)  # A class outlives its use, and must not keep the activations.

        class Layer:
            def __call__(self, x: Array) -> Array:
                return replica.call(x, vars(self))[0]  # type: ignore[no-any-return]

        for name in self.module.settings().keys() & _SIZES:
            setattr(Layer, name, self.module.settings()[name])
        layer = Layer()
        vars(layer).update(self.held)
        return layer

    @cached_property
    def noise(self) -> Values:
        """Two arrays of normal data, which x's dtype holds."""
        values = np.random.default_rng(0).normal(size=(2, *self.shape))
        return values.astype(self.dtype).astype(np.float64)

    def has_unknown_input(self) -> bool:
        """Whether it is given an array that is no mask, residual or gate."""
        unmasked = [key for key, each in self.others.items() if each.dtype != bool]
        return unmasked != [self.second] * bool(self.stage)

    def mixes(self) -> bool:
        """Whether an element of y depends on other elements of x."""
        x, other = self.noise
        changed = np.random.default_rng(1).random(self.shape) < 0.5
        changed.flat[0], changed.flat[-1] = True, False
        y, after = self(x), self(np.where(changed, 3 * other, x))
        return not np.array_equal(y[~changed], after[~changed], equal_nan=True)

    def levels(self) -> bool:
        """Whether the spread of y stays as it is, or falls, while that of x grows."""
        x, other = self.noise
        small, large = (np.linalg.norm(self(k * x) - self(k * other)) for k in (0.5, 2))
        return bool(large < _GROWTH * small)

    def fingerprint(self) -> Hashable:
        """Equal for layers whose every bit agrees, from far below any ε to the end of the range.

        They hold the same arrays meanwhile, so that only a difference in what they do shows.
        """
        x, digest = self.noise[0] + 0.5, blake2b()
        top = largest([self.dtype], x.size) / abs(x).max()
        for each in (*(scale * x for scale in (0, 1e-9, 1e-6, 1e-4, 3e-3, 0.1, 1, 30, top)), x**5):
            digest.update(self.call(each)[0].tobytes())
        return self.form, self.shape, digest.digest()

    def _form(self) -> Hashable:
        arrays = [(name, each.shape, each.dtype) for name, each in self.own.items()]
        plain = {key: value for key, value in self.visit.arguments.items() if is_plain(value)}
        return (
            type(self.module.instance),
            self.dtype,
            repr((self.module.settings(), plain, [*self.others])),
            *arrays,
        )

    def _drawn(self) -> dict[str, Array]:
        """Arrays that all differ, so that each one's part shows even in an untrained layer."""
        rng, parameters = np.random.default_rng(2), self.module.parameters()
        return {
            name: rng.uniform(0.5, 2, array.shape).astype(array.dtype)
            if (array.ndim or name in parameters) and not EPS.search(name)
            else array
            for name, array in self.own.items()
        }

    def _resized(self, key: int | str, shape: Shape, second: Values | None) -> Array:
        """Another argument, to go with x of this shape."""
        array = self.others[key]
        if key == self.second:
            return np.full(shape, self._idle if second is None else second, array.dtype)
        leads = array.shape == self.real[: array.ndim]
        for axis in range(array.ndim):
            at = axis if leads else axis + len(shape) - array.ndim
            if at >= 0 and array.shape[axis] == self.real[at]:
                array = array.take(range(shape[at]), axis, mode="wrap")
        return np.ones_like(array) if array.dtype == bool else array

    def _smallest(self) -> Shape:
        refusal = "x is too large"
        for shape in self._shapes():
            try:
                if prod(shape) <= MOST_ELEMENTS and self(np.ones(shape)).shape == shape:
                    return shape
            except Exception as error:
                refusal = str(error)
        raise ValueError(refusal)

    def _shapes(self) -> Iterator[Shape]:
        """x's shape with some axes cut short: at first all that the layer says nothing of.

        An axis of size 1 is lengthened, since it would hide whether groups span it.
        """
        real, settings = self.real, self.module.settings()
        held = max((each.shape for each in self.own.values()), key=prod, default=())
        stated = [settings.get(name) for name in _SIZES]
        named = [size for size in np.hstack([held, *filter(None, stated)]) if size > 1]
        needed = set(named) or {real[-1]}
        axes = range(len(real) - 1, -1, -1)
        choices = [kept for k in range(len(real) + 1) for kept in combinations(axes, k)]
        for kept in sorted(choices, key=lambda kept: not needed <= {real[a] for a in kept}):
            spare = (size for size in count(3) if size not in {real[a] for a in kept})
            yield tuple(size if a in kept else next(spare) for a, size in enumerate(real))

    def _stage(self) -> str:
        def same(a: Any, b: Any) -> bool:
            return bool(np.linalg.norm(a - b) < 0.05 * np.linalg.norm(b - b.mean()))

        x, other = self.noise
        if same(self(x, second=other), self(x + other)):
            return "residual"
        self._idle = _OPEN_GATE
        y, opened = self(x, second=other), other / (1 + np.exp(-other))
        if same(y, self(x * opened)):
            return "before"
        return "after" if same(y, self(x) * opened) else ""
