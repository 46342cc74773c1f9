"""Rewriting the generated parts of a page."""

import re


def replace_section(page, name, content):
    """Replace what stands between ``<!-- name -->`` and ``<!-- /name -->``."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    text, found = pattern.subn(
        lambda m: f"{m[1]}{content}\n{m[2]}", page.read_text(encoding="utf-8")
    )
    if found != 1:
        raise ValueError(f"{page} should have one section called {name}")
    page.write_text(text, encoding="utf-8")
