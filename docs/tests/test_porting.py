"""Each script of the porting page is run, and gives what its source layer gives."""

from itertools import permutations

import numpy as np
import pytest
from porting.defaults import measured
from porting.frameworks import CHANNELS, FRAMEWORKS, OPERATORS, STATISTICS
from porting.measure import measure
from porting.scripts import script


@pytest.fixture(autouse=True)
def keras_on_jax(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")


def run(lines, names):
    exec("\n".join(lines), names)
    return names


def ported(op, source, target, training=False):
    """The script's variables after it has run on a source layer with random arrays."""
    setup, port = script(op, source, target)
    names, roles = run(setup, {}), measured().defaults[source][op].roles
    rng = np.random.default_rng(1)
    arrays = {role: rng.uniform(0.5, 2, CHANNELS).astype("float32") for role in roles}
    # Running statistics at the scale of x, so that ε shows in inference too.
    arrays |= {role: arrays[role] * 1e-5 for role in STATISTICS if role in roles}
    run(FRAMEWORKS[source](op, "source").write(roles), names := names | arrays)
    names = {name: value for name, value in names.items() if name not in roles}
    return run(port, names | {"training": training})


def statistics(names, framework, variable):
    run(FRAMEWORKS[framework]("batch_norm", variable).read([*STATISTICS]), names)
    return names["mean"], names["var"]


# One test runs them all, so that only one worker pays for the imports and the compiling.
@pytest.mark.slow
def test_every_port_matches_its_source():
    for source, target in permutations(FRAMEWORKS, 2):
        for op in OPERATORS:
            names = ported(op, source, target)
            assert names["y"].std() > 0.1, (op, source, target)

        names = ported("batch_norm", source, target, training=True)
        old_var, n = names["var"], names["x"].size // CHANNELS
        mean, var = statistics(names, source, "source")
        new_mean, new_var = statistics(names, target, "target")
        np.testing.assert_allclose(new_mean, mean, rtol=1e-4, atol=1e-9)
        was, now = (measured().defaults[name]["batch_norm"].running for name in (source, target))
        kept = old_var * (1 - was.batch_share)
        factor = (n / (n - 1)) ** (now.unbiased - was.unbiased)
        np.testing.assert_allclose(new_var - kept, (var - kept) * factor, rtol=1e-3)

    # Early in training, Equinox's stored statistics are not those that it infers with.
    setup, port = script("batch_norm", "equinox", "torch")
    steps = FRAMEWORKS["equinox"]("batch_norm", "source").call("jnp.array(x + 1)") * 3
    names = run([*setup, "training = True", *steps, "training = False", *port], {})
    assert names["mean"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("op", "change"),
    [
        ("rms_norm", {"eps": {"float32": 1e-6}}),
        ("batch_norm", {"eps": {"float32": 1e-6}}),
        ("group_norm", {"interleaved": False}),
    ],
)
def test_a_script_fails_on_a_wrong_default(monkeypatch, op, change):
    for name, value in change.items():
        monkeypatch.setattr(measured().defaults["mlx"][op], name, value)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        ported(op, "mlx", "torch")


@pytest.mark.parametrize("name", ["torch", "mlx"])
def test_the_stored_defaults_are_measured_again(name):
    found = {op: measure(FRAMEWORKS[name](op, "layer")) for op in OPERATORS}
    assert found == measured().defaults[name]


def test_the_default_eps_of_pytorchs_rms_norm_follows_the_dtype():
    # Its documentation gives the machine epsilon of the dtype in which it computes.
    documented = {dtype: np.finfo(dtype).eps for dtype in ("float32", "float64")}
    assert measured().defaults["torch"]["rms_norm"].eps == pytest.approx(documented, 1e-4, 0)
