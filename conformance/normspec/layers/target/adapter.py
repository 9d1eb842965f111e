"""The adapter of a layer: one function, within limits that fix what the layer has fixed."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from normspec.layers.fit import NoFit
from normspec.layers.probe import MOST_PARAMETERS
from normspec.layers.target.reading import Reading, likely_shapes, ranks_of, read
from normspec.layers.target.settings import Update, eps_of, update_of
from normspec.layers.target.subject import Subject, told
from normspec.text import listed, printable
from normspec_adapters import Adapter, Limits, SetupError
from normspec_adapters.arrays.library import Shape
from normspec_adapters.errors import choose
from normspec_adapters.layers import framework_of, load_glue
from normspec_adapters.layers.functions import as_function
from normspec_adapters.operators import DTYPES, OPERATORS

_OF_TORCH = {"momentum": "new", "running_var": "unbiased", "one_value": "raise"}
_OF_THE_REST = {"momentum": "old", "running_var": "biased"}

_MOST_ARRAYS = 8
"""More than a norm layer holds."""


@dataclass(frozen=True, kw_only=True)
class LayerAdapter(Adapter):
    """It also has what a script needs to make the function again."""

    glue: str
    shape: Shape
    """The shape of x on which the layer was identified."""
    casts: Mapping[str, str | None]
    """For each dtype, that to which the layer is cast: None for its own."""
    roles: Mapping[str, str]
    has_groups: bool
    """Whether the layer states a number of groups."""
    warnings: Sequence[str] = field(default_factory=list)

    @property
    def hints(self) -> list[str]:
        return [*self.warnings]


def adapter_of(
    layer: Any, name: str | None, *, arrays: str | None, dtypes: Sequence[str], shape: Shape | None
) -> LayerAdapter:
    """Work out what a layer computes, and make an adapter that holds it to that."""
    glue = framework_of(layer)
    if isinstance(layer, type) or glue is None:
        raise SetupError(f"{printable(layer.__name__)} is a class. Give an instance of it.")
    kind = type(layer[0] if isinstance(layer, tuple) else layer).__name__
    name = (Path(name).name if Path(name).is_absolute() else name) if name else kind
    library, _, device = (arrays or "").partition(":")

    def held(shape: Shape | None, dtype: str | None) -> Subject:
        scope = own.library.scope(dtype) if dtype else nullcontext()
        with told(f"cannot be cast to {dtype}" if dtype else "cannot be copied or built"), scope:
            return Subject(load_glue(glue)(layer, shape, dtype, device), dtype)

    # A layer that is no normalisation may give anything; NaN and infinity then fail to fit.
    with np.errstate(all="ignore"), _own_random_state():
        own = held(shape, None)
        _require_suitable(own, library)
        shapes = likely_shapes(own, shape)
        cast = cache(lambda dtype: own if dtype == own.dtype else held(shapes[0], dtype))
        studied, reading = _study(kind, own, cast, partial(read, shapes=shapes, given=shape))
        casts = {dtype: cast(dtype) for dtype in dtypes or [own.dtype]}
        ranks, other_ranks = ranks_of(studied, reading)
        eps, states_eps = eps_of(own, studied, reading, casts)
        usual = _OF_TORCH if "torch_module" in glue else _OF_THE_REST
        trains = "running_mean" in reading.roles and not reading.only_infers
        update = update_of(studied, reading, usual) if trains else None
        conventions = (update.conventions if update else usual) | _observed(reading, casts)
        jit = own.library.name == "jax" and _can_be_compiled(studied, reading)

    op, roles, over_axes = reading.call.op, reading.roles, "axes" in reading.call.keywords
    limits = Limits(
        ranks=ranks,
        axes=reading.axes if over_axes else None,
        channel_axis=None if over_axes else reading.axes[0],
        parameter_shape=reading.size,
        num_groups=reading.call.keywords.get("num_groups"),
        eps=eps,
        momentum=update.momentum if update else None,
        training=False if reading.only_infers else None,
        weight="weight" in roles,
        bias="bias" in roles,
        running=True if "running_mean" in roles else None,
        wide_parameters=bool(roles) and any(each.is_wide for each in casts.values()),
        contiguous_parameters=True,
    )
    facts = _facts(kind, reading, limits, update, conventions, states_eps)
    dtype_fact = f"{listed([*casts])}, {'as asked' if dtypes else 'its own dtype'}"
    return LayerAdapter(
        name=name,
        functions={op: as_function(op, {d: each.held for d, each in casts.items()}, roles)},
        arrays=own.held.library,
        versions=_versions(glue),
        dtypes=[*casts],
        conventions=conventions,
        parameters=not roles.keys().isdisjoint({"weight", "bias"}),
        running="running_mean" in roles,
        limits=limits,
        jit=jit,
        note=f"{'; '.join(facts)}. It is judged in {dtype_fact}.",
        glue=glue,
        shape=reading.probe.shape,
        casts={dtype: None if dtype == own.dtype else dtype for dtype in casts},
        roles=roles,
        has_groups=bool(own.stated("groups$")),
        warnings=[*reading.warnings, *_oddities(own, reading, other_ranks)],
    )


def _own_random_state() -> AbstractContextManager[Any]:
    """A layer with dropout draws from PyTorch's generator, which is the user's."""
    torch = sys.modules.get("torch")
    return torch.random.fork_rng(devices=[]) if torch else nullcontext()


def _require_suitable(own: Subject, library: str) -> None:
    choose("dtype of the layer", own.dtype, DTYPES)
    if library and library.lower() != own.library.name:
        raise SetupError(f"The layer takes {own.library.name} arrays. Leave --arrays out.")
    if sum(map(prod, own.shapes.values())) > MOST_PARAMETERS:
        raise SetupError("That holds a whole model's parameters. Give one layer of it.")


def _study(
    kind: str, own: Subject, cast: Callable[[str], Subject], read: Callable[[Subject], Reading]
) -> tuple[Subject, Reading]:
    """In float32 if it can be, which gives the sharpest figures and hides no operator."""
    if own.dtype != "float32":
        with suppress(NoFit, SetupError):
            return cast("float32"), read(cast("float32"))
    try:
        return own, read(own)
    except (NoFit, SetupError) as reason:
        if len(own.shapes) > _MOST_ARRAYS:
            raise SetupError(
                f"{printable(kind)} holds {len(own.shapes)} arrays, as a whole model does, and "
                "was not identified as a norm. Give one layer of it, or audit it."
            ) from reason
        if isinstance(reason, SetupError):
            raise
        raise SetupError(
            f"{printable(kind)} cannot be judged: it is none of the five operators "
            f"{printable(str(reason))}"
        ) from None


def _observed(reading: Reading, casts: Mapping[str, Subject]) -> dict[str, str]:
    """The conventions of its weight and its output."""
    conventions = {"weight": "one-plus"} if reading.one_plus else {}
    for each in (each for each in casts.values() if each.is_wide):
        try:
            y = each.probe(reading.probe.shape, reading.values, training=reading.training).first
        except SetupError:  # The run reports that.
            continue
        conventions |= {"output_dtype": "promoted"} if y.dtype == np.float32 else {}
    return conventions


def _can_be_compiled(subject: Subject, reading: Reading) -> bool:
    def call(x: Any, eps: float) -> Any:
        return subject.held.call(x, {}, reading.training)[0]

    try:
        with subject.library.scope(subject.dtype):
            subject.library.jit(call)(np.ones(reading.probe.shape, subject.dtype), eps=0.0)
    except Exception:  # It looks at its values, and can only be run step by step.
        return False
    return True


def _versions(glue: str) -> dict[str, str]:
    packages = {"linen": "flax", "nnx": "flax", "keras": "keras", "equinox": "equinox"}
    return {p: sys.modules[p].__version__ for key, p in packages.items() if f".{key}_" in glue}


def _facts(
    kind: str,
    reading: Reading,
    limits: Limits,
    update: Update | None,
    conventions: Mapping[str, str],
    states_eps: bool,
) -> Iterator[str]:
    """What the layer was taken for, which the verdict rests on."""
    op, roles = reading.call.op, reading.roles
    size, axes = " × ".join(map(str, reading.size)), ", ".join(map(str, reading.axes))
    if OPERATORS[op].takes("axes"):
        yield f"{kind} is {op} of width {size} over {'axes' if reading.axes[1:] else 'axis'} {axes}"
    else:
        groups = f" with num_groups = {limits.num_groups}" if limits.num_groups else ""
        yield f"{kind} is {op}{groups} of {size} channel{'s' * (size != '1')} on axis {axes}"
    yield f"x has {_any_of(sorted(limits.ranks or ()))} axes"
    assert isinstance(limits.eps, Mapping)
    values = " or ".join(dict.fromkeys(f"{eps:g}" for eps in limits.eps.values()))
    yield f"ε = {values} as {'stated' if states_eps else 'measured'}"
    if update:
        side, how = conventions["momentum"], "stated" if update.is_stated else "measured"
        yield f"momentum = {update.momentum:g} on the {side} value as {how}"
        yield f"the running variance is {conventions['running_var']}"
    if "weight" in roles:
        yield f"the scale is {'1 + ' * reading.one_plus}`{roles['weight']}`"
    if "bias" in roles:
        yield f"the bias is `{roles['bias']}`"
    if limits.wide_parameters:
        yield f"parameters {'and y ' * ('output_dtype' in conventions)}are float32 beside 16-bit x"


def _any_of(ranks: list[int]) -> str:
    is_run = ranks[2:] and ranks[-1] - ranks[0] == len(ranks) - 1
    return f"{ranks[0]} to {ranks[-1]}" if is_run else " or ".join(map(str, ranks))


def _oddities(own: Subject, reading: Reading, other_ranks: list[int]) -> Iterator[str]:
    if other_ranks:
        yield f"On x of {_any_of(other_ranks)} axes it forms other groups, and was not judged."
    if reading.only_infers:
        yield "It uses its running statistics even in training, so only inference was judged."
    if reading.one_plus and (own.own(reading.roles["weight"]) == 1).all():
        yield "It adds 1 to a weight that is all ones, and so doubles its output."
    if kept := [f"`{name}`" for name in own.shapes if name not in reading.roles.values()]:
        yield f"No other values were tried in {listed(kept[:5])}{' and more' * bool(kept[5:])}."
