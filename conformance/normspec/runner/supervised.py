"""One worker process, seen from outside: starting it, waiting for it, and seeing how it ended."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from threading import Event
from typing import Any

from normspec.cases.case import Case
from normspec.results.records import Settings
from normspec.runner.call_log import CallLog
from normspec.runner.console import STOP
from normspec.runner.deaths import Death, death_of, oom_kills
from normspec.runner.isolated import Answer, Request, Target, serve
from normspec.runner.lifetime import kill_descendants, sheltered
from normspec.runner.patience import Patience, Vigil
from normspec.runner.watched import Poisoned, Ruling
from normspec_adapters import SetupError


class Died(Exception):
    """The process is gone."""

    def __init__(self, death: Death) -> None:
        super().__init__(death.message)
        self.death = death


@dataclass
class Order:
    """What a worker's processes have in common."""

    target: Target
    settings: Settings
    log: CallLog
    patience: Patience
    closed: Event = field(default_factory=Event)


class WorkerProcess:
    """A process that starts when it is first needed, and again after it has died.

    A bare process rather than a pool: which case died, and how, must be known exactly.
    """

    def __init__(
        self,
        context: Any,
        order: Order,
        environment: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._context, self._order, self._environment = context, order, environment
        self._process: Any = None
        self._last_words, self._oom_kills = b"", 0

    def call(self, request: Request, rule: Callable[[Case], Ruling] = lambda _: None) -> Answer:
        """Raises Died if the backend takes the process down, or SetupError if loading it does."""
        self._check_stop()
        self._oom_kills = oom_kills()
        try:
            if self._process is None:
                self._start()
            self._last_words = b""
            self._pipe.send(request)
            while isinstance(reply := self._receive(), Case):
                self._pipe.send(rule(reply))
        except (EOFError, ConnectionError):
            self._check_stop()
            if self._process is None:
                raise SetupError(f"No process could be started for {self._name}.") from None
            self._process.join(5)
            raise self._died(self.death(self._process.exitcode)) from None
        except BaseException:
            self.discard()  # It is in the middle of the request.
            raise
        if isinstance(reply, Answer):
            return reply
        if isinstance(reply, Poisoned):
            raise self._died(self.death(reply))
        self.discard()
        raise reply

    def death(self, end: int | Poisoned | None) -> Death:
        """The meaning of an exit status, of this process or a fork, during the last request."""
        if isinstance(end, Poisoned):
            return Death("lasting", str(end))
        self._listen()
        return death_of(end, self._last_words, system_killed=oom_kills() > self._oom_kills)

    def discard(self) -> None:
        """End the process, and all that it started."""
        process, self._process = self._process, None
        if process is not None:
            if process.is_alive():
                kill_descendants(process.pid)
                process.kill()
            process.join()
            self._pipe.close()
            self._errors.close()
            self._order.log.end()

    @property
    def _name(self) -> str:
        return self._order.target.name

    def _start(self) -> None:
        order = self._order
        self._pipe, pipe = self._context.Pipe()
        self._errors, errors = self._context.Pipe(duplex=False)
        arguments = (pipe, errors, order.log, order.target, order.settings)
        process = self._context.Process(target=serve, args=arguments)
        with pipe, errors, sheltered(), self._environment():
            process.start()
        self._process = process

    def _receive(self) -> Any:
        log, vigil = self._order.log, None
        ends = [self._pipe, self._process.sentinel]
        while True:
            ready = wait([*ends, self._errors], 0.05)
            self._check_stop()
            if self._pipe in ready:
                return self._pipe.recv()
            if self._process.sentinel in ready or not self._listen():
                # It may have answered, and then ended, since the wait.
                if self._pipe.poll():
                    return self._pipe.recv()
                raise EOFError
            if vigil is None or vigil.number != log.running:
                vigil = Vigil(log, self._name, self._order.patience)
            elif vigil.number and vigil.is_hung():
                message = f"hung: no answer after {vigil.waited:.1f} s; see --timeout"
                raise self._died(Death("hang", message))

    def _listen(self) -> bool:
        """Keep the end of what has been written to stderr. False if the process has gone."""
        if sys.platform == "win32" or not self._errors.poll():
            return True
        words = os.read(self._errors.fileno(), 2**20)
        self._last_words = (self._last_words + words)[-300:]
        return bool(words)

    def _check_stop(self) -> None:
        if STOP.is_set() or self._order.closed.is_set():
            raise InterruptedError

    def _died(self, death: Death) -> Exception:
        pid = self._process.pid
        self.discard()
        calls = [
            call.case for call, _ in self._order.log.recent() if call.case and call.owner == pid
        ]
        if not calls:
            return SetupError(f"{self._name} {death.message} while it was loaded.")
        return Died(death._replace(calls=calls))
