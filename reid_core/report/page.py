"""Filling a page's template. Everything is escaped, and every picture is inside the page."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_core.storage.atomic import atomically, writing


def render(template: str, **contents: object) -> str:
    templates = Environment(
        loader=PackageLoader("reid_core.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["thousands"] = "{:,}".format
    return templates.get_template(template).render(contents)


def save_page(file: Path, page: str) -> None:
    with writing(file), atomically(file) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
