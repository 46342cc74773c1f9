"""HTML pages that need no network. Equations are drawn as pictures."""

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

from vocat.reports import homework
from vocat.views.widget import PAGE_TYPE, RUN_ME, address

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("vocat.reports"), autoescape=True)
_MATH = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$", re.DOTALL)
_LINK = re.compile(r"\[([^]]+)\]\(\w+\.ipynb\)")
_HEADING = re.compile(r'<h2 id="([^"]+)">(.*?)<a class="anchor-link"')
_TURN = re.compile(r'<nav class="turn">.*?</nav>', re.DOTALL)
_STILL = '<p class="caption"><i>A still picture of a widget. Open the notebook to use it.</i></p>'
_matplotlib = threading.Lock()

type Link = tuple[str, str]  # A page's name, and its title.


def page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def notebook_page(notebook: Any, title: str, subtitle: str) -> str:
    shown, cells, inserts = copy.deepcopy(notebook), [], dict[str, str]()

    def html(markup: str) -> Any:
        """nbconvert would escape or rewrite it, so a marker stands in until the page is made."""
        inserts[marker := f"VOCAT-INSERT-{len(inserts)}-HERE"] = markup
        return new_raw_cell(marker)

    for cell in shown.cells:
        cell.metadata.pop("jupyter", None)
        if cell.cell_type == "markdown":
            cell.source = _MATH.sub(
                lambda found: _equation(found[1] or found[2], bool(found[1])), cell.source
            )
            # A report holds only the chapters that ran.
            cell.source = _LINK.sub(r"\1", cell.source)
        last = cell.outputs[-1].get("data", {}) if cell.get("outputs") else {}
        if role := homework.role(cell):
            fold = "Solution" if role == "exercise" else "Explanation"
            opening = html(f"<details><summary>{fold}</summary>")
            if role != "check":
                cells += [opening, homework.for_page(cell), html("</details>")]
        elif PAGE_TYPE in last:
            cell.outputs.pop()
            cells += [cell, html(last[PAGE_TYPE]["html"])]
        elif last.get("text/plain", "").endswith(RUN_ME):
            cells += [cell, html(_STILL)]
        elif heading := _set_up(cell):
            cells += [html(f"<details><summary>{heading}</summary>"), cell, html("</details>")]
        else:
            cells.append(cell)
    shown.cells = cells
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(shown)
    contents = _HEADING.findall(body)
    body = re.sub(r"VOCAT-INSERT-\d+-HERE", lambda found: inserts.get(found[0], found[0]), body)
    styles = [
        HtmlFormatter(style=style, nobackground=True).get_style_defs(".highlight")
        for style in ("default", "github-dark")
    ]
    values = {"title": title, "subtitle": subtitle, "contents": contents, "code_styles": styles}
    return page("chapter.html", body=body, **values)


def with_turns(html: str, before: Link | None, after: Link | None) -> str:
    """A chapter's page, with links to its neighbours in the report as it now stands."""
    turn = page("turn.html", before=before, after=after)
    return _TURN.sub(lambda _: turn, html)


def _set_up(cell: Any) -> str | None:
    """The heading to fold a cell under, if it only prepares the chapter."""
    if "parameters" in cell.metadata.get("tags", []):
        return "Default parameters"
    lines = filter(None, cell.source.splitlines())
    only_imports = all(line.startswith(("import ", "from ", " ", ")")) for line in lines)
    return "Imports" if cell.cell_type == "code" and only_imports else None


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
    image = f'<img class="math" src="{source}" alt="{alt}" style="vertical-align:-{depth:.1f}pt">'
    return f'<span class="equation">{image}</span>' if on_its_own else image
