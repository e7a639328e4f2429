"""A gallery in Parquet: what `reid embed` makes, or any features that record their model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reid_core.data.dataset import LABEL_SCHEMA
from reid_core.errors import BadInput
from reid_core.features.reader import FeatureReader, Receiver
from reid_core.features.schema import EMBEDDING, ROWS_PER_GROUP, as_lists, features_writer
from reid_core.inference.galleries import forgotten
from reid_core.inference.galleries.contract import CROP_SCHEMA, Changes, Crops
from reid_core.inference.galleries.selection import Selection
from reid_core.inference.journal import remove_journals
from reid_core.inference.runner import Vectors
from reid_core.retrieval.distances import Indices, spans
from reid_core.storage.atomic import atomically
from reid_core.storage.outputs import check_outside_stages, updating

EXPORTED = "exported"  # in `made_from`, of a file that may hold crops from no source


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path, self._reader = path, FeatureReader(path)

    @property
    def made_from(self) -> dict[str, Any]:
        return self._reader.made_from

    @property
    def width(self) -> int:
        return self._reader.width()

    def snapshot(self) -> AbstractContextManager[None]:
        if self._reader.has_changed():
            self._reader = FeatureReader(self.path)
        return nullcontext()

    def whole(self) -> Changes:
        # A test set's queries are left out, as each would find itself.
        is_query = self._reader.is_in("query")
        wanted = is_query if is_query.all() else ~is_query
        return Changes(self._reader, _crops(self._reader, wanted), is_whole=True)

    def changes(self, since: object) -> Changes | None:
        return None if since is self._reader else self.whole()

    def find(self, selection: Selection) -> Crops:
        return _find(self._reader, selection)

    def read_vectors(self, keys: Indices, take: Receiver) -> None:
        self._reader.read_vectors(keys, take)

    def forget(self, selection: Selection) -> int:
        if not (self.path.is_file() and self.made_from.keys() & {"images", EXPORTED}):
            raise BadInput(
                f"{self.path} is no gallery of one file that `reid embed` made. Remove the "
                "person from its source, and make it again."
            )
        check_outside_stages(self.path)
        with updating(self.path) as path:
            reader = FeatureReader(path)
            erased, made_from = _find(reader, selection), reader.made_from
            if len(erased.keys):
                remove_journals(path)  # those of a killed `reid embed` hold vectors too
                marks = forgotten.marks_of(selection, erased.labels)
                made_from[forgotten.KEY] = sorted(marks.union(made_from.get(forgotten.KEY, [])))
                _write_without(path, erased.keys, reader.width(), made_from)
        return len(erased.keys)

    def close(self) -> None:
        """Do nothing, since an open Parquet file has no unfinished writes."""


def write_gallery(
    path: Path,
    labels: pa.Table,
    vectors: Callable[[slice], Vectors],
    width: int,
    made_from: dict[str, Any],
) -> None:
    """Write these labels, with the vectors that `vectors` gives for each run of their rows."""
    with (
        atomically(path) as partial,
        features_writer(partial, [EMBEDDING], width, made_from) as writer,
    ):
        for rows in spans(0, len(labels), ROWS_PER_GROUP):
            columns = [*labels[rows].select(LABEL_SCHEMA.names).columns, as_lists(vectors(rows))]
            writer.write_table(pa.table(columns, schema=writer.schema))


def _write_without(path: Path, rows: Indices, width: int, made_from: dict[str, Any]) -> None:
    with (
        pq.ParquetFile(path, pre_buffer=False) as earlier,
        atomically(path) as partial,
        features_writer(partial, [EMBEDDING], width, made_from) as writer,
    ):
        start = 0
        for batch in earlier.iter_batches(ROWS_PER_GROUP):
            stays = ~np.isin(start + np.arange(len(batch)), rows)
            start += len(batch)
            if stays.any():
                writer.write_table(pa.table(batch.filter(stays).columns, schema=writer.schema))


def _find(reader: FeatureReader, selection: Selection) -> Crops:
    everything = _crops(reader, np.ones(len(reader.labels), bool)).labels
    conditions = selection.conditions().items()
    holds = [pc.equal(everything[name], value).fill_null(False) for name, value in conditions]
    crops = _crops(reader, np.all([np.asarray(one, bool) for one in holds], axis=0))
    selection.check_is_one_track(crops.labels)
    return crops


def _crops(reader: FeatureReader, wanted: Any) -> Crops:
    labels = reader.labels.append_column("id", pa.nulls(len(wanted), pa.int64()))
    labels = labels.select(CROP_SCHEMA.names)
    return Crops(np.flatnonzero(wanted), labels if wanted.all() else labels.filter(wanted))
