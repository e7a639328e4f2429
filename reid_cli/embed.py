"""`reid embed`."""

from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_cli.model_choice import ModelPath, Rev, load_model, parse_size
from reid_cli.options import Assignments
from reid_cli.workspace import workspace_params
from reid_core.errors import BadInput

READING_SETTINGS = [
    f"data.{name}"
    for name in (
        "layout",
        "manifest",
        "pattern",
        "skip_unreadable",
        "classes",
        "min_visibility",
        "frame_step",
    )
]


def embed(
    source: Annotated[str, Argument(help="A folder, zip or manifest of crops, labelled or not.")],
    out: Annotated[Path, Option(metavar="FILE", help="The Parquet file to make or update.")],
    model: ModelPath = None,
    rev: Rev = None,
    labels: Annotated[bool, Option(help="Take labels from folders, lists or names.")] = True,
    assignments: Assignments = None,
    pixels: Annotated[
        str | None,
        Option(help="What another toolkit's ONNX file takes: imagenet, 0-1 or 0-255."),
    ] = None,
    size: Annotated[
        str | None, Option(help="Its HEIGHTxWIDTH, if free; by default 256x128.")
    ] = None,
) -> None:
    """Turn crops into a gallery to search. Run again, it embeds only what is new."""
    from reid_core.config.data import DataSettings
    from reid_core.config.overrides import anchor_paths, apply_overrides, parse_overrides
    from reid_core.data.images import worker_count
    from reid_core.data.sources.location import check_source
    from reid_core.inference.embedding import embed_source
    from reid_core.machine import keep_freed_memory
    from reid_core.progress import say

    overrides = parse_overrides(assignments or [])
    for key in overrides.keys() - READING_SETTINGS:
        raise BadInput(f"{key} has no effect here. These do: {', '.join(READING_SETTINGS)}.")
    workspace, current = workspace_params()
    overrides = anchor_paths(overrides | {"data.source": source}, workspace)
    with chdir(workspace):
        params = apply_overrides(current, overrides)
        settings = DataSettings.parse(params["data"], "data")
        check_source(settings.source)
        whole = anchor_paths({"data.source": settings.source}, None)["data.source"]
    keep_freed_memory()
    loaded = load_model(model, rev, pixels=pixels, size=parse_size(size))
    if feeding := loaded.facts.feeding:
        say(
            "Feeding it RGB crops of {}x{}, with {pixels} pixels. If its toolkit does otherwise, "
            "say so with --pixels or --size.".format(*feeding["size"], **feeding)
        )
    settings = settings.model_copy(update={"source": whole})
    done = embed_source(loaded, settings, out, labels, worker_count(params["runtime"]["workers"]))
    changes = f"{done.embedded:,} embedded now, {done.dropped:,} dropped"
    print(f"{out} holds {done.crops:,} crops: {changes}.")
