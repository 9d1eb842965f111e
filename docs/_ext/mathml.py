"""Maths as MathML, which browsers draw with no script and no network."""

import re

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

_FACTOR_OF_A_FUNCTION = re.compile(
    r"(</(?:mi|mn|msub|msup)>|\)</mo>)(?=\s*<mi[^>]*>\w+</mi>\s*<mo>&ApplyFunction;)"
)


def convert(tex: str, *, as_block: bool) -> str:
    # Browsers space these as operators, where TeX sets them close: |x| and 1/s.
    close = r'<mo stretchy="false" lspace="0" rspace="0">\1</mo>'
    mathml = re.sub(r"<mo[^>]*>([|/])</mo>", close, tex2mathml(tex.strip(), as_block))
    # And they run a factor into the name of a function, where TeX leaves a thin space: a SiLU(g).
    return _FACTOR_OF_A_FUNCTION.sub(r'\1<mspace width="0.167em"></mspace>', mathml)


def inline(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(convert(node.astext(), as_block=False))
    raise nodes.SkipNode


def block(writer: HTML5Translator, node: nodes.math_block) -> None:
    # Formulae that stand side by side are set apart, so that a narrow screen can stack them.
    formulae = (convert(tex, as_block=True) for tex in node.astext().split(r"\qquad"))
    writer.body.append(f'<div class="math">{"".join(formulae)}</div>')
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (inline, None), (block, None))
