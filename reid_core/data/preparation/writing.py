"""From a source to the prepared dataset. The same source gives the same bytes."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reid_core.config.data import DataSettings
from reid_core.data.dataset import (
    DATASET_FORMAT,
    DATASET_SCHEMA,
    LABEL_SCHEMA,
    labels_fingerprint,
    split_file,
)
from reid_core.data.preparation.dataset_report import DatasetReport, inspect_source
from reid_core.data.preparation.formatting import announce
from reid_core.storage.formats import METADATA_KEY
from reid_core.storage.spool import Spool

BYTES_PER_GROUP = 4 * 2**20


def prepare_dataset(
    settings: DataSettings, min_frame_gap: int, folder: Path, workers: int | None
) -> DatasetReport:
    """Write the source as a prepared dataset, or refuse it with all its problems."""
    folder.mkdir()
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = Spool(file)
        report = inspect_source(settings, min_frame_gap, workers, spool, scratch=folder)
        announce(report)
        stamp = DATASET_FORMAT.encode({"synthetic": report.layout == "synthetic"})
        schema = DATASET_SCHEMA.with_metadata({METADATA_KEY: stamp})
        for split, table in report.splits.items():
            _write_split(table, spool, split_file(folder, split), schema)
    DATASET_FORMAT.write(
        folder, {"fingerprint": labels_fingerprint(report.splits.values())} | report.description()
    )
    return report


def _write_split(table: pa.Table, spool: Spool, file: Path, schema: pa.Schema) -> None:
    groups = np.cumsum(table["size"].to_numpy()) // BYTES_PER_GROUP
    _, starts, counts = np.unique(groups, return_index=True, return_counts=True)
    with pq.ParquetWriter(
        file, schema, compression="none", use_dictionary=False, write_statistics=False
    ) as writer:
        for group in map(table.slice, starts.tolist(), counts.tolist()):
            images = pa.array(spool.contents(group), pa.binary())
            writer.write_table(group.select(LABEL_SCHEMA.names).append_column("image", images))
