"""Reading features, ours or anyone's: one Parquet file, or a folder of them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reid_core.data.label_columns import as_text, check_lookalikes
from reid_core.errors import BadInput
from reid_core.features.parquet_parts import Part, find_files, open_parts, stamp_of
from reid_core.features.schema import EMBEDDING, FEATURES_FORMAT
from reid_core.quotas import core_count
from reid_core.storage.formats import METADATA_KEY

NEEDED_COLUMNS = ("split", "identity", EMBEDDING)
LABEL_COLUMNS = ("path", "split", "identity", "camera", "tracklet", "frame", "content_hash")
KNOWN_SPLITS = ("query", "gallery", "val", "train")
READ_BATCH = 1024

Receiver = Callable[[NDArray[np.intp], NDArray[np.floating]], None]


class FeatureReader:
    """Every row's labels, and on demand the vectors of some rows, as they were when opened."""

    def __init__(self, source: Path, needed: Sequence[str] = NEEDED_COLUMNS) -> None:
        self._source, self._parts = source, open_parts(source)
        self.made_from = _shared_made_from(self._parts)
        self._widths: dict[str, int] = {}
        self.columns = set.intersection(*(set(_column_names(part)) for part in self._parts))
        self.labels = pa.concat_tables(_read_labels(part, needed) for part in self._parts)

    def has_changed(self) -> bool:
        """Tell whether opening the source again would give other files."""
        now = {file: stamp_of(file) for file in find_files(self._source)}
        return now != {part.path: part.stamp for part in self._parts}

    @property
    def has_test_set(self) -> bool:
        """Tell whether any row is in the gallery. A run on tracks alone has none."""
        return bool(self.is_in("gallery").any())

    def is_in(self, split: str) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(self.labels["split"], split))

    def width(self, column: str = EMBEDDING) -> int:
        """Return the length of the vectors, going by the first thousand or so."""
        if not len(self.labels):
            return int(getattr(self._parts[0].schema.field(column).type, "list_size", 0))
        if column not in self._widths:
            batches = (lists for part in self._parts for lists in _read_lists(part, column))
            lengths = pc.list_value_length(next(filter(len, batches))).fill_null(0)
            self._widths[column] = int(np.median(lengths.to_numpy()))
        return self._widths[column]

    def read_vectors(
        self, rows: NDArray[np.intp], take: Receiver, column: str = EMBEDDING, nonzero: bool = True
    ) -> None:
        """Hand `take` each block of `rows`, with its places among them.

        Several threads call it. `nonzero` is for those who will normalise.
        """
        width, places = self.width(column), np.full(len(self.labels), -1)
        places[rows] = np.arange(len(rows))
        sizes = np.ones(len(rows))

        def read(part: Part, groups: list[int], start: int) -> None:
            for lists in _read_lists(part, column, groups):
                vectors = self._matrix(lists, column, width, start)
                targets = places[start : start + len(lists)]
                if not (wanted := targets >= 0).all():
                    vectors, targets = vectors[wanted], targets[wanted]
                sizes[targets] = np.maximum(vectors.max(axis=1), -vectors.min(axis=1).astype(float))
                if not any(
                    affected.any() for affected in _problems(sizes[targets], nonzero).values()
                ):
                    take(targets, vectors)
                start += len(lists)

        try:
            with ThreadPoolExecutor(core_count()) as pool:
                list(pool.map(lambda run: read(*run), _row_group_runs(self._parts)))
        finally:
            if any(part.was_overwritten() for part in self._parts):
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
        """Return how a message refers to a row."""
        path = self.labels["path"][int(row)].as_py()
        return f"row {row}{f' ({path})' if path else ''} of {self._source}"


def made_from(source: Path) -> dict[str, Any]:
    """Return what all the files agree that they were made from; nothing for others' features."""
    return _shared_made_from(open_parts(source))


def _shared_made_from(parts: list[Part]) -> dict[str, Any]:
    def of(part: Part) -> dict[str, Any]:
        stamp = (part.schema.metadata or {}).get(METADATA_KEY)
        return dict(FEATURES_FORMAT.decode(stamp, part.path).get("made_from", {})) if stamp else {}

    first, *others = map(of, parts)
    return {
        key: value for key, value in first.items() if all(one.get(key) == value for one in others)
    }


def _row_group_runs(parts: list[Part]) -> Iterator[tuple[Part, list[int], int]]:
    """Yield runs of row groups for threads to read, each with the number of its first row."""
    start = 0
    for part in parts:
        with part.reading():
            metadata = part.open().metadata
        for groups in np.array_split(np.arange(metadata.num_row_groups), 4 * core_count()):
            if len(groups):
                yield part, groups.tolist(), start
                start += sum(metadata.row_group(group).num_rows for group in groups)


def _problems(sizes: NDArray[np.float64], nonzero: bool) -> dict[str, NDArray[np.bool_]]:
    """Return the rows that have each fault, from each vector's largest magnitude."""
    return {
        "NaN, null or infinity": ~np.isfinite(sizes),
        "values past 1e100": sizes > 1e100,
        "only zeros, which cannot be normalised": (sizes < 1e-100) & nonzero,
    }


def _column_names(part: Part) -> list[str]:
    return list(dict.fromkeys([*part.schema.names, *part.partition]))


def _read_lists(part: Part, column: str, groups: list[int] | None = None) -> Iterator[pa.Array]:
    kind = part.schema.field(column).type
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not is_list or not _is_number(kind.value_type):
        raise BadInput(f"`{column}` in {part.path} is {kind}. Store it as a list of floats.")
    with part.reading():
        for batch in part.open().iter_batches(READ_BATCH, groups, [column], use_threads=False):
            yield batch[column]


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _read_labels(part: Part, needed: Sequence[str]) -> pa.Table:
    """Return every label as text, but the frame as a number."""
    file, names = part.path, _column_names(part)
    if missing := [name for name in needed if name not in names]:
        raise BadInput(
            f"{file} lacks the column {', '.join(missing)}; it has {', '.join(names[:12])}. "
            "Rename or add columns to match."
        )
    check_lookalikes(names, {"camera", "tracklet"} - set(names), file)
    with part.reading():
        reader = part.open()
        stored = reader.read([name for name in LABEL_COLUMNS if name in part.schema.names])
    count = reader.metadata.num_rows
    labels = {
        name: as_text(stored, name, file)
        if name in stored.column_names
        else pa.repeat(pa.scalar(part.partition.get(name), pa.string()), count)
        for name in LABEL_COLUMNS
    }
    strange = set(labels["split"].unique().to_pylist()) - set(KNOWN_SPLITS)
    if strange and "split" in needed:
        raise BadInput(
            f"`split` in {file} holds {', '.join(sorted(map(repr, strange))[:5])}. "
            f"Use only {', '.join(KNOWN_SPLITS)}, and remove other rows."
        )
    try:
        labels["frame"] = labels["frame"].cast(pa.int64())
    except pa.ArrowException as error:
        raise BadInput(f"`frame` in {file} is not whole numbers ({error}). Correct it.") from error
    return pa.table(labels)
