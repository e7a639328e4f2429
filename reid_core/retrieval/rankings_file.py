"""Stored rankings: one Parquet file for each way of ranking, one row for each query."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from reid_core.storage.formats import Format

RANKINGS_FORMAT = Format("rankings", 1)
# Rows count from 0 in the gallery's order; ranks count from 1.
RANKING_SCHEMA = pa.schema(
    [
        ("top_rows", pa.list_(pa.int32())),
        ("top_distances", pa.list_(pa.float32())),
        ("match_rows", pa.list_(pa.int32())),
        ("match_ranks", pa.list_(pa.int32())),
    ]
)


def write_rankings(folder: Path, rankings: dict[str, pa.Table]) -> None:
    folder.mkdir()
    for name, table in rankings.items():
        pq.write_table(table, folder / f"{name}.parquet")
    RANKINGS_FORMAT.write(folder, {"rankings": list(rankings)})


def read_rankings(folder: Path) -> dict[str, pa.Table]:
    names = RANKINGS_FORMAT.read(folder)["rankings"]
    return {name: pq.ParquetFile(folder / f"{name}.parquet").read() for name in names}
