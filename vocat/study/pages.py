"""HTML pages that need no network: no scripts, and equations drawn as pictures."""

import copy
import io
import re
import threading
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2

from vocat.runtime.archive import replacing
from vocat.views.widget import address

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("vocat.study"), autoescape=True)
_MATH = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$", re.DOTALL)
_LINK = re.compile(r"\[([^]]+)\]\(\w+\.ipynb\)")
_matplotlib = threading.Lock()


def page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )


def notebook_page(notebook: Any, title: str, subtitle: str) -> str:
    from nbconvert import HTMLExporter
    from nbformat.v4 import new_raw_cell
    from pygments.formatters import HtmlFormatter

    shown, cells = copy.deepcopy(notebook), []
    for cell in shown.cells:
        if cell.cell_type == "markdown":
            cell.source = _MATH.sub(
                lambda found: _equation(found[1] or found[2], bool(found[1])), cell.source
            )
            cell.source = _LINK.sub(
                r"\1", cell.source
            )  # A report holds only the chapters that ran.
        folded = "solution" in cell.metadata.get("tags", [])
        cell.metadata.pop("jupyter", None)
        before, after = (
            new_raw_cell(text) for text in ("<details><summary>Solution</summary>", "</details>")
        )
        cells += [before, cell, after] if folded else [cell]
    shown.cells = cells
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(shown)
    style = HtmlFormatter(nobackground=True).get_style_defs(".highlight")
    return page("page.html", title=title, subtitle=subtitle, body=body, code_style=style)


@cache
def _equation(latex: str, on_its_own: bool) -> str:
    from matplotlib import mathtext, rc_context
    from matplotlib.font_manager import FontProperties

    latex, picture = " ".join(latex.split()), io.BytesIO()
    with _matplotlib, rc_context({"text.parse_math": True, "savefig.transparent": True}):
        font = FontProperties(size=14.5 if on_its_own else 13, math_fontfamily="cm")
        depth = mathtext.math_to_image(f"${latex}$", picture, font, format="svg")
    source, alt = address(picture.getvalue(), "svg+xml"), escape(latex).replace("|", "&#124;")
    image = f'<img src="{source}" alt="{alt}" style="vertical-align:-{depth:.1f}pt">'
    return f'<span class="equation">{image}</span>' if on_its_own else image
