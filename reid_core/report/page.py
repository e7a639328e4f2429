"""Filling a page's template. Everything is escaped, and every picture is inside the page."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined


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
