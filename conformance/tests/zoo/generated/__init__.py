"""Faulty kernels drawn at random, so that the suite cannot be tuned to them.

Each has one kind of fault on one code path of one function, and is right everywhere else. Its
witness is a valid call on which it clearly breaks a MUST; a draw without one is discarded.
Seeds below 100 are for development. Those from 1000 are held out for reporting.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from zoo.generated.judge import Reference
from zoo.generated.kinds import FUNCTIONS, KINDS, Fault
from zoo.generated.paths import draw_path, takes
from zoo.generated.witness import Witness, dtypes, find_witness
from zoo.kernel import public

__all__ = ["FUNCTIONS", "KINDS", "Generated", "draw", "generate"]


def faulty_function(name, fault, path):
    norm, conditions = fault.norm(), (*fault.needs, *path)
    return public(name, lambda call: norm(call) if takes(conditions, call) else Reference(call))


@dataclass(frozen=True)
class Generated:
    function: str
    fault: Fault
    path: tuple
    """The conditions under which the faulty code runs."""
    witness: Witness

    @property
    def operator(self):
        return self.function.removesuffix("_backward")

    @property
    def kind(self):
        return self.fault.kind.name

    @property
    def dtypes(self):
        """The dtypes of x that reach the fault, with the witness's first."""
        reaching = dtypes(self.witness.conditions)
        return sorted(reaching, key=lambda dtype: dtype != self.witness.dtype)

    @property
    def conventions(self):
        return {}

    def mended(self):
        """The same functions without the fault."""
        return {name: public(name, Reference) for name in (self.operator, self.function)}

    def functions(self):
        """The public functions, with no state from earlier calls."""
        faulty = faulty_function(self.function, self.fault, self.path)
        return self.mended() | {self.function: faulty}

    def __str__(self):
        return f"{self.function}: {self.fault} when {' and '.join(map(str, self.path))}"


def draw(seed, index):
    """The kernel at one index. Functions and lengths of path take turns."""
    rng = np.random.default_rng([seed, index])
    name, length = FUNCTIONS[index % len(FUNCTIONS)], 1 + index % 3
    operator = name.removesuffix("_backward")
    kinds = [kind for kind in KINDS if name in kind.functions]
    # A kind that few functions can have gets a larger share of those.
    shares = np.array([len(kind.functions) ** -0.5 for kind in kinds])
    while True:
        kind = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
        # A kind gets several paths, or those that are hard to witness would be rare.
        for _ in range(8):
            fault = kind.draw(rng)
            path = draw_path(rng, operator, name != operator, length, fault.needs)
            make_function = partial(faulty_function, name, fault, path)
            if witness := find_witness(rng, name, fault, path, make_function):
                return Generated(name, fault, path, witness)


def generate(seed, number):
    return [draw(seed, index) for index in range(number)]
