"""The examples in the specification are executed, and its earlier versions are kept."""

import doctest
import hashlib
import re
from pathlib import Path

import pytest

SPEC = Path(__file__).parents[2] / "spec"
EXAMPLE = re.compile(r"^```pycon\n(.*?)^```$", re.DOTALL | re.MULTILINE)
CHAPTERS = {path.name: path.read_text(encoding="utf-8") for path in sorted(SPEC.glob("*.md"))}


@pytest.mark.parametrize("name", [name for name, text in CHAPTERS.items() if ">>>" in text])
def test_examples_give_what_they_show(name):
    text = CHAPTERS[name]
    # One session a chapter, so that a later example can use the names of an earlier one.
    session = "\n".join(EXAMPLE.findall(text))
    test = doctest.DocTestParser().get_doctest(session, {}, name, name, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert failed == 0
    assert attempted == text.count(">>> "), "an example stands outside a pycon block"


def test_every_clause_that_is_named_exists():
    text = "\n".join(CHAPTERS.values())
    defined = set(re.findall(r"^:::\{clause\} (\S+)$", text, re.MULTILINE))
    areas = "|".join({clause.split(".")[0] for clause in defined})
    named = set(re.findall(rf"(?:`|\(#)((?:{areas})\.[a-z-]+)[`)]", text))
    assert named
    assert named <= defined


def test_version_1_0_is_as_it_was_released():
    files = b"".join(path.name.encode() + path.read_bytes() for path in sorted(SPEC.glob("1.0/*")))
    released = "1944e1f8cccb0d70c32974e83766e98767d5e165dbe36e016e8e8e9b59165d7d"
    assert hashlib.sha256(files).hexdigest() == released
