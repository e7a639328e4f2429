"""Markdown in which users' text stays text."""

import re
from collections.abc import Sequence


def plain_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def markdown_table(cells: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and all columns but the first are aligned right."""
    header, *rows = ([plain_text(cell) for cell in row] for row in cells)
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
