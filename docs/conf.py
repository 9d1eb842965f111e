"""The site. Build it with: sphinx-build -W docs docs/_build/html"""

import sys
from importlib.metadata import version as installed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "normspec"
author = "the normspec maintainers"
release = installed("normspec")

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "clause_directive",
    "generated_pages",
    "mathml",
    "single_page",
]
source_suffix = {".md": "markdown"}
exclude_patterns = ["_build", "examples/*", "findings/*", "tests/*"]

myst_enable_extensions = ["colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_attr_annotations = False
default_role = "literal"

# Copy a session's commands, without its prompts and its output.
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "furo"
html_title = "normspec"
html_static_path = ["_static"]
html_css_files = [
    f"{name}.css" for name in ("clauses", "pictures", "ports", "scrolling", "site", "results")
]
html_js_files = ["ports.js", "results.js"]
html_math_renderer = "mathml"
html_copy_source = False
html_show_copyright = False
html_theme_options = {"top_of_page_buttons": []}
