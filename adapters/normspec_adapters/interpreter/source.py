"""A kernel's source as a Python function, read as Triton's compiler reads it."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache, partial, reduce
from typing import Any

import triton.language as tl
from triton.language.extra import libdevice as declared
from triton.language.extra.cuda import libdevice
from triton.runtime.interpreter import interpreter_semantic as semantic

_MODULE = "__normspec__"


@cache
def translated(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function under a `triton.jit`, with Triton's meaning for each of Python's constructs."""
    lines, first = inspect.getsourcelines(function)
    tree: Any = ast.parse(textwrap.dedent("".join(lines)))
    tree.body[0].decorator_list = []
    tree = ast.increment_lineno(ast.fix_missing_locations(_Rewriter().visit(tree)), first - 1)
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    scope = {name: _adapted(value) for name, value in scope.items()}
    scope[_MODULE], defined = globals(), dict[str, Any]()
    exec(compile(tree, function.__code__.co_filename, "exec"), scope, defined)
    made: Callable[..., Any] = defined[tree.body[0].name]
    return made


def _adapted(value: Any) -> Any:
    """What was imported from `triton.language` by name may be in its form for the compiler."""
    defined = inspect.isfunction(value) or inspect.isclass(value)
    if defined and value.__module__ == tl.core.__name__:
        return getattr(tl, value.__name__, value)
    return value


def _through(helper: Callable[..., Any], *arguments: ast.expr) -> ast.Call:
    found = ast.parse(f"{_MODULE}[{helper.__name__!r}]", mode="eval").body
    return ast.Call(ast.copy_location(found, arguments[-1]), [*arguments], [])


class _Rewriter(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        node.value = _through(_assigned, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _through(_callee, node.func)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        nothing = ast.arguments([], [], None, [], [], None, [])
        lazy = [ast.copy_location(ast.Lambda(nothing, each), each) for each in node.values]
        return _through(_logical, ast.Constant(isinstance(node.op, ast.Or)), *lazy)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """`a < b < c` is `a < b and b < c`."""
        if len(node.ops) == 1:
            return self.generic_visit(node)
        links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        pairs: list[ast.expr] = [
            deepcopy(ast.copy_location(ast.Compare(left, [op], [right]), node))
            for left, op, right in links
        ]
        return self.visit_BoolOp(ast.BoolOp(ast.And(), pairs))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _through(_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = _through(_condition, node.test)
        return node

    visit_IfExp = visit_If


def _condition(value: Any) -> Any:
    if isinstance(value, tl.tensor) and value.handle.data.size > 1:
        raise ValueError("a kernel can branch only on a scalar")
    return value


def _assigned(value: Any) -> Any:
    """A number becomes a tensor once it has a name."""
    value = value.value if isinstance(value, tl.constexpr) else value
    if type(value) is tuple:
        return tuple(map(_assigned, value))
    return semantic.to_tensor(value, False)


def _callee(function: Any) -> Any:
    if function is range:
        return loop
    if function is min or function is max:
        return partial(_extreme, function)
    if getattr(function, "__module__", "") == declared.__name__:
        function = getattr(libdevice, function.__name__)
    return partial(function, _semantic=semantic) if tl.core.is_builtin(function) else function


def loop(arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> Iterator[Any]:
    """`range` and `tl.range`, whose counter is a tensor."""
    given = (0, arg1) if arg2 is None else (arg1, arg2)
    bounds = [semantic.to_tensor(each) for each in (*given, 1 if step is None else step)]
    dtype = reduce(semantic.integer_promote_impl, (each.dtype for each in bounds))
    return (semantic.scalar_constant(at, dtype) for at in range(*bounds))


def _extreme(which: Any, *values: Any) -> Any:
    if not any(isinstance(each, tl.tensor) for each in values):
        return which(*values)
    return reduce(tl.minimum if which is min else tl.maximum, values)


def _logical(is_or: bool, *operands: Callable[[], Any]) -> Any:
    """`and` and `or` join tensors element by element, and stop early only at a constant."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) == is_or:
            return value
    return reduce(semantic.logical_or if is_or else semantic.logical_and, tensors or [value])


def _not(value: Any) -> Any:
    return semantic.not_(value) if isinstance(value, tl.tensor) else not value
