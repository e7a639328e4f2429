"""`reid serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from reid_cli.model_choice import ModelPath, Pixels, Rev, Size, load_model
from reid_core.progress import say


def serve(
    gallery: Annotated[
        Path, Option(metavar="FILE", help="A live gallery, which is made if missing; or Parquet.")
    ],
    start_from: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="A Parquet gallery that fills a new live one."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8470,
    model: ModelPath = None,
    rev: Rev = None,
    pixels: Pixels = None,
    size: Size = None,
) -> None:
    """Search, add and remove people over HTTP and in a browser, on this machine only."""
    from reid_core.api import Gallery
    from reid_server import running

    token = running.choose_token()
    with running.listen(port) as listener:
        is_new = not gallery.exists() and (start_from or gallery.suffix.lower() != ".parquet")
        fed_like = start_from if is_new else gallery
        loaded = load_model(model, rev, pixels=pixels, size=size, fed_like=fed_like)
        if is_new:
            Gallery.create(gallery, loaded, start_from=start_from).close()
            say(f"Made the live gallery {gallery}.")
        elif start_from:
            say(f"{gallery} exists already, so nothing is taken from {start_from}.")
        with Gallery(gallery, loaded) as opened:
            running.serve(opened, loaded, listener, token)
