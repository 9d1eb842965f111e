import functools

import pytest

import normspec_reference
from normspec_adapters import Adapter, Conventions, SetupError
from normspec_adapters.kernels import read_kernel
from normspec_adapters.operators import SIGNATURES


def rms_norm(x, weight, *, eps):
    return x


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_reference_has_every_feature(name):
    kernel = read_kernel(name, getattr(normspec_reference, name))
    assert kernel.keywords == set(SIGNATURES[name].keywords)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (rms_norm, {"eps"}),
        (lambda a, b, eps, axes: a, {"eps", "axes"}),
        (lambda *arrays, eps, mask=None, block=64: 0, {"eps", "mask"}),
        (functools.partial(lambda x, w, *, eps, block: x, block=64), {"eps"}),
        (functools.wraps(rms_norm)(lambda *args, **kwargs: 0), {"eps"}),
    ],
)
def test_a_keyword_left_out_is_a_feature_left_out(function, keywords):
    assert read_kernel("rms_norm", function).keywords == keywords


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, weight, **kwargs: x, r"\*\*kwargs"),
        (lambda x, weight: x, "'eps'"),
        (lambda x, weight, *, epsilon: x, "epsilon"),
        (lambda x, *, eps: x, "too many positional"),
        (lambda x, weight, offset, *, eps: x, "'offset'"),
        (3, "cannot be read"),
    ],
)
def test_a_wrong_signature_is_told_what_to_write(function, cause):
    with pytest.raises(SetupError, match=cause) as error:
        read_kernel("rms_norm", function)
    assert "def rms_norm(x, weight, *, axes, eps, mask=None)" in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"functions": []}, "has no functions"),
        ({"functions": {"rmsnorm": rms_norm}}, "Did you mean `rms_norm`"),
        ({"dtypes": ["half"]}, "Choose from: float16, bfloat16"),
        ({"conventions": {"momentun": "old"}}, "Did you mean `momentum`"),
        ({"conventions": {"momentum": "0.9"}}, "Choose from: new, old"),
    ],
)
def test_an_adapter_is_checked_when_it_is_made(options, message):
    with pytest.raises(SetupError, match=message):
        Adapter(**{"name": "mine", "functions": [rms_norm]} | options)


def test_conventions_may_be_spelt_loosely():
    declared = Conventions().declare({"Running-Var": " BIASED", "weight": "one_plus"})
    assert declared == Conventions(running_var="biased", weight="one-plus")


def test_an_adapter_spells_out_every_convention():
    adapter = Adapter(name="mine", functions=[rms_norm], conventions={"momentum": "old"})
    assert adapter.conventions == Conventions(momentum="old").as_dict()
