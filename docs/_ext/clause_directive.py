"""The `clause` directive. A clause's id is its anchor, and a link to it from any page."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import citing
from docutils import nodes
from docutils.parsers.rst import directives
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.domains import Domain, ObjType
from sphinx.util.docutils import SphinxDirective

from normspec.spec import clauses


def label(id: str, page: str) -> str:
    """What a link from this page calls a clause: in spec/1.0/, that version's own."""
    return "/".join([*page.split("/")[1:-1], id])


class ClauseDirective(SphinxDirective):
    required_arguments = 1
    has_content = True
    option_spec: ClassVar[dict[str, Callable[[str], Any]]] = {
        "level": directives.unchanged_required,
        "title": directives.unchanged_required,
    }

    def run(self) -> list[nodes.Node]:
        (id,) = self.arguments
        if id not in clauses():
            raise self.error(f"The suite cannot read the clause {id}: check its form.")
        level = self.options["level"]
        title, _ = self.parse_inline(self.options["title"])
        version = citing.version_of(self.env.docname)
        address = "../" * self.env.docname.count("/") + f"{citing.permanent_page(version)}#{id}"
        hint = f"Permanent link to this clause in version {version}"
        head = nodes.paragraph(classes=["clause-head"])
        head += [
            nodes.inline(text=level, classes=["level", level.lower()]),
            nodes.Text(" "),
            nodes.strong("", "", *title),
            nodes.Text(" "),
            nodes.reference(text=id, refuri=address, classes=["permalink"], reftitle=hint),
        ]
        labels = self.env.domains.standard_domain
        labels.note_hyperlink_target(label(id, self.env.docname), self.env.docname, id, title=id)
        body = self.parse_content_to_nodes()
        return [nodes.container("", head, *body, ids=[id], classes=["clause", level.lower()])]


class ClauseDomain(Domain):
    """Gives the clauses to the search, at the priority that puts each above its mentions."""

    name, label = "spec", "Specification"
    object_types: ClassVar[dict[str, ObjType]] = {"clause": ObjType("clause")}

    def get_objects(self) -> Iterator[tuple[str, str, str, str, str, int]]:
        for id in clauses():
            page, anchor = self.env.domains.standard_domain.anonlabels[id]
            yield id, id, "clause", page, anchor, 0

    def resolve_any_xref(self, *arguments: Any) -> list[Any]:
        return []  # Links go by the labels.


def link_mentions(app: Sphinx, doctree: nodes.document) -> None:
    """Make a link of every clause id that is written as code."""
    for code in list(doctree.findall(nodes.literal)):
        linked = isinstance(code.parent, nodes.reference | nodes.inline | nodes.title)
        if code.astext() in clauses() and not linked:
            target = label(code.astext(), app.env.docname)
            link = addnodes.pending_xref(
                "", code.deepcopy(), refdomain=None, reftype="myst", reftarget=target
            )
            link.update_all_atts({"refexplicit": True, "refdoc": app.env.docname})
            link[0] = nodes.inline("", "", link[0])
            code.replace_self(link)


def setup(app: Sphinx) -> None:
    app.add_directive("clause", ClauseDirective)
    app.add_domain(ClauseDomain)
    app.connect("doctree-read", link_mentions)
