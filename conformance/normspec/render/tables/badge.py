"""One report as a small, self-contained SVG badge."""

from html import escape

from normspec.render.tables.runs import limits
from normspec.render.tables.verdicts import broken_musts, must_rank, verdict
from normspec.results.gaps import gaps
from normspec.results.report import Report
from normspec.text import printable
from normspec_adapters.devices import INTERPRETED, is_interpreted

# Each holds white text at a contrast of 4.5 or more.
GREEN, BLUE, RED, GREY = "#1a7f37", "#0969da", "#cf222e", "#6e7781"


def as_svg(report: Report) -> str:
    """The spec's version on the left, and the verdict on its MUST clauses on the right."""
    label = f"normspec {printable(report.spec_version, 20)}"
    message, colour = _message(report)
    left, right = (6.5 * len(text) + 14 for text in (label, message))
    title = escape(f"{printable(report.backend.name, 80)}, {label}: {message}")

    def half(text: str, x: float, width: float, fill: str) -> str:
        # textLength makes the text fit, whichever font the reader has.
        return (
            f'<rect x="{x:g}" width="{width:g}" height="20" fill="{fill}"/>'
            f'<text x="{x + 7:g}" y="14" textLength="{width - 14:g}">{escape(text)}</text>'
        )

    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right:g}" height="20" role="img">'
        f"<title>{title}</title>"
        f'<clipPath id="corners"><rect width="{left + right:g}" height="20" rx="3"/></clipPath>'
        '<g clip-path="url(#corners)" fill="#fff" font-size="11" '
        'font-family="Verdana,DejaVu Sans,sans-serif">'
        f"{half(label, 0, left, '#424a53')}{half(message, left, right, colour)}</g></svg>\n"
    )


def _message(report: Report) -> tuple[str, str]:
    musts = [result for result in report.results if result.level == "MUST"]
    words = [*[INTERPRETED] * is_interpreted(report.backend.arrays), *limits(report)]
    cut = f" ({', '.join(words)})" if words else ""
    if count := broken_musts(musts):
        worst = f", worst: {rank}" if (rank := must_rank(musts)) else ""
        return f"{count} MUST failed{worst}{cut}", RED
    if not any(result.status == "pass" for result in musts):
        return f"no MUST judged{cut}", GREY
    if gaps(report):
        return f"too little judged{cut}", GREY
    if verdict(musts).text == "partial":
        return f"partial support, no MUST failed{cut}", GREY if cut else BLUE
    return (f"no MUST failed{cut}", GREY) if cut else ("every MUST passed", GREEN)
