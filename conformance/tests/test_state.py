"""A layer that keeps more than its running statistics gets that back at each step."""

import subprocess
import sys

import pytest

import normspec
from normspec.render.scripts.script import write_script
from normspec.runner.rerun import Recorder, read_case, rerun
from normspec_adapters.targets import load_target

COUNTING = """
import normspec_reference

def batch_norm(x, weight, bias, mean, var, *, training, momentum, eps, state=None):
    steps = state or 0
    used = var if training or not steps else var / (1 - {} * (1 - momentum) ** steps)
    options = dict(channel_axis=1, training=training, momentum=momentum, eps=eps)
    y, mean, new = normspec_reference.batch_norm(x, weight, bias, mean, used, **options)
    var = new if training else var
    return dict(y=y, running_mean=mean, running_var=var, state=steps + training)
"""


@pytest.mark.parametrize("corrects", [False, True])
def test_a_count_of_steps_fails_only_if_it_is_used(corrects, tmp_path):
    (path := tmp_path / "counting.py").write_text(COUNTING.format(corrects))
    report = normspec.check(path, dtypes=["float32"], clauses=["running"], profile="quick")
    assert report.backend.hints == []
    assert {r.clause for r in report.results if r.failed} == (
        {"running.steps"} if corrects else set()
    )


def test_a_script_hands_the_state_on(tmp_path):
    (path := tmp_path / "counting.py").write_text(COUNTING.format(True))
    check, case = read_case("running.steps/op=batch_norm/dtype=float32/shape=2,4,8")
    outcome, _ = rerun(session := Recorder(load_target(path)), check, case)
    script = write_script(session, str(path), check, outcome)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "AssertionError: y: got" in done.stderr
