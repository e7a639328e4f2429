"""Filling a page's template. Everything is escaped, and every picture is inside the page."""

import base64
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from reid_core.storage.outputs import check_output, saving

# Every page has this in its head, from base.html.
SIGNATURE = b"""script-src 'unsafe-inline'">\n<link rel="icon" href="data:,">\n<title>"""


def render(package: str, template: str, **contents: object) -> str:
    """Fill one of a package's templates, which may use the shared ones."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("reid_core.html")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["thousands"] = "{:,}".format
    return templates.get_template(template).render(contents)


def check_page_output(file: Path) -> None:
    """Refuse a place at which a page may not be written."""
    check_output(file, "a page that reid wrote", _is_our_page)


def save_page(file: Path, page: str) -> None:
    check_page_output(file)
    with saving(file) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _is_our_page(file: Path) -> bool:
    with file.open("rb") as stream:
        return SIGNATURE in stream.read(1024)
