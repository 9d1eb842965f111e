"""PyTorch, by forward hooks."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from typing import Any

import torch

from normspec.cases.matrix import Array
from normspec.models.frameworks import converted
from normspec.models.module import Arguments, Module, split
from normspec.models.watching import Watcher
from normspec_adapters import SetupError
from normspec_adapters.arrays import Library, load_library


class TorchModule(Module):
    def parameters(self) -> dict[str, Any]:
        return dict(self.instance.named_parameters())

    def state(self) -> dict[str, Any]:
        unregistered = {k: v for k, v in vars(self.instance).items() if torch.is_tensor(v)}
        return dict(self.instance.named_buffers()) | unregistered

    def put(self, array: Array, like: Any) -> Any:
        return _library(like.device).put(array.copy())

    def keep(self, array: Any) -> Any:
        return array.clone() if torch.is_tensor(array) else array

    def up_to_first_child(self) -> Module:
        return _Shortened(self.path, self.instance)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        own, (args, keywords) = self.arrays(), split(arguments, training=training)
        with _preserved(self.instance), ExitStack() as stack:
            for name in arrays.keys() & own.keys():
                stack.enter_context(_holding(own[name], arrays[name]))
            if training:
                self.instance.train()
            output = self._forward(args, keywords)
            return output, {name: each.detach() for name, each in self.state().items()}

    def _forward(self, args: list[Any], keywords: dict[str, Any]) -> Any:
        # Not through __call__, so that the user's hooks see only the run itself.
        return self.instance.forward(*args, **keywords)


class _Shortened(TorchModule):
    def _forward(self, args: list[Any], keywords: dict[str, Any]) -> Any:
        given = []
        with ExitStack() as stack:
            for child in self.instance.children():
                hook = child.register_forward_pre_hook(lambda _, a: given.append(a[0].clone()))
                stack.enter_context(hook)
            super()._forward(args, keywords)
        return given[0]


def run(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], watcher: Watcher
) -> list[Module]:
    tensors = [*model.parameters(), *model.buffers()]
    if any(map(torch.nn.parameter.is_lazy, tensors)):
        raise SetupError("The model has lazy parameters. Call it once first.")
    if any(isinstance(each, torch.jit.ScriptModule) for each in model.modules()):
        raise SetupError("TorchScript hides its modules' calls. Give the model before scripting.")
    library = _library(tensors[0].device if tensors else torch.device("cpu"))
    inputs, keywords = converted((inputs, keywords), torch.is_tensor, library.put)
    modules: list[Module] = [TorchModule(*each) for each in model.named_modules()]
    with ExitStack() as stack:
        stack.enter_context(_preserved(model))
        stack.enter_context(torch.no_grad())
        # The fast path of torch.nn's Transformer layers never calls their norms.
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        for module in modules:
            for handle in _hooks(module, watcher):
                stack.enter_context(handle)
        model(*inputs, **keywords)
    return modules


def _hooks(module: Module, watcher: Watcher) -> Iterator[Any]:
    """They come after the user's own, and so see what the module is really given and gives."""
    yield module.instance.register_forward_pre_hook(
        lambda _, args, keywords: watcher.enter(module, args, keywords), with_kwargs=True
    )
    yield module.instance.register_forward_hook(
        lambda _, args, output: watcher.leave(module, output)
    )


@contextmanager
def _preserved(model: Any) -> Iterator[None]:
    """Restore modes, attributes, buffers and the random generators afterwards."""
    tables = chain.from_iterable((vars(each), each._buffers) for each in model.modules())
    saved = [(table, dict(table)) for table in tables]
    devices = {each.device for each in model.parameters() if each.is_cuda}
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices, device_type="cuda"))
        for buffer in model.buffers():
            stack.enter_context(_holding(buffer, buffer.detach().clone()))
        try:
            yield
        finally:
            for table, contents in saved:
                table.clear()
                table.update(contents)


@contextmanager
def _holding(tensor: Any, values: Any) -> Iterator[None]:
    """In the tensor itself, which a patched forward may have closed over."""
    own, tensor.data = tensor.data, values
    try:
        yield
    finally:
        tensor.data = own


@cache
def _library(device: Any) -> Library:
    return load_library(f"torch:{device}")
