"""Reading features, ours or anyone's: one Parquet file, or a folder of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from reid_core.data.features_format import EMBEDDING, FEATURES_FORMAT, METADATA_KEY
from reid_core.data.label_columns import as_text, check_lookalikes
from reid_core.errors import BadInput
from reid_core.machine import core_count

NEEDED_COLUMNS = ("split", "identity", EMBEDDING)
LABEL_COLUMNS = ("path", "split", "identity", "camera", "tracklet", "frame", "content_hash")
KNOWN_SPLITS = ("query", "gallery", "val", "train")
JUNK = -1
READ_BATCH = 1024
READ_BUFFER = 2**20  # without one, a whole row group is held at once

Receiver = Callable[[NDArray[np.intp], NDArray[np.floating]], None]


class FeatureFiles:
    """Every row's labels, and on demand the vectors of some rows."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._stamps = _stamps(source)
        self._files = list(self._stamps)
        self.columns = set.intersection(
            *(set(_open(file).schema_arrow.names) for file in self._files)
        )
        self.labels = pa.concat_tables(map(_read_labels, self._files))

    def made_from(self) -> dict[str, Any]:
        return made_from(self._source)

    def has_changed(self) -> bool:
        return _stamps(self._source) != self._stamps

    def is_in(self, split: str) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(self.labels["split"], split))

    def width(self, column: str = EMBEDDING) -> int:
        lists = next(own for file in self._files for own in _read_lists(file, column) if len(own))
        return int(np.median(pc.list_value_length(lists).fill_null(0).to_numpy()))

    def read_vectors(
        self, rows: NDArray[np.intp], take: Receiver, column: str = EMBEDDING, nonzero: bool = True
    ) -> None:
        """Hand `take` each block of `rows`, with its places among them.

        Several threads call it. `nonzero` is for those who will normalise.
        """
        width, places = self.width(column), np.full(len(self.labels), -1)
        places[rows] = np.arange(len(rows))
        sizes = np.ones(len(rows))

        def read(file: Path, groups: list[int], start: int) -> None:
            for lists in _read_lists(file, column, groups):
                vectors = self._matrix(lists, column, width, start)
                own = places[start : start + len(lists)]
                if not (wanted := own >= 0).all():
                    vectors, own = vectors[wanted], own[wanted]
                sizes[own] = np.maximum(vectors.max(axis=1), -vectors.min(axis=1).astype(float))
                if not any(affected.any() for affected in _problems(sizes[own], nonzero).values()):
                    take(own, vectors)
                start += len(lists)

        try:
            with ThreadPoolExecutor(core_count()) as pool:
                list(pool.map(lambda part: read(*part), _parts(self._files)))
        finally:
            if self.has_changed():  # so the vectors may not be those of the labels
                raise BadInput(f"{self._source} changed while it was read. Try again.")
        for problem, affected in _problems(sizes, nonzero).items():
            if affected.any():
                raise BadInput(
                    f"The {column} of {self.name(rows[affected.argmax()])} holds {problem} "
                    f"({affected.sum()} rows do). Extract those again, or remove them."
                )

    def _matrix(self, lists: pa.Array, column: str, width: int, start: int) -> NDArray[np.floating]:
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        odd = np.flatnonzero((lengths != width) | (lengths == 0))
        if len(odd):
            others = f", where others have {width}" if width else ""
            raise BadInput(
                f"The {column} of {self.name(start + odd[0])} has {lengths[odd[0]]} "
                f"values{others}. Ragged or empty embeddings cannot be compared: "
                "extract all rows with one model."
            )
        values = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
        return np.asarray(values, np.result_type(values, np.float32))

    def name(self, row: int | np.integer) -> str:
        path = self.labels["path"][int(row)].as_py()
        return f"row {row}{f' ({path})' if path else ''} of {self._source}"


def made_from(source: Path) -> dict[str, Any]:
    """What all the files agree that they were made from; nothing for others' features."""
    first, *others = map(_read_made_from, _find_files(source))
    return {key: own for key, own in first.items() if all(one.get(key) == own for one in others)}


def _read_made_from(file: Path) -> dict[str, Any]:
    stamp = (_open(file).schema_arrow.metadata or {}).get(METADATA_KEY)
    return dict(FEATURES_FORMAT.decode(stamp, file).get("made_from", {})) if stamp else {}


def _stamps(source: Path) -> dict[Path, tuple[int, int, int]]:
    states = {file: file.stat() for file in _find_files(source)}
    return {file: (own.st_ino, own.st_mtime_ns, own.st_size) for file, own in states.items()}


def _find_files(source: Path) -> list[Path]:
    if not source.exists():
        raise BadInput(f"{source} does not exist. Name a Parquet file, or a folder of them.")
    if not source.is_dir():
        return [source]
    files = sorted(
        file
        for file in source.iterdir()
        if file.suffix.lower() == ".parquet" and not file.name.startswith(".")
    )
    if not files:
        raise BadInput(f"{source} holds no .parquet file. Name the folder in which they lie.")
    return files


def _parts(files: list[Path]) -> Iterator[tuple[Path, list[int], int]]:
    """Runs of row groups for threads to read, each with the number of its first row."""
    start = 0
    for file in files:
        metadata = _open(file).metadata
        for groups in np.array_split(np.arange(metadata.num_row_groups), 4 * core_count()):
            if len(groups):
                yield file, groups.tolist(), start
                start += sum(metadata.row_group(group).num_rows for group in groups)


def _problems(sizes: NDArray[np.float64], nonzero: bool) -> dict[str, NDArray[np.bool_]]:
    """From each vector's largest magnitude."""
    return {
        "NaN, null or infinity": ~np.isfinite(sizes),
        "values past 1e100": sizes > 1e100,
        "only zeros, which cannot be normalised": (sizes < 1e-100) & nonzero,
    }


def _open(file: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(file, pre_buffer=False, buffer_size=READ_BUFFER)
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(file, error) from error


def _unreadable(file: Path, error: Exception) -> BadInput:
    return BadInput(f"{file} cannot be read as Parquet ({error}). Save it as Parquet again.")


def _read_lists(file: Path, column: str, groups: list[int] | None = None) -> Iterator[pa.Array]:
    parquet = _open(file)
    kind = parquet.schema_arrow.field(column).type
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not is_list or not _is_number(kind.value_type):
        raise BadInput(f"`{column}` in {file} is {kind}. Store it as a list of floats.")
    try:
        for batch in parquet.iter_batches(READ_BATCH, groups, [column], use_threads=False):
            yield batch[column]
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(file, error) from error


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _read_labels(file: Path) -> pa.Table:
    """Every label as text, and a `junk` flag."""
    parquet = _open(file)
    schema = parquet.schema_arrow
    _read_made_from(file)  # which refuses a later format
    _check_columns(schema.names, file)
    try:
        stored = parquet.read([name for name in LABEL_COLUMNS if name in schema.names])
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(file, error) from error
    labels = {name: as_text(stored, name, file) for name in LABEL_COLUMNS}
    strange = set(labels["split"].unique().to_pylist()) - set(KNOWN_SPLITS)
    if strange:
        raise BadInput(
            f"`split` in {file} holds {', '.join(sorted(map(repr, strange))[:5])}. "
            f"Use only {', '.join(KNOWN_SPLITS)}, and remove other rows."
        )
    kind = stored["identity"].type
    numbered = _is_number(kind.value_type if pa.types.is_dictionary(kind) else kind)
    junk = pc.and_(pc.equal(labels["identity"], str(JUNK)).fill_null(False), numbered)
    labels["identity"] = pc.if_else(junk, None, labels["identity"])
    try:
        labels["frame"] = labels["frame"].cast(pa.int64())
    except pa.ArrowException as error:
        raise BadInput(f"`frame` in {file} is not whole numbers ({error}). Correct it.") from error
    return pa.table(labels | {"junk": junk})


def _check_columns(names: list[str], file: Path) -> None:
    missing = [name for name in NEEDED_COLUMNS if name not in names]
    if missing:
        raise BadInput(
            f"{file} lacks the column {', '.join(missing)}; it has {', '.join(names[:12])}. "
            "Rename or add columns to match."
        )
    check_lookalikes(names, ("camera", "tracklet"), file)
