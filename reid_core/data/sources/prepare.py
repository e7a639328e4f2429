"""From a source to the prepared dataset. The same source gives the same bytes."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from reid_core.data.dataset import DATASET_FORMAT, DATASET_SCHEMA, LABEL_SCHEMA, SPLITS, split_file
from reid_core.data.images import UnreadableImage, decode, map_in_threads
from reid_core.data.sources.location import DOWNLOAD_THREADS, is_s3, open_source
from reid_core.data.sources.market import list_market
from reid_core.data.sources.samples import Listing, Sample
from reid_core.data.sources.synthetic import list_synthetic
from reid_core.errors import BadInput, bullets
from reid_core.progress import Progress
from reid_core.retrieval.protocol import Protocol

ROWS_PER_GROUP = 512


def prepare_dataset(source: str, folder: Path, workers: int | None) -> dict[str, Any]:
    """Write the dataset into `folder` and return its description."""
    folder.mkdir()
    if is_s3(source):
        workers = max(workers or 0, DOWNLOAD_THREADS)
    with _open_source(source, scratch=folder) as listing:
        labels = _write_splits(listing.samples, folder, workers)
    for split, table in labels.items():
        if not len(table):
            raise BadInput(f"{source} has no usable {split} images. Add some.")
    # Refuses a test set in which nothing can be scored, before any training is spent on it.
    Protocol(labels["query"], labels["gallery"])
    description = {
        "fingerprint": _fingerprint(labels),
        "layout": listing.layout,
        "splits": {split: _counts(table) for split, table in labels.items()},
        "dropped": listing.dropped,
    }
    DATASET_FORMAT.write(folder, description)
    return description


@contextmanager
def _open_source(source: str, scratch: Path) -> Iterator[Listing]:
    if source.lower().endswith((".yaml", ".yml")) and Path(source).is_file():
        yield list_synthetic(Path(source))
    else:
        with open_source(source, scratch) as files:
            yield list_market(files, source)


def _write_splits(samples: list[Sample], folder: Path, workers: int | None) -> dict[str, pa.Table]:
    unreadable: list[str] = []
    with Progress("prepare", len(samples)) as progress:
        for split in SPLITS:
            members = [sample for sample in samples if sample.split == split]
            with pq.ParquetWriter(
                split_file(folder, split),
                DATASET_SCHEMA,
                compression="none",
                use_dictionary=False,
                write_statistics=False,
            ) as writer:
                for start in range(0, len(members), ROWS_PER_GROUP):
                    rows = map_in_threads(_load, members[start : start + ROWS_PER_GROUP], workers)
                    unreadable += [row for row in rows if isinstance(row, str)]
                    if not unreadable:
                        writer.write_table(pa.Table.from_pylist(rows, DATASET_SCHEMA))
                    progress.advance(len(rows))
    if unreadable:
        raise BadInput(f"These images cannot be read. Replace or remove them:{bullets(unreadable)}")
    return {
        split: pq.ParquetFile(split_file(folder, split)).read(LABEL_SCHEMA.names)
        for split in SPLITS
    }


def _load(sample: Sample) -> dict[str, object] | str:
    """The sample's row, or why it has none."""
    try:
        content = sample.read()
        decode(content)
    except (OSError, UnreadableImage) as error:
        return f"{sample.path}: {error}"
    return {
        "path": sample.path,
        "split": sample.split,
        "identity": sample.identity,
        "camera": sample.camera,
        "content_hash": hashlib.sha256(content).hexdigest(),
        "image": content,
    }


def _counts(labels: pa.Table) -> dict[str, int]:
    return {
        "images": len(labels),
        "identities": len(labels["identity"].drop_null().unique()),
        "cameras": len(labels["camera"].drop_null().unique()),
        "distractors": labels["identity"].null_count,
    }


def _fingerprint(labels: dict[str, pa.Table]) -> str:
    """Of the labels and content hashes, so that it outlasts a change in Parquet's encoding."""
    digest = hashlib.sha256()
    for table in labels.values():
        for column in table.columns:
            digest.update(json.dumps(column.to_pylist()).encode())
    return digest.hexdigest()
