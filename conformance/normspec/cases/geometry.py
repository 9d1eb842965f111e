"""How a case's elements fall into groups, and cases built to have given groups."""

from functools import lru_cache
from math import isqrt, prod

from normspec.cases.case import Case
from normspec_adapters.operators import SLOTS
from normspec_reference.groups import Groups

_DEFAULTS = {"axes": (-1,), "channel_axis": 1, "num_groups": 1}


@lru_cache(maxsize=64)
def groups_of(case: Case) -> Groups:
    """The case's groups. Raises ValueError if its axes are invalid."""
    operator = case.operator
    return operator.grouping(case.shape, *(getattr(case, name) for name in operator.grouped_by))


def shape_of(case: Case, name: str) -> tuple[int, ...]:
    """The shape of one of the call's arrays."""
    match SLOTS[name].per:
        case "parameter":
            return groups_of(case).parameter_shape
        case "group":
            return extent(case)[:1]
        case "share":
            return ()
        case "modulation" if case.modulation != "element":
            rank, own = len(case.shape), case.axes if case.over_axes else (case.channel_axis,)
            varies = {axis % rank for axis in own} | (
                {0} if case.modulation == "example" else set()
            )
            return tuple(size if axis in varies else 1 for axis, size in enumerate(case.shape))
    return case.shape


def with_view(case: Case, view: tuple[int, ...]) -> Case:
    """The case whose groups are seen in this shape."""
    if not case.divided:
        return case.but(shape=view)
    at = case.channel_axis % len(case.shape)
    shape = (*view[:at], view[at] * view[at + 1], *view[at + 2 :])
    return case.but(shape=shape, num_groups=view[at])


def is_valid(case: Case) -> bool:
    """Whether the case's axes and groups make sense for its shape."""
    try:
        groups_of(case)
    except ValueError:
        return False
    return True


def should_raise(case: Case) -> bool:
    """Whether the spec calls the call invalid."""
    return case.eps < 0 or not is_valid(case)


def image_axes(case: Case) -> tuple[int, ...]:
    """The height and width of a 4-D x: beside axis 0, and the one axis of the parameters."""
    own = case.axes if case.over_axes else (case.channel_axis,)
    axes = tuple(axis for axis in (1, 2, 3) if axis != own[0] % 4)
    return axes if len(case.shape) == 4 and len(own) == 1 and len(axes) == 2 else ()


def is_square(case: Case) -> bool:
    sides = {case.shape[axis] for axis in image_axes(case)}
    return len(sides) == 1 and min(sides) > 1


def with_sides(case: Case, *sides: int) -> Case:
    """`case` with images of this height and width."""
    sizes = dict(zip(image_axes(case), sides, strict=False))
    return case.but(shape=tuple(sizes.get(*each) for each in enumerate(case.shape)))


def squared(case: Case) -> Case:
    """`case` with square images that are a little larger, and whose area is about as round."""
    area = prod(case.shape[axis] for axis in image_axes(case))
    unit = 1 << min(area & -area, 64).bit_length() // 2
    side = (-(-(isqrt(max(area - 1, 0)) + 1) // unit) | (unit < 8)) * unit
    return case if is_square(case) else with_sides(case, side, side)


def kept_axes(groups: Groups) -> tuple[int, ...]:
    """The axes of the view that tell one group from another."""
    return tuple(axis for axis in range(len(groups.shape)) if axis not in groups.axes)


@lru_cache(maxsize=64)
def extent(case: Case) -> tuple[int, int]:
    """The number of groups, and their width: the number of elements in each."""
    groups = groups_of(case)
    return (
        prod(groups.shape[axis] for axis in kept_axes(groups)),
        prod(groups.shape[axis] for axis in groups.axes),
    )


def forms(case: Case, count: int, width: int) -> list[Case]:
    """`case` reshaped to `count` groups of `width`, in each usual way, the most usual first."""

    def shaped(*shape: int, num_groups: int = 1) -> Case:
        return case.but(shape=shape, **(_DEFAULTS | {"num_groups": num_groups}))

    if case.over_axes:
        return [shaped(count, width)]
    part = next((factor for factor in (2, 3) if width % factor == 0), 1)
    if case.operator.pools_batch:
        both = [shaped(part, count, width // part), shaped(width, count)]
        return both if part > 1 else both[::-1]
    batch = 2 if count % 2 == 0 else 1
    each = count // batch
    if not case.divided:
        return [shaped(batch, each, width), shaped(batch, each, part, width // part)]
    return [
        shaped(batch, each * part, width // part, num_groups=each),
        shaped(batch, each * width, num_groups=each),
    ]


def plain(case: Case, count: int = 4, width: int = 16) -> Case:
    """`case` in its most usual form, by default at a size that suits any kernel."""
    return forms(case, count, width)[0]


def plainest(op: str, dtype: str) -> Case:
    """The simplest case of an operator and dtype."""
    return plain(Case(op, dtype, ()))


def flattened(case: Case) -> Case:
    """The same groups, examples and channels, on the operator's usual axes."""
    if case.over_axes:
        return plain(case, *extent(case))
    case = with_default_axes(case)
    return case.but(shape=(*case.shape[:2], prod(case.shape[2:])))


def lined(case: Case, count: int, width: int) -> Case:
    """`case` with one axis for the groups and one for their width, so that each varies alone."""
    if case.over_axes or case.operator.pools_batch:
        return plain(case, count, 1).but(shape=(count, width) if case.over_axes else (width, count))
    return plain(case, 1, 1).but(shape=(1, count, width), num_groups=count if case.divided else 1)


def resized(case: Case, axis: int, size: int) -> Case:
    """`case` with one axis of another size. A group for each channel stays so."""
    changed = case.but(shape=(*case.shape[:axis], size, *case.shape[axis + 1 :]))
    is_channel = case.divided and axis == case.channel_axis % len(case.shape)
    return (
        changed.but(num_groups=size)
        if is_channel and case.num_groups == case.shape[axis] > 1
        else changed
    )


def permuted(case: Case, order: tuple[int, ...]) -> Case:
    """The same problem with the axes of x in another order."""
    rank = len(order)
    moved = case.but(shape=tuple(case.shape[axis] for axis in order))
    if case.over_axes:
        return moved.but(axes=tuple(order.index(axis % rank) for axis in case.axes))
    return moved.but(channel_axis=order.index(case.channel_axis % rank))


def channels_last(case: Case) -> Case:
    """The same problem with axis 1 moved to the end."""
    return permuted(case, (0, *range(2, len(case.shape)), 1))


def with_default_axes(case: Case) -> Case:
    """The nearest case that needs neither `axes` nor `channel_axis`."""
    if case.over_axes:
        return case.but(axes=(-1,))
    shape = list(case.shape)
    shape.insert(1, shape.pop(case.channel_axis))
    return case.but(shape=tuple(shape), channel_axis=1)
