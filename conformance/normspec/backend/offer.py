"""The features of a fused kernel that is only described, and the cases that suit it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import Any, Self

import msgspec

from normspec.backend.keywords import completions, offered
from normspec.backend.support import capabilities, kernel_for
from normspec.cases.case import Case
from normspec.cases.factors.stages import ACTIVATION, OUT_DTYPE
from normspec.cases.space import Pick
from normspec_adapters import Adapter, SetupError, Unsupported
from normspec_adapters.adapter import Function
from normspec_adapters.errors import choose
from normspec_adapters.names import nearest
from normspec_adapters.operators import (
    OPERATORS,
    OUT_DTYPES,
    SAVED,
    SIGNATURES,
    STAGES,
    STORE,
    WITH_RUNNING,
)
from normspec_reference.activations import ACTIVATIONS

OUTPUTS = ("sum", "mean", "rstd", "amax")
_FEATURES = (*STAGES, *STORE, "dsum", "bias", "running", "heads", "saved", *OUTPUTS)
_VALUES = {"activation": tuple(ACTIVATIONS), "out_dtype": OUT_DTYPES, "saved": SAVED}
_NEEDS = {"y_scale": "out_dtype", "dsum": "residual", "sum": "residual"}
_USE_THE_BIAS = {"scale", "activation", "gate", "y"}
"""With any of these, the gradients depend on the forward's bias."""


class Offer(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a kernel has beyond the plain signatures."""

    features: dict[str, tuple[str, ...]] = {}
    """Each with the values that it takes, if it has any to choose from."""
    always: tuple[str, ...] = ()
    """Those that it cannot do without."""

    @classmethod
    def parse(cls, optional: Iterable[str] = (), always: Iterable[str] = ()) -> Self:
        """From lists such as ``residual,out_dtype=int8,float8_e4m3fn``."""
        required, features = [*_parsed(always)], dict[str, tuple[str, ...]]()
        for name, value in (*_parsed(optional), *required):
            features[name] = (*features.get(name, ()), *[value] * bool(value))
        for name, values in features.items():
            every = _VALUES.get(name, ())
            chosen = values or (("mean", "rstd") if name == "saved" else every)
            features[name] = tuple(each for each in every if each in chosen)
        return cls(features, tuple(dict.fromkeys(name for name, _ in required)))

    def require_sense(self) -> None:
        """Raise if a feature means nothing without one that is absent."""
        for name in (*self.features, *self.features.get("saved", ())):
            if name in _NEEDS and _NEEDS[name] not in self.features:
                raise SetupError(f"`{name}` means nothing without `{_NEEDS[name]}`. Add that.")

    def function(self, name: str) -> Function:
        """A stand-in for one of the ten public functions, as such a kernel would write it."""
        op, saved = name.removesuffix("_backward"), self.features.get("saved", ())
        optional = OPERATORS[op].optional(backward=name != op)

        def keywords(features: Iterable[str]) -> set[str]:
            named = {*features} - {*OUTPUTS} | {*saved}
            return named.union(WITH_RUNNING * ("running" in named)).intersection(optional)

        named = keywords(self.features)
        if name != op and OPERATORS[op].takes("bias") and named & _USE_THE_BIAS:
            named.add("bias")
        return stand_in(name, (*SIGNATURES[name].keywords, *named), keywords(self.always))


class Described:
    """Functions that are never called, and are known by their keywords."""

    def __init__(self, offer: Offer, functions: Mapping[str, Function]) -> None:
        self._values = offer.features
        self._adapter = Adapter(
            name="described",
            functions=functions,
            conventions={"parameter_shape": "broadcast"} if "heads" in offer.features else {},
        )

    def suit(self, case: Case) -> Case | None:
        """The case with all that its function insists on, or None if that cannot take it."""
        try:
            kernel_for(self._adapter, case)
        except Unsupported:
            return None
        completed = (complete(case) for complete in completions(self._adapter, case))
        return next((each for each in completed if self._takes(each.options)), None)

    def base(self, plain: Case) -> Case | None:
        """The case from which the factors of a function's calls start."""
        return self.suit(offered(self._adapter.kernels[plain.function], plain))

    def has(self, plain: Case) -> frozenset[str]:
        """What the function has, of all that factors need."""
        return capabilities(self._adapter, plain).union(["maxima"] * ("amax" in self._values))

    @property
    def declined(self) -> list[Pick]:
        """The levels whose values it does not take."""
        return [
            (factor, at)
            for factor in (ACTIVATION, OUT_DTYPE)
            for at, level in enumerate(factor.levels)
            if at and not self._takes({factor.name: level.values[0]})
        ]

    def _takes(self, keywords: Mapping[str, Any]) -> bool:
        chosen = keywords.keys() & self._values.keys() & _VALUES.keys()
        return all(keywords[name] in self._values[name] for name in chosen)


def _parsed(lists: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each feature, with one of its values or with ""."""
    for text in lists:
        listing = ""
        for word in re.findall(r"[^,\s]+", str(text).lower()):
            name, has_value, value = word.partition("=")
            if not has_value and word in _VALUES.get(listing, ()):
                yield listing, word
                continue
            name = _feature(name.replace("-", "_"), listing)
            if has_value and name not in _VALUES:
                raise SetupError(f"`{name}` has no values to choose from. Write just {name}.")
            listing = name * bool(has_value)
            yield name, choose(f"value for {name}", value, _VALUES[name]) if has_value else ""


def _feature(name: str, listing: str) -> str:
    if name in _FEATURES:
        return name
    if meant := nearest(name, _FEATURES):
        raise SetupError(f"Unknown feature {name!r}. Did you mean `{meant}`?")
    for owner in (owner for owner, values in _VALUES.items() if name in values):
        raise SetupError(f"{name} is a value of `{owner}`. Write {owner}={name}.")
    choices = (*_VALUES.get(listing, ()), *_FEATURES)
    return choose("feature or value" if listing else "feature", name, choices)


def stand_in(name: str, keywords: Iterable[str], required: Collection[str]) -> Function:
    """A function of which only the signature is ever read."""

    def parameter(keyword: str) -> Parameter:
        default = Parameter.empty if keyword in required else None
        return Parameter(keyword, Parameter.KEYWORD_ONLY, default=default)

    arrays = (Parameter(each, Parameter.POSITIONAL_ONLY) for each in SIGNATURES[name].arrays)
    function: Any = partial(print)
    function.__signature__ = Signature([*arrays, *map(parameter, keywords)])
    made: Function = function
    return made
