"""A kernel that takes `out_dtype` for something else, or lacks it."""

import re

from normspec.cases.case import Case
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.results.records import Cause
from normspec_reference.store import EIGHT_BITS

_IS_A_NAME = (
    '`out_dtype` is a string, such as "float8_e4m3fn", and no dtype of a library: '
    "write getattr(torch, out_dtype) or np.dtype(out_dtype)"
)


def mistaken_name(experiment: Experiment, case: Case) -> Diagnosis | None:
    """Given `out_dtype`, it raises an error that speaks of a string."""

    def explains(it: Experiment, case: Case) -> bool:
        problem = it.problem(case)
        if not problem or not problem.is_exception or "out_dtype" not in case.keywords:
            return False
        return re.search(r"\bstr(ing)?\b", problem.message) is not None

    cause = Cause("dtype-name", _IS_A_NAME)
    return Diagnosis(cause, explains, "fused.dtype") if explains(experiment, case) else None


def uncast(case: Case, message: str) -> str:
    """The cause of a problem with an output's dtype, and what to write if that is known."""
    text = "an output is not cast to its dtype"
    got = re.match(r"y has dtype (\w+)", message)
    if got and "out_dtype" in case.keywords:
        return f"{text}. {_IS_A_NAME}" if got[1] == case.dtype else text
    if got and got[1] in EIGHT_BITS:
        return (
            f"y is {got[1]} unasked: take the keyword `out_dtype`, with no default, and raise "
            f'normspec.Unsupported unless it is "{got[1]}"'
        )
    return text
