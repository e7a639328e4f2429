"""The `reid` command's entry point."""

import typer

from reid_cli.score import score
from reid_cli.use import use
from reid_core.errors import exit_on_bad_input

app = typer.Typer(
    help="Person re-identification: choose a recipe for `dvc repro`, and score embeddings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(use)
app.command()(score)


def main() -> None:
    with exit_on_bad_input():
        app()
