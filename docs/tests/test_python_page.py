import doctest
import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["python.md", "tensors.md", "models.md"])
def test_the_examples_on_a_page(page):
    text = (Path(__file__).parents[1] / page).read_text(encoding="utf-8")
    examples = "\n".join(re.findall(r"^```pycon\n(.*?)^```", text, re.M | re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, page, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 5) == (0, True)
