"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON value.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting, like data.seed=1."),
]
Html = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write a page.")]
Source = Annotated[str | None, Option(help="A folder, zip, manifest or s3:// address.")]
