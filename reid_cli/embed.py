"""`reid embed`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_cli.console import Assignments
from reid_cli.model_choice import ModelPath, Pixels, Rev, Size, load_model, model_place, parse_size
from reid_cli.workspace import find_workspace, workspace_params
from reid_core.errors import BadInput
from reid_core.inference.shards import SHARD_SIZE


def embed(
    source: Annotated[str, Argument(help="A folder, zip or manifest of crops, labelled or not.")],
    out: Annotated[str, Option(metavar="FILE", help="The Parquet file to make or update.")],
    model: ModelPath = None,
    rev: Rev = None,
    labels: Annotated[
        bool | None, Option(help="Take labels from folders, lists or names, as it does at first.")
    ] = None,
    assignments: Assignments = None,
    pixels: Pixels = None,
    size: Size = None,
    replace: Annotated[
        bool, Option("--replace", help="Forget the gallery's earlier source and settings.")
    ] = False,
    pool: Annotated[
        str | None,
        Option(metavar="NAME", help="Embed on this Prefect work pool, into the folder --out."),
    ] = None,
    shard_size: Annotated[int, Option(min=1, help="Crops for one worker at a time.")] = SHARD_SIZE,
) -> None:
    """Turn crops into a gallery to search. Run again, it embeds only what is new."""
    from reid_core.config.overrides import anchor_paths, apply_overrides, parse_overrides
    from reid_core.data.images import worker_count
    from reid_core.data.sources.location import absolute, check_source, is_s3
    from reid_core.inference.embedding import embed_source
    from reid_core.inference.galleries.files import check_parquet_output
    from reid_core.inference.reading import embed_request
    from reid_core.progress import say

    given = parse_overrides(assignments or [])
    settings = {key.removeprefix("data."): value for key, value in given.items()}
    workspace, current = workspace_params()
    params = apply_overrides(current, anchor_paths({"data.source": source}, workspace))
    request = embed_request(source, settings, labels, replace, params["data"])
    request.resolve(None)  # a fault in the settings shows before the model is loaded
    check_source(request.source)
    if pool:
        from flows.services import run_with_users_server

        options = {"pixels": pixels, "size": parse_size(size)}
        with model_place(model, rev) as place:
            parameters = {
                "source": absolute(source),
                "out": absolute(out),
                "model": str(place.absolute()),
                "pool": pool,
                "shard_size": shard_size,
                "overrides": given,
                "labels": labels,
                "replace": replace,
                "model_options": options | {"precision": params["extract"]["precision"]},
            }
            run_with_users_server(find_workspace(), "flows.embed", json.dumps(parameters))
        return
    if is_s3(out):
        raise BadInput("Only --pool writes to S3. Name a file here, and upload it afterwards.")
    check_parquet_output(file := Path(out))
    earlier = file if file.is_file() and file.stat().st_size else None
    loaded = load_model(model, rev, pixels=pixels, size=size, fed_like=earlier)
    if preprocessing := loaded.info.preprocessing:
        say(
            "Feeding it RGB crops of {}x{}, with {pixels} pixels.".format(
                *preprocessing["size"], **preprocessing
            )
        )
    done = embed_source(loaded, request, file, worker_count(params["runtime"]["workers"]))
    changes = f"{done.embedded:,} embedded now, {done.dropped:,} dropped"
    print(f"{out} holds {done.crops:,} crops: {changes}.")
