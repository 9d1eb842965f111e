"""A backend's functions, with the features that their signatures show."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from normspec_adapters.errors import Miswritten, SetupError
from normspec_adapters.names import nearest
from normspec_adapters.operators import (
    FEATURES,
    OPERATORS,
    OUT_DTYPES,
    RUNNING,
    SAVED,
    SIGNATURES,
    SLOTS,
    STATE,
    WITH_RUNNING,
    signature_with,
)
from normspec_reference.activations import ACTIVATIONS

_NAMES = {"activation": ACTIVATIONS, "out_dtype": OUT_DTYPES}
_GRADIENTS = tuple(slot.gradient for slot in SLOTS.values() if slot.gradient)
_ARRAYS = tuple(name for name, slot in SLOTS.items() if slot.subject and name not in _GRADIENTS)
_OUTPUTS = (*_ARRAYS, STATE)


class Kernel(NamedTuple):
    """A function, and which of its public keywords it takes."""

    name: str
    function: Callable[..., Any]
    keywords: frozenset[str]
    required: frozenset[str] = frozenset()
    """The optional keywords that it must always be given."""
    derived: bool = False
    """Whether it is a backward by autodiff."""
    hints: tuple[str, ...] = ()
    """A sentence about each of its keywords that is not tested."""

    @property
    def op(self) -> str:
        return self.name.removesuffix("_backward")

    def has(self, feature: str) -> bool:
        """A backward that takes the forward's `sum` has no need of the residual."""
        stand_ins = {"residual": ("sum",), "saved": SAVED}.get(feature, ())
        return feature in self.keywords or not self.keywords.isdisjoint(stand_ins)

    def outputs(self, result: Any) -> dict[str, Any]:
        """What the function returned, by name."""
        borrowed = tuple(name for name in ("bias", *RUNNING) if name in self.keywords)
        names = signature_with(self.name, borrowed).outputs
        known = _OUTPUTS if self.name == self.op else _GRADIENTS
        fields = getattr(result, "_fields", ()) if isinstance(result, tuple) else ()
        # A named tuple of the plain outputs may call them what it likes.
        if fields and ({*fields} <= {*known} or not len(fields) == len(names) > 1):
            result = result._asdict()
        if not isinstance(result, Mapping):
            several = isinstance(result, tuple | list) and len(names) > 1
            return dict(zip(names, result if several else [result], strict=False))
        for name in (name for name in result if name not in known):
            raise Miswritten(
                f"`{self.name}` returns an unknown output, {str(name)[:40]!r}."
                f"{_did_you_mean(str(name), known)} Choose from: {', '.join(known)}."
            )
        if result.get("mean") is not None and not OPERATORS[self.op].centred:
            raise Miswritten(f"`{self.name}` returns `mean`, but subtracts none. Leave it out.")
        return dict(result)


def read_kernel(name: str, function: Callable[..., Any]) -> Kernel:
    """Check `function` against the public signature of `name`."""
    public, op = SIGNATURES[name], name.removesuffix("_backward")
    optional = OPERATORS[op].optional(backward=name != op)
    features = ", ".join(keyword for keyword in public.keywords if keyword in FEATURES)
    mend = f"Write `def {name}{public}`, leaving out whichever of {features} it does not support."
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise SetupError(f"The signature of `{name}` cannot be read. {mend}") from None
    if any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        raise SetupError(f"`{name}` takes **kwargs, which could swallow a feature. {mend}")
    defaults = _keywords(signature, len(public.arrays))
    added = {each for each in optional if each in defaults and _is_ours(each, defaults)}
    keywords = frozenset(public.keywords) - (FEATURES - signature.parameters.keys()) | added
    if name == op and "running_mean" in (*public.arrays, *added) and defaults.get(STATE, 0) is None:
        keywords |= {STATE}
    others = {each: default for each, default in defaults.items() if each not in keywords}
    unused = [each for each in (*public.keywords, *optional) if each not in defaults]
    try:
        signature.bind(*public.arrays, **dict.fromkeys(keywords))
    except TypeError as mismatch:
        meant = "".join(_did_you_mean(each, unused, spelt=True) for each in others)
        more = f" It may add: {', '.join(optional)}."
        raise SetupError(f"`{name}` cannot be called: {mismatch}.{meant} {mend}{more}") from None
    for lack in _lacks(added, optional):
        raise SetupError(f"`{name}` {lack}.")
    required = frozenset(each for each in added if defaults[each] is not None)
    if required & {"sum", "dsum"} and "residual" not in added:
        required |= {"residual"}  # Without one there would be no sum to give it.
    hints = tuple(_untested(name, each, optional, unused) for each in others)
    return Kernel(name, function, keywords, required - {"training", "momentum"}, hints=hints)


def require_forward(backward: Kernel, forward: Kernel | None) -> None:
    """Raise if a backward asks for outputs that its forward cannot give it."""
    saved = [name for name in SAVED if name in backward.keywords]
    if saved and forward is None:
        raise SetupError(
            f"`{backward.name}` takes `{saved[0]}`, so add `{backward.op}` to give it."
        )
    for name in ("activation", "gate") if saved and forward else ():
        if forward and name in forward.required - backward.keywords:
            raise SetupError(f"`{backward.name}` takes `{saved[0]}`, so give it `{name}` too.")


def _keywords(signature: inspect.Signature, arrays: int) -> dict[str, Any]:
    """The default of each parameter that the positional arrays leave, whatever those are called."""
    every = [*signature.parameters.values()]
    positional = [*takewhile(lambda each: each.kind <= each.POSITIONAL_OR_KEYWORD, every)]
    rest = every[min(arrays, len(positional)) :]
    return {each.name: each.default for each in rest if each.kind is not each.VAR_POSITIONAL}


def _is_ours(name: str, defaults: Mapping[str, Any]) -> bool:
    """A default such as ``scale=1.0`` shows that a keyword has a meaning of its own."""
    if name in ("training", "momentum"):
        return all(each in defaults and _is_ours(each, defaults) for each in RUNNING)
    default = defaults[name]
    is_name = isinstance(default, str) and default in _NAMES.get(name, ())
    return default is None or default is inspect.Parameter.empty or is_name


def _lacks(added: set[str], optional: tuple[str, ...]) -> Iterator[str]:
    """What is amiss with keywords that mean nothing alone."""
    together = [name for name in WITH_RUNNING if name in optional]
    if added.intersection(together) and not added.issuperset(together):
        yield f"takes running statistics, so give it all of {', '.join(together)}"
    if "y_scale" in added and "out_dtype" not in added:
        yield "takes `y_scale`, so give it `out_dtype` too, and decline the dtypes that it lacks"
    if "dsum" in added and not added & {"residual", "sum"}:
        yield "takes `dsum`, so give it `residual` or `sum` too"


def _untested(function: str, keyword: str, optional: tuple[str, ...], unused: list[str]) -> str:
    sentence = f"The keyword `{keyword}` of `{function}` is not tested"
    if keyword in optional and keyword not in WITH_RUNNING:
        return f"{sentence}, because of its default. If it is normspec's, make that None."
    return f"{sentence}.{_did_you_mean(keyword, unused)}"


def _did_you_mean(name: str, choices: list[str] | tuple[str, ...], *, spelt: bool = False) -> str:
    meant = nearest(name, choices)
    return f" Did you mean `{meant}`{f' for `{name}`' * spelt}?" if meant else ""
