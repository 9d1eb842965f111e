"""Following a model's run, and handing on each call that might be a normalisation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from normspec.layers.contents import dtype_of
from normspec.models.module import Arguments, Module, is_float, is_plain


@dataclass
class Visit:
    """One call of a module, in the framework's own arrays."""

    module: Module
    arguments: Arguments = field(default_factory=dict)
    key: int | str = 0
    """That of x among the arguments."""
    arrays: dict[str, Any] = field(default_factory=dict)
    y: Any = None
    handed_on: Any = None
    """What it gave the first module that it called, such as an activation."""
    inner: set[str] = field(default_factory=set)
    """The paths of the modules that were called meanwhile."""
    obstacle: str = ""
    """Why the module cannot be tried by itself, if it cannot."""

    @property
    def x(self) -> Any:
        return self.arguments[self.key]


class Watcher:
    """What a framework's hooks report to. It keeps no array beyond the call that it belongs to."""

    def __init__(self, examine: Callable[[Visit], None]) -> None:
        self._examine = examine
        self._open: list[Visit] = []
        self.busy = False
        """Whether calls are those of an examination, and not of the run."""
        self.deliver: Callable[[Visit], None] = self.examine

    def enter(self, module: Module, args: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        if self.busy:
            return
        arguments: Arguments = {**dict(enumerate(args)), **keywords}  # type: ignore[dict-item]
        key = next((key for key, value in arguments.items() if is_float(value)), 0)
        visit = Visit(module, key=key, obstacle=_obstacle(module, arguments, key))
        if not visit.obstacle:
            visit.arguments = {
                k: module.keep(v) if dtype_of(v) else v for k, v in arguments.items()
            }
            outer = self._open[-1] if self._open else None
            if outer and not outer.obstacle and not outer.inner and outer.x.shape == visit.x.shape:
                outer.handed_on = visit.x
        self._open.append(visit)

    def leave(self, module: Module, output: Any) -> None:
        if self.busy:
            return
        visit = self._pop()
        while visit.module is not module:  # That call raised, and the model went on.
            visit = self._pop()
        visit.y = first(output)
        if not visit.obstacle and not (is_float(visit.y) and visit.y.shape == visit.x.shape):
            visit.obstacle = "It returns no float array of the shape of x."
        if visit.obstacle:
            visit.arguments, visit.y, visit.handed_on = {}, None, None
        else:
            visit.arrays = visit.module.arrays()
        self.deliver(visit)

    def around(
        self,
        module: Module,
        function: Callable[..., Any],
        args: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """Make a module's call, and watch it unless it is the module's own, to its base class."""
        if self.busy or (self._open and self._open[-1].module.instance is module.instance):
            return function(*args, **keywords)
        self.enter(module, args, keywords)
        output = function(*args, **keywords)
        self.leave(module, output)
        return output

    def examine(self, visit: Visit) -> None:
        self.busy = True
        try:
            self._examine(visit)
        finally:
            self.busy = False

    def _pop(self) -> Visit:
        visit = self._open.pop()
        if self._open:
            self._open[-1].inner |= {visit.module.path, *visit.inner}
        return visit


def first(output: Any) -> Any:
    """y, which a fused layer returns before its other outputs."""
    return output[0] if isinstance(output, tuple | list) and output else output


def _obstacle(module: Module, arguments: Arguments, key: int | str) -> str:
    x = arguments.get(key)
    if x is None or not is_float(x):
        return "It is given no float array."
    if getattr(x, "is_nested", False) or getattr(x, "is_sparse", False):
        return "It is given a nested or sparse tensor."
    if not x.shape or 0 in x.shape:
        return "It is given an empty array or a scalar."
    # Such as a cache, which another call would spoil.
    if not all(dtype_of(value) or is_plain(value) for value in arguments.values()):
        return "It takes an object that is neither an array nor a plain value."
    small = all(_lies_along(array.shape, x.shape) for array in module.arrays().values())
    if not small and not module.claims_to_normalise():
        return "It holds an array that lies along no axes of x, as a larger module does."
    return ""


def _lies_along(shape: Sequence[int], whole: Sequence[int]) -> bool:
    rest = iter(whole)
    return all(size in rest for size in shape if size > 1)
