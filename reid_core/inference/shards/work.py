"""Embedding one shard. It needs only the shard's order, which lies in the output folder."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from reid_core.config.data import DataSettings
from reid_core.data.images import worker_count
from reid_core.data.preparation.loading import load_checked
from reid_core.data.sources.files import local_file
from reid_core.data.sources.location import DOWNLOAD_THREADS, is_s3
from reid_core.data.sources.samples import Listing, Sample
from reid_core.data.sources.shared_folders import fetch_bytes, shared_folder
from reid_core.errors import BadInput
from reid_core.features.sharded import SHARDS_FORMAT
from reid_core.inference.embedding import gallery_labels
from reid_core.inference.galleries.parquet_file import write_gallery
from reid_core.inference.model import Model
from reid_core.inference.runner import Vectors
from reid_core.machine import keep_freed_memory
from reid_core.storage.spool import Spool

# What an order says of each crop, after its path and its file's version.
LABELS = ("identity", "split", "camera", "tracklet", "frame")


def part_name(shard: str) -> str:
    """Return the name of a shard's features."""
    return f"part-{shard}.parquet"


def order_name(shard: str) -> str:
    """Return the name of the file that says what a shard holds, and how to embed it."""
    return f"_work-{shard}.json"


def embed_shard(out: str, shard: str) -> None:
    """Write a shard's part into the folder `out`."""
    folder = shared_folder(out)
    if order_name(shard) not in folder.names():
        raise BadInput(f"This worker does not see {out}. Use S3, or a disk that all workers share.")
    order = SHARDS_FORMAT.decode(fetch_bytes(folder, order_name(shard)), Path(order_name(shard)))
    settings = DataSettings.parse(order["images"]["data"], "data")
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as held:
        scratch, spool = Path(name), Spool(held)
        listing = Listing(_samples(settings.source, order["crops"]))
        crops = load_checked(listing, settings, spool, worker_count(None)).table
        for file, stored in order["model_files"].items():
            (scratch / file).parent.mkdir(exist_ok=True)
            folder.fetch(stored, scratch / file)
        model = Model(scratch / order["model"], **order["model_options"])

        def vectors(rows: slice) -> Vectors:
            return model.embed(spool.contents(crops[rows]))

        made_from = model.info.provenance() | {"images": order["images"]}
        write_gallery(scratch / "part", gallery_labels(crops), vectors, model.dimensions, made_from)
        folder.store(scratch / "part", part_name(shard))


def _samples(source: str, crops: list[list[Any]]) -> list[Sample]:
    if is_s3(source):
        from reid_core.data.sources.s3 import Bucket

        reader: Any = Bucket(source, DOWNLOAD_THREADS).file_at_version
    elif Path(source).is_dir():
        reader = partial(_local_reader, source)
    else:
        raise BadInput(f"This worker does not see {source}. Use S3, or a disk that all share.")
    return [
        Sample(path, reader(path, version), **dict(zip(LABELS, labels, strict=True)))
        for path, version, *labels in crops
    ]


def _local_reader(source: str, path: str, version: str) -> Callable[[], bytes]:
    """Refuse a file that has changed, since the shard's name stands for the versions listed."""
    file = local_file(f"{source}/{path}")

    def read() -> bytes:
        with suppress(FileNotFoundError):
            content = file()
            if file.version and file.version() == version:
                return content
        raise BadInput(f"{path} changed while this ran. Run it again: the other shards are kept.")

    return read
