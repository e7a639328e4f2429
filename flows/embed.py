"""Embedding a large source on a work pool: `python -m flows.embed PARAMETERS_AS_JSON`."""

import json
import sys
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from flows.pool import Job, Pool, beating
from flows.stage_tasks import RETRY_DELAYS
from reid_core.errors import (
    BadInput,
    Unavailable,
    bullets,
    disk_errors_explained,
    exit_on_known_errors,
)
from reid_core.inference.model import Model
from reid_core.inference.reading import embed_request
from reid_core.inference.shards import SHARD_SIZE
from reid_core.inference.shards.planning import plan_shards
from reid_core.inference.shards.work import embed_shard
from reid_core.storage.yaml_file import read_yaml
from reid_workspace.request import Request
from tasks.stage import paths

# Only a run's state reaches the caller from a worker, so its name says what kind of failure it was.
BAD_INPUT_STATE = "BadInput"


@flow(name="reid", persist_result=False)
def embed(
    source: str,
    out: str,
    model: str,
    pool: str = "reid",
    shard_size: int = SHARD_SIZE,
    overrides: dict[str, Any] | None = None,
    labels: bool | None = None,
    replace: bool = False,
    model_options: dict[str, Any] | None = None,
) -> State[Any]:
    """Embed a source in shards on a pool's workers. Run again, it embeds the shards that changed.

    Args:
        source: A folder or a manifest on a disk that the workers share, or an s3:// address.
        out: The folder of Parquet to write, on such a disk or on S3.
        model: A model folder or an ONNX file. It is sent to the workers.
        pool: The work pool.
        shard_size: About how many crops a shard has.
        overrides: How to read the source, such as {"data.layout": "folders"}.
        labels: Whether to take labels from folders, lists or names.
        replace: Forget the folder's earlier source and settings.
        model_options: `precision`, and for another toolkit's ONNX file `pixels` and `size`.
    """
    try:
        message = embed_on_pool(
            source, out, model, pool, shard_size, overrides, labels, replace, model_options
        )
    except (BadInput, Unavailable) as error:
        return Failed(message=str(error))
    return Completed(message=message)


def embed_on_pool(
    source: str,
    out: str,
    model: str,
    pool: str,
    shard_size: int,
    overrides: dict[str, Any] | None,
    labels: bool | None,
    replace: bool,
    model_options: dict[str, Any] | None,
) -> str:
    """Do what the flow `embed` says, and return a sentence on the result."""
    options = {key: value for key, value in (model_options or {}).items() if value is not None}
    if shard_size < 1 or options.keys() - {"precision", "pixels", "size"}:
        raise BadInput(
            "Give a shard size of 1 or more, and no model option but precision, pixels and size."
        )
    options = {"precision": "auto"} | options
    settings = {key.removeprefix("data."): value for key, value in (overrides or {}).items()}
    # The workspace's settings are the defaults, as they are for `reid embed` on one machine.
    params = Request(source=source).params(read_yaml(paths.PARAMS), Path.cwd())
    request = embed_request(source, settings, labels, replace, params["data"])
    workers = Pool(pool, embed_one_shard, Path.cwd())
    shards = plan_shards(request, out, Model(model, device="cpu", **options), options, shard_size)
    jobs = {
        shard: Job(f"shard {number}", {"out": shards.out, "shard": shard})
        for number, shard in enumerate(shards.to_embed, 1)
    }
    check_completed({jobs[shard].name: state for shard, state in workers.run(jobs)})
    shards.finish()
    return f"{shards.out} has {len(shards.names):,} shards: {len(jobs):,} embedded now."


def check_completed(states: dict[str, State[Any]]) -> None:
    """Name each shard that failed. Unless one met bad input, another try may be enough."""
    failed = {name: state for name, state in states.items() if not state.is_completed()}
    causes = bullets([f"{name}: {state.message}" for name, state in failed.items()])
    if any(state.name == BAD_INPUT_STATE for state in failed.values()):
        raise BadInput(f"Run this again once these are mended; the rest is kept:{causes}")
    if failed:
        raise Unavailable(f"These shards did not finish. Run this again; the rest is kept:{causes}")


@flow(name="reid-shard", persist_result=False)
def embed_one_shard(out: str, shard: str) -> State[Any]:
    """Embed one shard of a run of reid/embed."""
    with beating():
        state = _embed_shard(out, shard, return_state=True)
    if state.is_completed():
        return Completed()
    error = state.result(raise_on_failure=False)
    name = BAD_INPUT_STATE if isinstance(error, BadInput) else "Failed"
    return Failed(name=name, message=str(error))


def _is_worth_another_try(_: Any, __: Any, state: State[Any]) -> bool:
    return not isinstance(state.data, BadInput)


@task(
    name="embed",
    cache_policy=NO_CACHE,  # the parts in the folder are the cache
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_is_worth_another_try,
)
def _embed_shard(out: str, shard: str) -> None:
    with disk_errors_explained(out):
        embed_shard(out, shard)


if __name__ == "__main__":
    from flows import embed as importable  # workers find a flow by its module's name

    with exit_on_known_errors():
        print(importable.embed_on_pool(**json.loads(sys.argv[1])))
