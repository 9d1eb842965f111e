"""Running a model once, and finding, reading and judging its norm layers on the way."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from normspec.backend.state import judging
from normspec.layers.fit import NoFit
from normspec.models.departures import compare_siblings, departures
from normspec.models.frameworks import framework_of
from normspec.models.judging import judge_call
from normspec.models.module import Module
from normspec.models.norm import Norm, Verdict
from normspec.models.reading import (
    Inexpressible,
    Reading,
    read,
    read_inference,
    with_exact_eps,
    with_running,
)
from normspec.models.replica import Replica
from normspec.models.watching import Visit, Watcher
from normspec.text import quoted
from normspec_adapters import SetupError
from normspec_adapters.arrays.library import Shape

_NEVER_CALLED = "The run never calls it."
_NO_NORM = "No formula fits, though its name or its siblings say that it is a norm."


class Survey:
    """The norm layers of one run."""

    def __init__(self, on_first_call: Callable[[int, Replica], None] | None = None) -> None:
        """`on_first_call` is given each layer that has been read, with its place among them."""
        self._on_first_call = on_first_call
        self._norms: dict[Hashable, Norm] = {}
        self._families: dict[Norm, Hashable] = {}
        self._paths: set[str] = set()
        self._containers: set[str] = set()
        self._passed_over: dict[str, tuple[Verdict, str]] = {}
        self._shapes: dict[Hashable, Shape] = {}
        self._by_call: dict[Hashable, Reading | Exception | None] = {}
        self._by_fingerprint: dict[Hashable, Reading | Exception] = {}
        self._explained: set[str] = set()
        self._inexpressible: set[Norm] = set()
        self._threads = ThreadpoolController()

    def run(
        self, model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], name: str = "model"
    ) -> list[Norm]:
        """The layers, in the order of their first calls."""
        framework = framework_of(model)
        try:
            modules = framework.run(model, inputs, keywords, Watcher(self._examine))
        except SetupError:
            raise
        except Exception as error:
            raise Rejected(f"The {name} rejects these inputs ({quoted(error)}).") from error
        self._name_suspects(modules)
        compare_siblings(self._families, self._inexpressible)
        return [*self._norms.values()]

    def _examine(self, visit: Visit) -> None:
        path = visit.module.path
        if visit.inner & self._paths or visit.module.acts_on_weights():
            self._containers.add(path)
        elif visit.obstacle:
            self._passed_over[path] = "unjudged", visit.obstacle
        else:
            # Waking threads would take far longer than the many small calls do.
            with judging(), np.errstate(all="ignore"), self._threads.limit(limits=1):
                self._try(visit)

    def _try(self, visit: Visit) -> None:
        module = visit.module
        try:
            replica, found = self._tried(visit)
            # Such as a BatchNorm that goes on to call its own activation.
            start = visit.handed_on is not None and module.up_to_first_child()
            if start and not isinstance(found, Reading):
                shorter = self._tried(replace(visit, module=start, y=visit.handed_on))
                replica, found = shorter if isinstance(shorter[1], Reading) else (replica, found)
        except Exception as error:
            reason = f"It cannot be called by itself ({quoted(error)})."
            self._passed_over[module.path] = "unjudged", reason
            return
        if found is None:
            self._passed_over[module.path] = "unknown", _NO_NORM
        elif isinstance(found, Exception):
            verdict: Verdict = "unknown" if isinstance(found, NoFit) else "unjudged"
            norm = self._norm(module.path, module, replica)
            norm.add(verdict, "No formula fits. " * (verdict == "unknown") + str(found))
            if isinstance(found, Inexpressible) and not replica.has_unknown_input():
                self._inexpressible.add(norm)
        else:
            self._judge(found, replica)

    def _tried(self, visit: Visit) -> tuple[Replica, Reading | Exception | None]:
        replica = Replica(visit, self._shapes)
        key = type(visit.module), visit.module.path, replica.form, replica.shape
        if key not in self._by_call:
            self._by_call[key] = self._read(replica)
        return replica, self._by_call[key]

    def _read(self, replica: Replica) -> Reading | Exception | None:
        """The layer's formula, or why it has none, or None if it is no normaliser."""
        found: Reading | Exception | None
        if not replica.mixes():
            found = read_inference(replica)
        elif not replica.levels() and not replica.module.claims_to_normalise():
            found = None
        elif replica.has_unknown_input():
            found = Inexpressible("It takes an array that is no mask, residual or SiLU gate.")
        else:
            found = self._identified(replica)
            if isinstance(found, Inexpressible):
                # It may have closed over copies of its arrays, which others do not replace.
                replica.held = replica.own
                found = self._identified(replica)
        if not isinstance(found, Reading):
            return found
        declared = [*replica.module.declared_eps().values()]
        return with_running(with_exact_eps(found, declared), replica)

    def _identified(self, replica: Replica) -> Reading | Exception:
        key = replica.fingerprint(), replica.held is replica.own and replica.module.path
        if key not in self._by_fingerprint:
            try:
                self._by_fingerprint[key] = read(replica)
            except (NoFit, Inexpressible, SetupError) as error:
                # A new one, since the traceback would keep the activations.
                self._by_fingerprint[key] = type(error)(str(error))
        return self._by_fingerprint[key]

    def _judge(self, reading: Reading, replica: Replica) -> None:
        arrays = {role: replica.own[name] for role, name in reading.roles.items()}
        # Under scan, one path stands for many layers.
        learnt = (arrays[role].tobytes() for role in ("weight", "bias") if role in arrays)
        key = replica.module.path, str(reading), replica.dtype, blake2b(b"".join(learnt)).digest()
        is_first = key not in self._norms
        norm = self._norm(key, replica.module, replica)
        if is_first:
            norm.reading, norm.arrays = reading, arrays
        if is_first and self._on_first_call:
            self._on_first_call(len(self._norms) - 1, replica)
        if reading.is_l2:
            norm.add("unjudged", "It scales x to unit length, which is no operator of the spec.")
            return
        if is_first:
            for departure in departures(reading, replica):
                norm.add("differs", departure)
            if reading.breaks:
                norm.add("fragile", reading.breaks)
        if not reading.eps and reading.eps_place != "none":  # too small to measure
            reading = replace(reading, eps=min(replica.module.declared_eps().values(), default=0))
        try:
            # Layers that are alike share a row, and so one cause.
            row = f"{norm.kind} {reading} {reading.breaks}"
            judge_call(norm, reading, replica, explain=row not in self._explained)
        except SetupError as error:
            norm.add("unjudged", f"The reference has no such call: {error}")
        if norm.verdict == "wrong":
            self._explained.add(row)

    def _norm(self, key: Hashable, module: Module, replica: Replica | None = None) -> Norm:
        if key not in self._norms:
            norm = Norm(module.path, type(module.instance).__name__, settings=module.settings())
            if replica:
                norm.dtype, norm.shape = replica.dtype, replica.real
            self._norms[key], self._families[norm] = norm, module.family()
            self._paths.add(module.path)
        return self._norms[key]

    def _name_suspects(self, modules: list[Module]) -> None:
        """Modules that were not seen to normalise, though their siblings or names say they do."""
        families = set(self._families.values())
        suspects = [
            module
            for module in modules
            if module.path not in self._containers
            and (module.path in self._passed_over or module.path not in self._paths)
            and (module.family() in families or module.claims_to_normalise())
        ]
        for module in suspects:
            verdict, reason = self._passed_over.get(module.path, ("unjudged", _NEVER_CALLED))
            self._norm(module.path, module).add(verdict, reason)


class Rejected(SetupError):
    """The model raised on its inputs."""
