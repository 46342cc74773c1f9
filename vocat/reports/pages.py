"""HTML pages that need no network: no scripts, and equations drawn as pictures."""

import copy
import io
import re
import threading
from functools import cache
from html import escape
from typing import Any

import jinja2
lazy from matplotlib import mathtext, rc_context
lazy from matplotlib.font_manager import FontProperties
lazy from nbconvert import HTMLExporter
lazy from nbformat.v4 import new_raw_cell
lazy from pygments.formatters import HtmlFormatter

from vocat.views.widget import address

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("vocat.reports"), autoescape=True)
_MATH = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$", re.DOTALL)
_LINK = re.compile(r"\[([^]]+)\]\(\w+\.ipynb\)")
# nbconvert escapes raw HTML, so these markers stand in for it until the page is made.
_FOLD = {"VOCAT-FOLD-START": "<details><summary>Solution</summary>", "VOCAT-FOLD-END": "</details>"}
_matplotlib = threading.Lock()


def page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def notebook_page(notebook: Any, title: str, subtitle: str) -> str:
    shown, cells = copy.deepcopy(notebook), []
    for cell in shown.cells:
        if cell.cell_type == "markdown":
            cell.source = _MATH.sub(
                lambda found: _equation(found[1] or found[2], bool(found[1])), cell.source
            )
            # A report holds only the chapters that ran.
            cell.source = _LINK.sub(r"\1", cell.source)
        folded = "solution" in cell.metadata.get("tags", [])
        cell.metadata.pop("jupyter", None)
        before, after = map(new_raw_cell, _FOLD)
        cells += [before, cell, after] if folded else [cell]
    shown.cells = cells
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(shown)
    for marker, html in _FOLD.items():
        body = body.replace(marker, html)
    style = HtmlFormatter(nobackground=True).get_style_defs(".highlight")
    return page("page.html", title=title, subtitle=subtitle, body=body, code_style=style)


@cache
def _equation(latex: str, on_its_own: bool) -> str:
    latex, picture = " ".join(latex.split()), io.BytesIO()
    # mathtext has one style, so choose the forms that suit a line of text or a line of their own.
    drawn = latex.replace(r"\frac", r"\dfrac") if on_its_own else latex.replace(r"\sum", r"\Sigma")
    drawn = re.sub(r"\\sum_(\w|\{.*?\})", r"\\,\g<0>\\,", drawn)
    with _matplotlib, rc_context({"text.parse_math": True, "savefig.transparent": True}):
        font = FontProperties(size=14.5 if on_its_own else 13, math_fontfamily="cm")
        depth = mathtext.math_to_image(f"${drawn}$", picture, font, format="svg")
    source, alt = address(picture.getvalue(), "svg+xml"), escape(latex).replace("|", "&#124;")
    image = f'<img src="{source}" alt="{alt}" style="vertical-align:-{depth:.1f}pt">'
    return f'<span class="equation">{image}</span>' if on_its_own else image
